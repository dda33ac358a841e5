"""What needs this person, and the bell that says so."""

from collections.abc import Hashable

from console.records.base import Role
from console.records.views import Overview, ProposalView

RING_AGAIN_S = 30.0
MIN_GAP_S = 2.0


def is_move(view: ProposalView) -> bool:
    return view.decision in ("act", "plan", "run_procedure")


def in_flight(view: ProposalView) -> bool:
    return view.state in ("sent", "unknown") or view.effect == "pending"


def is_in_hand(view: ProposalView) -> bool:
    """Whether a move is on its way: before a supervisor, signed, or made and not yet judged by its effect."""
    on_its_way = view.state in ("escalated", "approved") and view.outcome != "blocked"
    return is_move(view) and (on_its_way or view.state == "sent" or view.effect == "pending")


def purpose(view: ProposalView) -> str:
    return str(view.record.get("hazard") or view.record.get("restore") or view.record.get("objective"))


def is_for_an_old_target(view: ProposalView, overview: Overview | None) -> bool:
    """Whether it is advice from before a person changed the target that it serves."""
    later = [target.name for target in (overview.targets if overview else ()) if target.fact > view.fact]
    return view.author.role == "advisor" and view.record.get("objective") in later


def need(view: ProposalView, role: Role) -> str | None:
    """The step that waits for a person in this role, if there is one."""
    for verb in ("settle", "answer"):
        if verb in view.verbs:
            return verb
    if view.undo_due:
        return "undo"
    if role == "supervisor":
        return "review" if view.state == "escalated" else None
    if view.instruction and view.state == "open" and "decline" in view.verbs:
        return "act on"
    if "execute" in view.verbs and view.outcome == "eligible" and view.state != "escalated":
        return "execute"
    if "escalate" in view.verbs and view.outcome == "needs_approval" and view.state == "open":
        return "escalate"
    return "review" if "clear" in view.verbs else None


def urgency(view: ProposalView, role: Role) -> tuple[int, float, int]:
    """A sort key: what matters most comes first."""
    if view.state == "unknown" or view.undo_due:
        return 0, 0, view.fact
    if in_flight(view):
        return 1, 0, view.fact
    if view.state in ("escalated", "approved"):
        return 2, 0, view.fact
    if need(view, role) or (view.live and is_move(view) and view.outcome != "blocked"):
        return 3, view.rank or 1e9, view.fact
    if view.live:
        return 4 if view.first_failed_tier != "T0" else 5, 0, view.fact
    return 6, 0, -view.fact


class Bell:
    """Rings for each new need, and again at intervals until it is acknowledged or gone."""

    def __init__(self) -> None:
        self._needs: set[Hashable] = set()
        self._unacknowledged: set[Hashable] = set()
        self._news = False
        self._tier_at = -RING_AGAIN_S

    @property
    def ringing(self) -> bool:
        return bool(self._unacknowledged)

    def due(self, needs: set[Hashable], now_s: float) -> bool:
        """Take in what is needed now, and say whether to ring."""
        new = needs - self._needs
        self._needs, self._unacknowledged = needs, (self._unacknowledged & needs) | new
        self._news = self.ringing and (self._news or bool(new))
        if not self.ringing or now_s - self._tier_at < (MIN_GAP_S if self._news else RING_AGAIN_S):
            return False
        self._news, self._tier_at = False, now_s
        return True

    def acknowledge(self) -> None:
        self._unacknowledged.clear()
