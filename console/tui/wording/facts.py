"""Facts in words, and a write's progress as the separate facts that it is."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from textual.content import Content

from console.records.views import FactView, ProposalView
from console.tui.text import ALARM, CAUTION, QUIET, STRONG, Block, line, paragraph, plain

_ABNORMAL = {"not_confirmed", "unknown", "execution_stopped", "notice_failed", "missed_opportunity"}
_PROGRESS = {
    "sent": ("✓ sent", STRONG),
    "confirmed": ("✓ confirmed", STRONG),
    "not_confirmed": ("✗ NOT confirmed", ALARM),
    "unknown": ("? UNKNOWN", ALARM),
    "settled": ("settled", STRONG),
    "done_outside": ("✓ done outside", STRONG),
}
_EFFECTS = {"met": ("✓ effective", STRONG), "not_met": ("✗ NOT effective", ALARM)}


def clock(wall_time: str, form: str = "%H:%M:%S") -> str:
    """In the console's own time zone."""
    return datetime.fromisoformat(wall_time).astimezone().strftime(form)


def fact_lead(fact: FactView) -> Content:
    return plain(f"{fact.fact:>5} {clock(fact.wall_time)} ", QUIET)


def _tone(fact: FactView) -> str:
    return CAUTION if fact.kind in _ABNORMAL else ""


def fact_summary(fact: FactView) -> Content:
    """A proposal's is followed by its proposer's reason, which a search may have matched."""
    record = fact.data.get("record") if fact.kind == "proposed" else None
    reason = record.get("reason") if isinstance(record, dict) else None
    return line(plain(fact.summary, _tone(fact)), f" “{reason}”" if isinstance(reason, str) else "")


def fact_row(fact: FactView, width: int) -> Content:
    wide = plain(f"{clock(fact.wall_time, '%d %b')} {fact.kind:<18.18} {fact.author:<14.14} ", QUIET)
    if width >= 130:
        return line(fact_lead(fact), wide, fact_summary(fact))
    about = f"#{fact.proposal} " if fact.proposal else ""
    return line(
        fact_lead(fact),
        about,
        fact_summary(fact) if fact.kind == "proposed" else plain(said(fact), _tone(fact)),
    )


def fact_lines(facts: Sequence[FactView], width: int) -> list[Content]:
    """Facts of one proposal, whose title need not be on each."""
    return [
        row for fact in facts for row in paragraph(fact_lead(fact), plain(said(fact), _tone(fact)), width)
    ]


def said(fact: FactView, word: str = "") -> str:
    """Its summary, without the proposal's title or a word that is already on the line."""
    text = fact.summary.split(" – ", 1)[-1] if fact.proposal else fact.summary
    return text[len(word) :].lstrip(".: ") if text.lower().startswith(word) else text


def progress(
    view: ProposalView, timeline: Sequence[FactView], width: int, most: int | None
) -> Iterator[Block]:
    """A line for each fact of the latest write, and then what is still awaited."""
    if view.live:
        if timeline and (stopped := [fact for fact in timeline[-3:] if fact.kind == "execution_stopped"]):
            yield Block(
                2,
                paragraph(
                    plain(f"✗ {clock(stopped[-1].wall_time)} ", CAUTION), said(stopped[-1]), width, most
                ),
            )
        return
    start = max((index for index, fact in enumerate(timeline) if fact.kind == "intent"), default=0)
    for fact in timeline[start:]:
        if fact.kind == "effect":
            word, tone = _EFFECTS.get(view.effect or "", ("? effect unknown", CAUTION))
        elif fact.kind in _PROGRESS:
            word, tone = _PROGRESS[fact.kind]
        elif fact.kind in (view.state, "procedure_stopped", "reconsidered", "missed_opportunity"):
            yield Block(1, paragraph("", said(fact)[:1].upper() + said(fact)[1:], width, most))
            continue
        else:
            continue
        lead = line(
            plain(f"{word:<12} ", tone), plain(f"{clock(fact.wall_time)} fact {fact.fact:<3} ", QUIET)
        )
        yield Block(0, paragraph(lead, said(fact, word.lstrip("✓✗? ").lower()), width, most))
    if view.state == "sent":
        yield Block(0, [plain("… waiting for the read-back", QUIET)])
    elif view.effect == "pending":
        yield Block(0, [plain("… waiting for the expected effect", QUIET)])
