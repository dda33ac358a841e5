"""A proposal in one line, and who has had a hand in it."""

from textual.content import Content

from console.records.codes import CURED_BY_APPROVAL
from console.records.views import ProposalView
from console.tui.attention import is_move
from console.tui.links import StationProposal
from console.tui.text import ALARM, CAUTION, QUIET, countdown, fitted, joined, line, plain, some
from console.tui.widgets.lines import greyed
from profiles.durations import spoken

STATUS_WIDTH = 30
_EFFECTS = {
    "pending": ("checking the effect", ""),
    "met": ("effective", ""),
    "not_met": ("NOT effective", ALARM),
    "unknown": ("effect unknown", CAUTION),
}
_ENDS = {
    "sent": ("sent, reading back", ""),
    "confirmed": ("confirmed", ""),
    "not_confirmed": ("NOT confirmed", ALARM),
    "unknown": ("outcome UNKNOWN", ALARM),
    "done_outside": ("done outside", ""),
}


def state_line(view: ProposalView) -> Content:
    """Its state and verdict in a few words."""
    if not view.live:
        state = plain(*_ENDS.get(view.state, (view.state, QUIET)))
        return joined([state, plain(*_EFFECTS[view.effect]) if view.effect else None], ", ")
    if view.instruction and view.state == "open":
        verdict = f"blocked {view.first_failed_tier}" if view.outcome == "blocked" else view.outcome
        return line(plain("instructed", CAUTION), f", {verdict.replace('_', ' ')}")
    if view.outcome == "blocked":
        return line(plain(f"blocked {view.first_failed_tier}", CAUTION), _why_not(view))
    if view.outcome == "needs_approval":
        return joined(
            [plain("needs approval", CAUTION), "escalated" if view.state == "escalated" else None], ", "
        )
    if view.state == "escalated":
        return line(plain("escalated", CAUTION), ", passes" if is_move(view) else "")
    if not is_move(view):
        return plain("question", CAUTION) if view.decision == "ask_human" else plain("waiting")
    if view.due_in_s:
        return plain(f"passes, due in {countdown(view.due_in_s)}")
    rank = view.rank and f"rank {view.rank}"
    return joined(["approved" if view.state == "approved" else None, "eligible", rank or None], ", ")


def _why_not(view: ProposalView) -> str:
    """The first failure that no signature would cure. Its tier is named even once it is escalated."""
    finding = next((finding for finding in view.failed if finding.code not in CURED_BY_APPROVAL), None)
    later = f" + {finding.tier}" if finding and finding.tier != view.first_failed_tier else ""
    if view.state != "open":
        return f"{later}, {view.state}"
    return f"{later} {finding.code.words}" if finding else ""


def title(view: ProposalView) -> str:
    return view.title if view.step is None else f"step {view.step[0]} of {view.step[1]}, {view.title}"


def proposal_row(entry: StationProposal, width: int, station: str = "") -> Content:
    link, view = entry
    start = line(fitted(station, 14), " ") if station else plain("")
    start += plain(f"#{view.fact}".ljust(4) + " ", QUIET)
    tail = state_line(view)
    in_hand = view.state in ("escalated", "approved") and view.outcome != "blocked"
    if view.last_safe_moment_s is not None and in_hand:
        words = state_line(view) if width >= 110 else plain(view.state)
        tail = joined([words, plain(f"{countdown(view.last_safe_moment_s)} left", CAUTION)], ", ")
    extra = (
        line(" ", fitted(view.author.name, 14), f" {spoken(round(view.age_s)):>8}")
        if width >= 110
        else plain("")
    )
    tail = fitted(tail, STATUS_WIDTH + 16 * (width >= 110))
    what = title(view) + (f" (×{view.repeats + 1:,})" if view.repeats else "")
    room = min(width - start.cell_length - tail.cell_length - extra.cell_length - 1, 80)
    row = line(
        start, fitted(plain(what, "" if not view.finished else QUIET), room), " ", tail, extra.stylize(QUIET)
    )
    return greyed(row) if link.lost else row


def byline(entry: StationProposal, width: int) -> Content:
    """Who proposed it, how old its verdict is, and who has seen it; its expiry too, if there is room."""
    link, view = entry
    author = f"{view.author.name:.20}" + (" (scripted)" if view.author.synthetic else "")
    age_s = view.verdict_age_s + (link.silent_s if link.lost else 0)
    seen = f"seen by {some(view.seen_by, 2)}" if view.seen_by else "not yet seen"
    parts = [f"#{view.fact} {author}", f"judged {spoken(round(age_s))} ago", seen]
    if view.live and view.expires_in_s is not None:
        longer = joined([*parts, f"expires in {spoken(round(view.expires_in_s))}"])
        if longer.cell_length <= width:
            return longer
    for shorter in (some(view.seen_by[::-1], 1), str(len(view.seen_by))):
        if view.seen_by and joined(parts).cell_length > width:
            parts[-1] = f"seen by {shorter}"
    return joined(parts)
