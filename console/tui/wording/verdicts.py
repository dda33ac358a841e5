"""A verdict in words: each tier's result, each failed check with its owner, and what is predicted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from textual.content import Content

from console.records.codes import CURED_BY_APPROVAL, TIERS, Tier
from console.records.verdicts import (
    LEAST_CHANCE,
    Consequence,
    Exploration,
    Finding,
    LimitOutlook,
    Verdict,
    chance_in_words,
)
from console.records.views import ProposalView
from console.tui.text import CAUTION, QUIET, STRONG, Block, countdown, figure, joined, line, paragraph, plain
from profiles.durations import spoken
from profiles.schema.fields import Setting

GATES: tuple[Tier, ...] = ("T0", "T1", "T2", "T3", "T4")


def tier_lines(view: ProposalView | Verdict, width: int) -> list[Content]:
    """Names go first if the line is short of room; the words for passed and failed never do."""
    if view.not_evaluated == GATES[1:]:
        return paragraph(
            "", joined([_tier_cell(view, "T0", True), plain("T1 to T4 not evaluated", QUIET)], "  "), width
        )
    for named in ({*GATES}, {finding.tier for finding in view.failed}, {view.first_failed_tier}, set()):
        tier_cells = joined([_tier_cell(view, tier, tier in named) for tier in GATES], "  ")
        if tier_cells.cell_length <= width:
            break
    return paragraph("", tier_cells, width)


def _tier_cell(view: ProposalView | Verdict, tier: Tier, named: bool) -> Content:
    name = f"{tier} {TIERS[tier].name}" if named else tier
    codes = {finding.code for finding in view.failed if finding.tier == tier}
    if codes:
        return plain(f"{name} {'UNSIGNED' if codes <= CURED_BY_APPROVAL else 'FAILED'}", CAUTION)
    return plain(f"{name} not evaluated" if tier in view.not_evaluated else f"{name} ok", QUIET)


def findings(failed: Sequence[Finding], width: int, *, brief: bool) -> Iterator[Block]:
    """In brief, one of each code. Each tier's first, and a missing approval, are the last to be left out."""
    tiers: set[Tier] = set()
    left = Counter(finding.code for finding in failed)
    for finding in failed:
        if finding.code not in left:
            continue
        alike = left.pop(finding.code) - 1 if brief else 0
        unsigned = finding.code in CURED_BY_APPROVAL
        first = not unsigned and finding.tier not in tiers
        tiers |= {finding.tier} if first else set()
        owner = f" Owner: {finding.owner}." if first else ""
        body = line(finding.message, f" And {alike} more like it." if alike else "", plain(owner, QUIET))
        if not brief:
            body += plain(f" {finding.code.value}", QUIET)
        lead = plain(f"{finding.tier} ", CAUTION)
        urgent = unsigned or (first and len(tiers) == 1)
        yield Block(1 if urgent else 2 if first else 4, paragraph(lead, body, width, 3 if brief else None))


def outlook_line(outlook: LimitOutlook, width: int | None = None) -> Content:
    """The worst member with the move and without it, against the bound. To fit `width`, only with it."""
    extreme = "peaks at" if outlook.kind == "max" else "falls to"
    unmoved = f"; no action {figure(outlook.no_action.worst)}" if outlook.no_action else ""
    worst, bound = figure(outlook.with_action.worst, outlook.unit), figure(outlook.bound, digits=6)
    risk = "" if outlook.risk is None else f", risk {chance_in_words(outlook.risk)}"
    whole, short = (
        f"{outlook.limit} {extreme} {worst} (limit {bound}{more}){risk}" for more in (unmoved, "")
    )
    return plain(short if width and len(short) <= width < len(whole) else whole)


def outlook_lines(outlook: LimitOutlook, width: int, *, brief: bool) -> list[Content]:
    lead = plain("T4 ", QUIET)
    text = outlook_line(outlook, width - lead.cell_length if brief else None)
    return paragraph(lead, text, width, 2 if brief else None)


def _interest(outlook: LimitOutlook) -> tuple[float, bool]:
    """First a limit whose risk is worth a figure, then one that the plant would leave with no action."""
    return max(outlook.risk or 0.0, LEAST_CHANCE), bool(outlook.no_action and outlook.no_action.outside)


def most_telling(consequence: Consequence | None) -> list[LimitOutlook]:
    return sorted(consequence.limits if consequence else (), key=_interest, reverse=True)


def outlooks(view: ProposalView, width: int, *, brief: bool) -> Iterator[Block]:
    limits = most_telling(view.consequence)
    if brief:
        limits = limits[: view.first_failed_tier != "T4"]
    for outlook in limits:
        yield Block(2, outlook_lines(outlook, width, brief=brief))
    yield from notes(view, width, brief=brief)
    if view.track_record:
        yield Block(6, paragraph(plain("T4 ", QUIET), view.track_record, width, 1 if brief else None))
    if view.score is not None:
        rank = f", rank {view.rank}" if view.rank else ""
        yield Block(7, [line(plain("T5 ", QUIET), f"usefulness score {view.score:.2f}{rank}")])


def notes(view: ProposalView | Verdict, width: int, *, brief: bool) -> Iterator[Block]:
    """A time to undo is never left out. Nor, where nothing was predicted, is what the verdict rests on."""
    for warning in view.warnings:
        is_deadline = view.undo_by_s is not None and warning.startswith("Undo")
        priority = 1 if is_deadline else 3 if view.consequence else 2
        text = plain(warning, STRONG) if is_deadline else warning
        yield Block(priority, paragraph(plain("Note ", CAUTION), text, width, 2 if brief else None))


def setting(value: Setting, unit: str = "") -> str:
    if isinstance(value, bool | str):
        return str(value).lower() if isinstance(value, bool) else value
    return figure(value, unit, 7)


def settings(values: Mapping[str, Setting], units: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {setting(value, units.get(name, ''))}" for name, value in values.items())


def safe_range(exploration: Exploration, units: Mapping[str, str]) -> Content:
    def intervals(name: str) -> str:
        spans = [
            figure(low, digits=6) if low == high else f"{figure(low, digits=6)} to {figure(high, digits=6)}"
            for low, high in exploration.safe_range[name]
        ]
        if exploration.safe_choices and name in exploration.safe_choices:
            spans = [setting(choice) for choice in exploration.safe_choices[name]]
        return f"{name} {' or '.join(spans)} {units.get(name, '')}".rstrip() if spans else f"none for {name}"

    if not any(exploration.safe_range.values()):
        return plain(f"No value of {' or '.join(exploration.safe_range)} would pass")
    return line(plain("Safe range ", STRONG), "; ".join(map(intervals, exploration.safe_range)))


def last_safe_moment(left_s: float | None, exploration: Exploration | None) -> Content | None:
    if left_s is None:
        return None
    if exploration and exploration.can_wait_out_horizon:
        return plain(f"can wait {spoken(max(left_s, 0))} or more")
    return line("last safe moment in ", plain(countdown(left_s), CAUTION))
