"""The top of every screen: is the plant safe, is anything waiting for me, what can I not trust."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from console.records.codes import TIERS, Code
from console.records.forecasts import Gauge
from console.records.views import HazardView, InstrumentView, Overview, ProposalView
from console.tui.attention import is_move
from console.tui.links import StationLink
from console.tui.session import ConsoleSession
from console.tui.text import (
    ALARM,
    CAUTION,
    QUIET,
    STRONG,
    Block,
    counted,
    figure,
    fitted,
    joined,
    line,
    most_needed,
    paragraph,
    plain,
    some,
    spread,
)
from console.tui.widgets.lines import greyed
from console.tui.wording.events import event_line, target_line
from profiles.durations import spoken

FALLBACK = 3  # the priority of what to do when nothing is eligible


def status(session: ConsoleSession, width: int, height: int) -> list[Content]:
    """`height` lines, or up to three more for what is urgent. On a calm plant they are three quiet ones."""
    safety: list[Block] = []
    trust: list[Block] = []
    for link in session.links:
        lead = f"{session.label(link)}: " if session.several else ""
        if link.lost:
            safety.append(Block(0, paragraph(lead, _lost(link), width, 2)))
        if link.overview:
            for kept, found in ((safety, _safety), (trust, _trust)):
                for priority, lines in found(link.overview, width - len(lead), height):
                    shown = [line(lead, greyed(text) if link.lost else text) for text in lines]
                    kept.append(Block(priority, shown))
    if not all(link.overview for link in session.links) and not safety:
        return [plain("Connecting to the station…", QUIET)]
    safety = safety or [Block(1, [plain("No hazard is active.", QUIET)])]
    blind = any(link.lost or (link.overview and link.overview.link_problem) for link in session.links)
    if not trust and not blind and sum(len(block.lines) for block in safety) < 2:
        trust = [Block(9, [plain("Every instrument is healthy.", QUIET)])]
    all_lost = all(link.lost for link in session.links)
    waiting = [] if all_lost else [Block(1 if session.needs else FALLBACK, [_waiting(session, width)])]
    if session.overview and not session.link.lost:
        trust += target_line(session.overview)
    blocks = [*safety, *waiting, *trust]
    essential = sum(len(block.lines) for block in blocks if block.priority <= FALLBACK)
    return most_needed(blocks, min(max(height, essential), height + 3))


def _lost(link: StationLink) -> Content:
    if not link.signed_in:
        return line(plain("NOT SIGNED IN", ALARM), " Nothing from this station is current.")
    old = "; grey text is old" if link.overview else ""
    return line(plain("STATION LOST", ALARM), f" for {spoken(round(link.silent_s))}{old}. {link.error}")


def hazard_line(hazard: HazardView) -> Content:
    name = plain(hazard.name, STRONG)
    if hazard.active:
        start = line(plain("▲ HAZARD ", ALARM), name)
    else:
        start = line(plain("? HAZARD not ruled out ", CAUTION), name)
    shown = [cause for cause, supported in hazard.causes.items() if supported]
    possible = [cause for cause, supported in hazard.causes.items() if supported is None]
    cause = f"cause {some(shown, 2)}" if shown else f"possibly {some(possible, 2)}" if possible else None
    return joined([start, cause, hazard.description])


def past_limit_line(gauge: Gauge) -> Content:
    now = f"{gauge.name} is about {figure(gauge.value, gauge.unit)}"
    # The value is the estimate's mean, which may still be just inside when most of its members are not.
    bounds = [bound for bound in (gauge.min, gauge.max) if bound is not None]
    limit = figure(min(bounds, key=lambda bound: abs(bound - gauge.value)), gauge.unit, 6)
    return line(plain("▲ PAST LIMIT ", ALARM), f"{now}; the limit is {limit}")


def _limits_ahead(gauges: Sequence[Gauge], width: int) -> Iterator[Block]:
    """Nearest first, and several to a line: the nearest limit need not be the gravest."""
    times_s = sorted((g.leaves_in_s, g.name) for g in gauges if g.inside and g.leaves_in_s is not None)
    # Rounded down to whole minutes, a time neither flickers nor promises too much.
    ahead = [(name, spoken(in_s if in_s < 120 else in_s // 60 * 60)) for in_s, name in times_s]
    if len(ahead) == 1:
        name, when = ahead[0]
        yield Block(1, [line(f"  With no action, {name} ", plain(f"passes its limit in {when}", CAUTION))])
        return
    rows: list[Content] = []
    for name, when in ahead:
        longer = line(rows[-1], f", {name} ", plain(f"in {when}", CAUTION)) if rows else None
        if longer and longer.cell_length <= width:
            rows[-1] = longer
        else:
            rows.append(line(f"  With no action: {name} ", plain(f"limit in {when}", CAUTION)))
    for priority, row in zip((1, FALLBACK, 7), rows, strict=False):
        yield Block(priority, [row])


def undo_line(view: ProposalView) -> Content:
    left_s = round(view.undo_in_s or 0)
    when = f"within {spoken(left_s)}" if left_s > 0 else f"now ({spoken(-left_s)} late)"
    lead = plain("▲ UNDO ", ALARM) if view.undo_due else plain("  Undo ", CAUTION)
    return line(lead, f"#{view.fact} {when}: {view.title}")


def _safety(overview: Overview, width: int, height: int) -> Iterator[Block]:
    if overview.trouble:
        yield Block(0, paragraph(plain("STATION ", ALARM), overview.trouble, width, 2))
    if overview.link_problem:
        words = plain(f"? {overview.link_problem.words.upper()} ", ALARM)
        taken_out = f"None of {counted(overview.tags, 'tag')} can be trusted. "
        yield Block(0, [line(words, taken_out, overview.link_message)])
    yield from event_line(overview, width)
    for view in (view for view in overview.proposals if view.undo_in_s is not None):
        yield Block(0 if view.undo_due else 6, [undo_line(view)])
    most = max(height // 3, 1)
    hazards = sorted(overview.hazards, key=lambda hazard: not hazard.active)
    shown = hazards[: most + 1]
    for number, hazard in enumerate(shown):
        more = f"+{len(hazards) - len(shown)} more" if hazard is shown[-1] and shown != hazards else ""
        yield Block(2 * min(number, 1), [spread(hazard_line(hazard), plain(more, CAUTION), width)])
    for hazard in overview.foreseen[:most]:
        cause = some([cause for cause, supported in hazard.causes.items() if supported], 2)
        coming = line(
            plain("▲ COMING ", CAUTION), plain(hazard.name, STRONG), f" in {spoken(round(hazard.in_s or 0))}"
        )
        yield Block(2 if hazards else 0, [joined([coming, f"cause {cause}", hazard.description])])
    if overview.off_normal:
        moved = [f"{each.name} {each.now} (normal {each.normal})" for each in overview.off_normal]
        yield Block(
            6 if hazards else 3, [line(plain("  Off-normal: ", CAUTION), some(moved, 2 + width // 100))]
        )
    limits = [gauge for gauge in overview.gauges if gauge.kind == "limit"]
    for number, gauge in enumerate([gauge for gauge in limits if not gauge.inside][: most + 1]):
        yield Block(FALLBACK if number else 1, [past_limit_line(gauge)])
    yield from _limits_ahead(limits, width)
    for number, hazard in enumerate(hazard for hazard in shown if hazard.nothing_eligible):
        fallback = hazard.fallback or "Act through the control system."
        awaited = any(view.live and view.outcome == "needs_approval" for view in overview.proposals)
        which = f" for {hazard.name}" if len(hazards) > 1 else ""
        lead = "" if awaited and not which else f"Nothing is eligible{which}. "
        text = line(plain(lead, CAUTION), f"Fallback: {fallback}")
        # Until a move has been tried, the fallback must not read as an order.
        if not overview.link_problem and not any(is_move(view) for view in overview.proposals):
            text = line(plain(f"No move{which} yet. ", CAUTION), f"Fallback if none passes: {fallback}")
        yield Block(5 if number else FALLBACK, paragraph("  ", text, width, 2))


def problem_words(tag: InstrumentView) -> str:
    """Such as "stale 45 s": the age of a stale value, and otherwise how long the problem has lasted."""
    if tag.problem is None:
        return ""
    for_s = tag.age_s if tag.problem == Code.INSTRUMENT_STALE else tag.problem_for_s
    return tag.problem.words if for_s is None else f"{tag.problem.words} {spoken(round(for_s))}"


def _trust(overview: Overview, width: int, height: int) -> Iterator[Block]:
    if overview.distrusted and not overview.link_problem:
        tags = overview.distrusted[: max(height // 3, 1)]
        others = overview.distrusted_count - len(tags)
        for number, tag in enumerate(tags):
            more = f", with {others:,} more" if others > 0 and tag is tags[-1] else ""
            start, end = plain(f"? {tag.name} ", CAUTION), plain(problem_words(tag), CAUTION)
            end = line(end, more, f" · for the {TIERS['T1'].owner} to fix")
            room = min(width - start.cell_length - end.cell_length - 1, plain(tag.description).cell_length)
            described = line(fitted(tag.description, room), " ") if room > 3 else ""
            yield Block(4 if number else 1, [line(start, described, end)])
    if overview.model_problem and not overview.link_problem:
        # During a hazard this stands where the time to the nearest limit would.
        priority = 2 if overview.hazards else 4
        yield Block(priority, [line(plain("? No prediction: ", CAUTION), overview.model_problem)])
    for number, notice in enumerate(overview.notices):
        yield Block(
            7 if number else 5, paragraph(plain("? ", CAUTION), notice, width, 1 if height < 5 else 2)
        )


def _waiting(session: ConsoleSession, width: int) -> Content:
    if session.needs:
        entry, step = session.needs[0]
        more = f" and {len(session.needs) - 1:,} more" if len(session.needs) > 1 else ""
        where = f" at {session.label(entry.link)}" if session.several else ""
        text = line(plain("● Waiting for you: ", CAUTION), f"{step} #{entry.view.fact}{where}{more}")
    else:
        text = plain("Nothing waits for you.", QUIET)
    return spread(text, _presence(session, named=width >= 110), width)


def _presence(session: ConsoleSession, *, named: bool) -> Content:
    present = session.overview.present if session.overview else ()
    roles = {person.role for person in present}
    wanted = any(view.state == "escalated" for link, view in session.entries if link is session.link)
    supervisor = "supervisor present" if "supervisor" in roles else "no supervisor"
    if named and "supervisor" in roles:
        supervisor += (
            f" ({some([f'{person.name:.16}' for person in present if person.role == 'supervisor'], 2)})"
        )
    tone = CAUTION if wanted and "supervisor" not in roles else QUIET
    return joined(
        [plain(supervisor, tone), plain("advisor running" if "advisor" in roles else "no advisor", QUIET)]
    )
