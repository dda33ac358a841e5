"""What to press next."""

from console.records.views import ProposalView
from console.tui.attention import is_in_hand, is_move, purpose
from console.tui.links import StationProposal
from console.tui.proposal_detail import ProposalDetail
from console.tui.session import ConsoleSession


def next_step(session: ConsoleSession, details: ProposalDetail | None) -> str:
    keys = session.keys
    here = details and details.entry.key in session.needed
    called_away = session.needs and not here and session.role(session.link) == "supervisor"
    if details and not called_away and (own := _for_proposal(session, details)):
        return own
    if session.needs:
        return go_to(session, *session.needs[0])
    if session.overview and session.overview.link_problem:
        return "No move can pass until the plant can be read. Work from the control system."
    if session.overview and any(event.topic == "trip" and event.active for event in session.overview.events):
        return f"A trip has acted. Work from the control system. {keys['events']} shows what came first."
    if details and (idle := _while_waiting(session, details.entry.view)):
        return idle
    if session.overview and (session.overview.hazards or session.overview.foreseen):
        return f"Press {keys['way']} to find a way out of the hazard, or {keys['propose']} to propose a move."
    return f"Press {keys['propose']} to propose a move, or {keys['help']} for help."


def go_to(session: ConsoleSession, entry: StationProposal, step: str) -> str:
    return f"#{entry.view.fact} waits for you to {step} it. Press {session.keys['waiting']} to go to it."


def _for_proposal(session: ConsoleSession, details: ProposalDetail) -> str | None:
    keys, (link, view) = session.keys, details.entry
    supervisor = session.role(link) == "supervisor"
    if "settle" in view.verbs:
        return f"Check the actuator on the control system, then press {keys['settle']} to say what you found."
    if view.undo_due and "clear" in view.verbs:
        return (
            f"Press {keys['propose']} to propose the move back, or {keys['clear']} to leave it and say why."
        )
    if "answer" in view.verbs:
        return f"Press {keys['answer']} to answer."
    if view.state == "escalated" and supervisor:
        sign = f"{keys['approve']} to approve and sign, " if "approve" in view.verbs else ""
        return f"Press {sign}{keys['instruct']} to instruct or counter, or {keys['refuse']} to refuse."
    if view.instruction and view.state == "open" and "decline" in view.verbs and not supervisor:
        go = f"{keys['execute']} executes, " if "execute" in view.verbs else ""
        then = f"{go}{keys['escalate']} escalates again, or {keys['decline']} declines"
        return f"Follow the instruction from {view.instruction.by:.20}. Then {then}."
    if "execute" in view.verbs and view.outcome == "eligible" and view.state != "escalated":
        return f"Press {keys['execute']} to execute #{view.fact}. You will be asked to confirm."
    if "approve" in view.verbs and view.author.role == "supervisor":
        return f"Press {keys['approve']} to sign #{view.fact}. Someone else then executes it."
    if view.outcome == "needs_approval" and view.state == "open" and "escalate" in view.verbs:
        sign = f", or {keys['approve']} to sign it yourself" if "approve" in view.verbs else ""
        return f"Press {keys['escalate']} to escalate #{view.fact} to a supervisor{sign}."
    if details.nearest:
        return f"Press {keys['nearest']} to propose the nearest value that passes."
    return _after_failure(session, details.entry) if "clear" in view.verbs else None


def _after_failure(session: ConsoleSession, failed: StationProposal) -> str:
    """The plant still needs what the move was for. Clearing the move can wait."""
    keys, overview = session.keys, failed.link.overview
    if other := next((entry.view for entry, _ in session.needs if "clear" not in entry.view.verbs), None):
        return f"This move failed. Press {keys['waiting']} to go to #{other.fact}, {other.title}."
    others = (
        view
        for link, view in session.entries
        if link is failed.link and purpose(view) == purpose(failed.view)
    )
    if in_hand := next(filter(is_in_hand, others), None):
        return f"This move failed. #{in_hand.fact} is under way in its place: {in_hand.title}."
    if overview and any(
        hazard.name == purpose(failed.view) for hazard in (*overview.hazards, *overview.foreseen)
    ):
        return f"This move failed, and the hazard remains. Press {keys['way']} to find another way."
    return f"This move failed, and is barred. Once its cause is mended, press {keys['clear']} to clear it."


def _while_waiting(session: ConsoleSession, view: ProposalView) -> str | None:
    keys = session.keys
    if view.state == "escalated" and view.outcome != "blocked" and is_move(view):
        return f"A supervisor signs at their own console, or here: press {keys['approve']}."
    if view.live and view.outcome == "blocked":
        ask = f"{keys['escalate']} to ask a supervisor, or " if "escalate" in view.verbs else ""
        if session.overview and any(hazard.nothing_eligible for hazard in session.overview.hazards):
            return f"It is blocked. Press {ask}{keys['way']} to find another way."
        return f"It is judged again by itself. Press {ask}{keys['open']} for details."
    if view.live and view.outcome == "eligible" and session.overview and not session.overview.allow_writes:
        return "This station is read-only. Make the move on the control system; it is recorded."
    if view.state == "approved":
        return f"Someone other than its signer executes it. Press {keys['open']} for details."
    if not view.finished:
        return f"Nothing to do but watch. Press {keys['trends']} for trends."
    return None
