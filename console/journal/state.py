"""All that the station must remember, as the fold of the journal. It forgets what no longer matters."""

from collections import deque
from typing import NamedTuple

from console.journal.events import EventRegister
from console.journal.proposal_state import ProposalState
from console.journal.retention import MAX_RECENT, RetainedFacts
from console.records import facts
from console.records.facts import Fact
from console.records.snapshot import Move
from console.records.views import TemporaryTarget

RECENT_S = 3600.0
MAX_RECENT_PROPOSALS = 500
MAX_WATCHED_PROPOSALS = 200
MAX_MOVEMENTS = MAX_RECENT
# An actuator that the control system keeps moving makes one fact in this time, not one a scan.
OUTSIDE_CHANGES_APART_S = 10.0

# After one of these, a verdict that was being worked out may be wrong whatever the readings say.
_CHANGES_VERDICTS = (
    *(facts.ProfileActivated, facts.Flagged, facts.Unflagged, facts.WriteOutcome, facts.BandsWidened),
    *(facts.Unknown, facts.Effect, facts.Cleared, facts.StepOffered, facts.OutsideChange, facts.OffNormal),
    *(facts.TargetChanged, facts.TargetEnded),
)


class Movement(NamedTuple):
    source: Fact
    actuator: str
    before: float | None
    after: float
    earliest_s: float  # it happened between these times
    latest_s: float


class JournalState:
    def __init__(self) -> None:
        self.head = 0
        self.last_change = 0  # the latest fact that changed what the gate is told
        self.latest_s = 0.0
        self.started: Fact | None = None
        self.profile: Fact | None = None
        self.recovered: Fact | None = None
        self.widenings: dict[str, tuple[Fact, facts.BandsWidened]] = {}  # the latest, by model
        self.proposals: dict[int, ProposalState] = {}  # those that are unfinished, failed, watched or recent
        self.unfinished: dict[int, ProposalState] = {}
        self.failed: dict[int, ProposalState] = {}
        self.to_undo: dict[int, ProposalState] = {}
        self.turned_down: dict[str, ProposalState] = {}  # the first with each digest of grounds
        self.flags: dict[str, tuple[Fact, facts.Flagged]] = {}
        self.doubts: dict[tuple[str, str], tuple[Fact, facts.Doubted]] = {}  # by tag and kind
        self.normal_changes: dict[str, tuple[Fact, facts.OffNormal | facts.BackToNormal]] = {}  # by actuator
        self.hazards: dict[str, tuple[Fact, facts.HazardChanged]] = {}
        self.events = EventRegister()
        self.target_changes: dict[str, Fact] = {}  # the latest of each target, which may be its end
        self.positions: dict[str, Movement] = {}  # each actuator's latest
        self.movements: deque[Movement] = deque(maxlen=MAX_MOVEMENTS)
        self.spending: dict[tuple[str, str], list[tuple[float, int]]] = {}  # by advisor and kind of fact
        self.distrusted_signers: dict[str, Fact] = {}  # their earlier signatures no longer stand
        self._retained = RetainedFacts()

    def apply(self, fact: Fact) -> None:
        self.head, self.latest_s = fact.number, fact.plant_s
        self._retained.apply(fact)
        if isinstance(fact.body, _CHANGES_VERDICTS):
            self.last_change = fact.number
        if fact.role == "advisor" and isinstance(fact.body, facts.Proposed | facts.DryRun):
            spent = self.spending.setdefault((fact.author, fact.body.kind), [])
            spent.append((fact.plant_s, fact.number))
        if isinstance(fact.body, facts.Proposed):
            self.proposals[fact.number] = self.unfinished[fact.number] = ProposalState.opened_by(
                fact, fact.body
            )
        elif fact.proposal is None:
            self._apply_to_station(fact)
            self._apply_to_plant(fact)
        elif proposal := self.proposals.get(fact.proposal):
            self._apply_to_proposal(proposal, fact)

    def _apply_to_station(self, fact: Fact) -> None:
        match body := fact.body:
            case facts.StationStarted():
                self.started = fact
                if body.unproved_s:
                    self._allow_for_leap(body.unproved_s)
                for actuator, value in body.positions.items():
                    self._moved(Movement(fact, actuator, None, value, fact.plant_s, fact.plant_s))
            case facts.ProfileActivated():
                self.profile = fact
            case facts.BandsWidened():
                self.widenings[body.model] = fact, body
            case facts.JournalRecovered():
                self.recovered = fact
            case facts.AccountChanged(change="disabled" | "password changed"):
                self.distrusted_signers[body.account] = fact

    def _apply_to_plant(self, fact: Fact) -> None:
        match body := fact.body:
            case facts.Flagged():
                self.flags[body.tag] = fact, body
            case facts.Unflagged():
                self.flags.pop(body.tag, None)
            case facts.OffNormal() | facts.BackToNormal():
                self.normal_changes[body.actuator] = fact, body
            case facts.Doubted():
                self.doubts[body.tag, body.doubt] = fact, body
            case facts.DoubtEnded():
                self.doubts.pop((body.tag, body.doubt), None)
            case facts.HazardChanged():
                self.hazards[body.hazard] = fact, body
            case facts.EventChange() | facts.Acknowledged():
                self.events.apply(fact)
            case facts.TargetChanged() | facts.TargetEnded():
                self.target_changes[body.target] = fact
            case facts.OutsideChange():
                since_s = fact.plant_s - OUTSIDE_CHANGES_APART_S if body.since_s is None else body.since_s
                self._moved(Movement(fact, body.actuator, body.before, body.after, since_s, fact.plant_s))

    def _allow_for_leap(self, by_s: float) -> None:
        """The clock may only have been set forward, so that time ends no window of travel and no flag."""
        self.movements = deque(
            (m._replace(latest_s=m.latest_s + by_s) for m in self.movements), MAX_MOVEMENTS
        )
        for tag, (fact, flag) in self.flags.items():
            if flag.until_s is not None:
                self.flags[tag] = fact, flag.model_copy(update={"until_s": flag.until_s + by_s})

    def _apply_to_proposal(self, proposal: ProposalState, fact: Fact) -> None:
        proposal.apply(fact)
        for index, belongs in (
            (self.unfinished, not proposal.is_finished),
            (self.failed, proposal.failed_s is not None),
            (self.to_undo, proposal.undo is not None),
        ):
            if belongs:
                index[proposal.number] = proposal
            else:
                index.pop(proposal.number, None)
        match body := fact.body:
            case facts.Receipt(grounds=str(grounds)):
                self.turned_down.setdefault(grounds, proposal)
            case facts.Returned() | facts.GroundsChanged() if proposal.receipt and proposal.receipt.how in (
                "declined",
                "refused",
            ):
                self.turned_down.pop(proposal.receipt.grounds or "", None)
            case facts.Repeated() if body.first in self.proposals:
                self.proposals[body.first].repeats += 1
            case facts.WriteOutcome() if proposal.write:
                for actuator, after in body.positions.items():
                    before = proposal.write.intent.before.get(actuator)
                    self._moved(Movement(fact, actuator, before, after, proposal.write.began_s, fact.plant_s))

    def _moved(self, movement: Movement) -> None:
        self.positions[movement.actuator] = movement
        self.movements.append(movement)

    @property
    def off_normal(self) -> dict[str, tuple[Fact, facts.OffNormal]]:
        changes = self.normal_changes.items()
        return {name: (fact, body) for name, (fact, body) in changes if isinstance(body, facts.OffNormal)}

    def temporary_targets(self) -> dict[str, tuple[Fact, facts.TargetChanged]]:
        changes = self.target_changes.items()
        return {n: (fact, fact.body) for n, fact in changes if isinstance(fact.body, facts.TargetChanged)}

    def targets_at(self, now_s: float) -> dict[str, float]:
        """The values that people have set, and whose time is not up."""
        return {n: body.value for n, (_, body) in self.temporary_targets().items() if now_s < body.until_s}

    def target_views(self, now_s: float) -> list[TemporaryTarget]:
        return [
            TemporaryTarget(
                **body.model_dump(include={"value", "usual", "unit", "reason"}),
                name=name,
                by=fact.author,
                fact=fact.number,
                ends_in_s=body.until_s - now_s,
            )
            for name, (fact, body) in self.temporary_targets().items()
            if now_s < body.until_s
        ]

    def jumps(self) -> dict[str, str]:
        """Each instrument whose jump is in doubt, with the sentence that says so."""
        return {tag: doubted.detail for (tag, kind), (_, doubted) in self.doubts.items() if kind == "jump"}

    def live(self) -> list[ProposalState]:
        return [proposal for proposal in self.unfinished.values() if proposal.is_live]

    def in_flight(self) -> ProposalState | None:
        """The one action between its intent and its read-back."""
        return next((proposal for proposal in self.unfinished.values() if proposal.state == "sent"), None)

    def held(self) -> dict[str, float]:
        writes = (proposal.write for proposal in self.unfinished.values() if proposal.state == "unknown")
        return {actuator: value for write in writes if write for actuator, value in write.held.items()}

    def failed_moves(self) -> tuple[Move, ...]:
        return tuple(proposal.move for proposal in self.failed.values() if proposal.move)

    def watched(self, now_s: float) -> list[ProposalState]:
        """The latest closed proposals that will come back if their condition comes true."""
        waiting = [
            proposal
            for proposal in self.proposals.values()
            if proposal.state in ("declined", "refused", "expired")
            and proposal.receipt
            and proposal.returned_as is None
            and now_s <= proposal.receipt.look_again.until_s
        ]
        return waiting[-MAX_WATCHED_PROPOSALS:]

    def forget(self, now_s: float, memory_s: float) -> None:
        """Drop what nothing depends on any more. It can still be read from the journal."""
        since_s = now_s - memory_s
        self.movements = deque((m for m in self.movements if m.latest_s >= since_s), MAX_MOVEMENTS)
        self._retained.forget(now_s, memory_s)
        self.spending = {key: [s for s in spent if s[0] >= since_s] for key, spent in self.spending.items()}
        recent = [proposal for proposal in self.proposals.values() if proposal.touched_s >= since_s][
            -MAX_RECENT_PROPOSALS:
        ]
        kept = {*self.unfinished, *self.failed, *self.to_undo}
        kept |= {proposal.number for proposal in (*recent, *self.watched(now_s))}
        kept |= {first for number in kept if (first := self.proposals[number].repeat_of)}
        self.proposals = {number: proposal for number, proposal in self.proposals.items() if number in kept}
        self.turned_down = {
            key: proposal for key, proposal in self.turned_down.items() if proposal.number in self.proposals
        }

    def needs(self) -> tuple[list[int], list[int]]:
        """The proposals, and the other facts, from which this state can be folded again."""
        proposals = {*self.proposals, *(each.proposal for each in self._retained if each.proposal)}
        return sorted(proposals), sorted({each.number for each in self._retained if not each.proposal})
