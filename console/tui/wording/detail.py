"""All that there is to say about one proposal, in blocks that give way when the screen is small."""

import json
from collections.abc import Iterator

from textual.content import Content

from console.records.views import AlternativeView, ProposalView
from console.tui.attention import is_move
from console.tui.proposal_detail import ProposalDetail
from console.tui.text import (
    BLANK,
    CAUTION,
    QUIET,
    STRONG,
    Block,
    countdown,
    joined,
    line,
    most_needed,
    paragraph,
    plain,
    rule,
)
from console.tui.wording import verdicts
from console.tui.wording.facts import fact_lines, progress, said
from console.tui.wording.proposals import byline, state_line, title
from console.tui.wording.status import problem_words

MAX_TIMELINE = 200
BESIDE_TITLE = 40  # columns of a list's line that are not its title


def blocks(
    details: ProposalDetail, width: int, *, brief: bool, with_tiers: bool = True, with_reasons: bool = True
) -> Iterator[Block]:
    view = details.entry.view
    yield from progress(view, details.timeline, width, 2 if brief else None)
    yield from _steps(view, width)
    if with_reasons:
        yield from _words(view, width, brief)
    judged_now = view.live or view.outcome == "blocked" or not brief
    if judged_now and (is_move(view) or view.failed):
        if with_tiers:
            yield Block(1, verdicts.tier_lines(view, width))
        yield from verdicts.findings(view.failed, width, brief=brief)
        yield from verdicts.outlooks(view, width, brief=brief)
    elif judged_now:
        yield from verdicts.notes(view, width, brief=brief)
    yield from _help(details, width)
    if with_reasons:
        yield from _people(details, width, brief)
    for alternative in view.alternatives:
        text = _alternative(alternative, details)
        yield Block(
            6 if view.live else 3, paragraph(plain("Else ", QUIET), text, width, 1 if brief else None)
        )
    if with_reasons:
        yield from _grounds(view, width, brief)


def reasons(details: ProposalDetail, width: int) -> list[Content]:
    """All that people have written about it, uncut."""
    view = details.entry.view
    found = (*_words(view, width, False), *_grounds(view, width, False), *_people(details, width, False))
    return [text for block in found for text in block.lines]


def brief(details: ProposalDetail, width: int, height: int, at_least: int = 0) -> list[Content]:
    """For the main screen. What explains the verdict may take `at_least` lines even if `height` is less."""
    found = list(blocks(details, width, brief=True))
    view = details.entry.view
    if is_move(view) and len(title(view)) > width - BESIDE_TITLE:
        found.insert(0, Block(1, paragraph("", plain(_whole_title(view), STRONG), width, 2)))
    essential = sum(len(block.lines) for block in found if block.priority <= 2)
    return [
        rule(byline(details.entry, width - 4), width),
        *most_needed(found, max(height, min(essential + 1, at_least)) - 1),
    ]


def _whole_title(view: ProposalView) -> str:
    """The station cuts a long title short, but whoever commands a move must see each of its values."""
    if view.decision == "act" and view.title.endswith("…"):
        return f"{view.record['action']}: {verdicts.settings(view.record['set'], {})}"
    return title(view)


def heading(view: ProposalView, width: int, most: int | None = None) -> list[Content]:
    return paragraph(
        f"#{view.fact} ", joined([plain(_whole_title(view), STRONG), state_line(view)]), width, most
    )


def full(details: ProposalDetail, width: int) -> list[Content]:
    view = details.entry.view
    lines = [*heading(view, width), byline(details.entry, width), BLANK]
    return lines + [text for block in blocks(details, width, brief=False) for text in block.lines]


def roomy(details: ProposalDetail, width: int, height: int) -> list[Content]:
    """For a large screen: all of it if it fits, and then as many of its latest facts as do."""
    lines = full(details, width)
    if len(lines) > height:
        return brief(details, width, height)
    room = height - len(lines) - 2
    facts = [fact_lines([fact], width) for fact in details.timeline[-max(room, 1) :]]
    latest = most_needed([Block(len(facts) - index, rows) for index, rows in enumerate(facts)], room)
    return [*lines, BLANK, rule("Latest facts", width), *latest] if latest else lines


def history(details: ProposalDetail, width: int) -> list[Content]:
    record = json.dumps(details.entry.view.record, ensure_ascii=False)
    facts = fact_lines(details.timeline[-MAX_TIMELINE:], width)
    return [rule("Facts", width), *facts, rule("As sent", width), *paragraph("  ", record, width)]


def _text(view: ProposalView, key: str) -> str:
    """A field of the record as sent, which may hold anything."""
    value = view.record.get(key)
    return value if isinstance(value, str) else ""


def _steps(view: ProposalView, width: int) -> Iterator[Block]:
    """Whoever signs a plan must see every step that is left."""
    if view.step and view.steps and view.live:
        left = (f"{number}. {step}" for number, step in enumerate(view.steps, 1) if number >= view.step[0])
        yield Block(
            1 if view.decision == "plan" else 5, paragraph(plain("Steps ", QUIET), joined(left), width)
        )


def _words(view: ProposalView, width: int, brief: bool) -> Iterator[Block]:
    if view.decision == "ask_human":
        yield Block(
            0, paragraph(plain("Asks ", CAUTION), _text(view, "question"), width, 5 if brief else None)
        )
    if (told := view.instruction) and not told.counter_proposal:
        lead = plain(f"{told.by:.20} instructs: ", CAUTION if view.state == "open" else STRONG)
        yield Block(0, paragraph(lead, told.text, width, 4 if brief else None))
    if view.answer and view.state != "ended":  # how it ended is on the line above
        yield Block(2, paragraph(plain("Answer ", STRONG), view.answer, width, 2 if brief else None))
    if view.readings:
        read = joined(f"{tag.name} {tag.shown} {problem_words(tag)}".rstrip() for tag in view.readings[:100])
        yield Block(2, paragraph(plain("Read ", STRONG), read, width, 3 if brief else None))


def _help(details: ProposalDetail, width: int) -> Iterator[Block]:
    view, exploration = details.entry.view, details.exploration
    given = view.record.get("set")
    # A command that is only on or off, such as a reset, has no other value to try.
    switches = isinstance(given, dict) and given and all(isinstance(value, bool) for value in given.values())
    ranged = exploration and exploration.safe_range and not switches
    parts = [
        verdicts.safe_range(exploration, details.units) if exploration and ranged else None,
        details.nearest and f"nearest that passes {verdicts.settings(details.nearest, details.units)}",
        verdicts.last_safe_moment(details.time_left_s, exploration) if view.live else None,
    ]
    if text := joined(part or None for part in parts):
        yield Block(2, paragraph("", text, width, 3))
    if view.live and exploration and exploration.last_safe_moment_note:
        yield Block(3, paragraph(plain("Note ", CAUTION), exploration.last_safe_moment_note, width, 2))


def _people(details: ProposalDetail, width: int, brief: bool) -> Iterator[Block]:
    view, most = details.entry.view, 2 if brief else None
    if view.state == "escalated" or (view.signature and not brief):
        kinds = ("escalated", "approval_lapsed") if view.state == "escalated" else ("escalated",)
        # A counter-proposal is escalated as it is made, and its author's reason is shown already.
        by_itself = view.author.name if view.returns and view.author.role == "supervisor" else None
        asked = [fact for fact in details.timeline if fact.kind in kinds and fact.author != by_itself]
        lead = plain(f"To {view.asked or 'a supervisor':.20}: ", STRONG)
        for fact in asked[-1:] if brief else asked:
            yield Block(2, paragraph(lead, said(fact), width, most))
    if signature := view.signature:
        good_for = f", good for {countdown(signature.expires_in_s)}" if view.live else ""
        text = f"by {signature.name}{good_for}: {signature.reason}"
        yield Block(2 if view.live else 4, paragraph(plain("Signed ", STRONG), text, width, most))
    elif view.state == "escalated":
        notices = [fact for fact in details.timeline if fact.kind in ("notice_sent", "notice_failed")]
        if notices and notices[-1].kind == "notice_failed":
            yield Block(2, paragraph("", plain(said(notices[-1]), CAUTION), width, most))
    earlier = details.earlier or []
    for fact in earlier[-1:] if brief else earlier:
        lead = plain(f"From #{fact.proposal}: ", STRONG)
        yield Block(2 if view.live else 4, paragraph(lead, said(fact), width, most))
    if view.returns and all(fact.proposal != view.returns for fact in earlier):
        yield Block(4, [plain(f"Follows from #{view.returns}.")])


def _alternative(alternative: AlternativeView, details: ProposalDetail) -> Content:
    move = f"{alternative.action}: {verdicts.settings(alternative.set, details.units)}"
    now = alternative.outcome and f"now {alternative.outcome.replace('_', ' ')}"
    offered = alternative.offered_as and plain(f"offered as #{alternative.offered_as}", STRONG)
    return joined([move, now, offered or None, f"lost because “{alternative.why_not}”"])


def _grounds(view: ProposalView, width: int, brief: bool) -> Iterator[Block]:
    about = _text(view, "cause") or _text(view, "hazard") or _text(view, "objective")
    about = f"to undo {undone}" if (undone := _text(view, "restore")) else about
    confidence = view.record.get("confidence")
    sure = f" ({confidence:.0%} sure)" if isinstance(confidence, float) and 0 <= confidence <= 1 else ""
    if reason := _text(view, "reason"):
        text = line(f"{about:.64}: " if about else "", f"“{reason}”", plain(sure, QUIET))
        # A supervisor's own move is an order to the operator, and its reason is part of that.
        priority = 2 if view.author.role == "supervisor" and view.live else 4
        most = 1 + (width < 70) if brief else None
        yield Block(priority, paragraph(plain("Says ", QUIET), text, width, most))
