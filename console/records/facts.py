"""Everything that the journal can hold. Each is something that happened, with one author.

A body's `kind` is its class name in snake case. Stored journals hold these names and fields, so
they are only ever added to, and a new field needs a default.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal

from pydantic.alias_generators import to_snake

from console.records.base import Record, Role
from console.records.events import EventTopic, EventView
from console.records.snapshot import Move, ProposalContext
from console.records.verdicts import Consequence, Harm, Verdict
from console.records.views import (
    Actor,
    FactView,
    InstrumentView,
    Outcome,
    ReasonKind,
    TurnedDown,
)

STATION = "plantgate"  # the author of what the station itself observes and concludes
MAX_NAMES_SHOWN = 8  # of an event's tags

BODIES: dict[str, type["Body"]] = {}


class Body(Record):
    kind: ClassVar[str]
    sentence: ClassVar[str]  # for people; filled in from the fields and {author}

    def __init_subclass__(cls, sentence: str = "", **rest: Any) -> None:
        super().__init_subclass__(**rest)
        if sentence:
            cls.kind, cls.sentence = to_snake(cls.__name__), sentence
            BODIES[cls.kind] = cls

    def says(self, author: str) -> str:
        return self.sentence.format(author=author, **self.__dict__)

    def rests_on(self) -> tuple[str, ...]:
        """The digests of the stored profile and snapshot that it points at."""
        return tuple(digest for name in ("profile", "snapshot") if (digest := self.__dict__.get(name)))


class Reasoned(Body):
    reason: str


class PersonsStep(Reasoned):
    """What a person did with a proposal, short of executing it."""

    snapshot: str = ""  # the readings at that moment; release 0.2.0 stored none


# The station and the plant


class StationStarted(Body, sentence="The station started, {mode}."):
    mode: Literal["read-only", "allowed to write"]
    engine: str
    given: str  # the digest of the profile that it was started with
    monotonic_s: float  # the time since boot, which carries the plant clock on to the next run
    boot: str = ""  # the system's name for this boot
    unproved_s: float = 0.0  # of the time since the last run, what only the time of day vouches for
    positions: dict[str, float] = {}  # actuators of which the journal knew nothing yet

    def rests_on(self) -> tuple[str, ...]:
        return (self.given,)


class ProfileActivated(Reasoned, sentence="{author} activated profile {name} {version}: {reason}"):
    profile: str
    name: str
    version: str


class JournalRecovered(Reasoned, sentence="{author} recovered the journal: {reason} {detail}"):
    detail: str
    lost: tuple[tuple[int, int], ...] = ()  # the first and last number of each run of facts that is gone
    kept_in: str  # the folder that holds the files as they were found
    needs_review: bool  # what was lost is not known, so a person must release each actuator


class BandsWidened(Body, sentence="T4 now takes the model as {factor:g} times less certain: {why}."):
    """It stands for this model, so only an engineer who changes the model ends it."""

    model: str  # a digest of the profile's [model]
    factor: float
    why: str


class HazardChanged(Body, sentence="Hazard {hazard} is {now}."):
    hazard: str
    now: Literal["active", "cleared"]


class OutsideChange(Body, sentence="{actuator} was moved outside plantgate: {shown}."):
    actuator: str
    before: float
    after: float
    shown: str
    since_s: float | None = None  # when it was last seen at `before`


class OffNormal(Body, sentence="{actuator} is off-normal, in response to {hazard}. It stood at {shown}."):
    actuator: str
    normal: float
    hazard: str
    shown: str


class BackToNormal(Body, sentence="{actuator} is no longer off-normal: it is at {shown}."):
    actuator: str
    shown: str


class Flagged(Reasoned, sentence="{author} flagged {tag} as suspect: {reason}"):
    tag: str
    until_s: float | None = None


class Unflagged(Reasoned, sentence="{author} cleared the flag on {tag}: {reason}"):
    tag: str


class Doubted(Body, sentence="{detail}"):
    """It stands until the readings end it, or a person clears a flag on the instrument."""

    tag: str  # or the name of a model that does not explain the readings
    doubt: Literal["jump", "frozen", "model"]
    marks: tuple[tuple[float, float], ...]  # when, and the size of each jump or the value that it froze at
    detail: str


class DoubtEnded(Reasoned, sentence="The doubt about {tag} has ended. {reason}"):
    tag: str
    doubt: Literal["jump", "frozen", "model"]


class BudgetSpent(Body, sentence="{advisor} is being turned away: {detail}"):
    advisor: str
    detail: str


# Events: what an operator is called to, and acknowledges


class EventChange(Body):
    """An event begins or ends. Each tag, each limit and the link has at most one at a time."""

    topic: ClassVar[EventTopic]

    @property
    def names(self) -> tuple[str, ...]:
        """The tags, or the limit, that it is about."""
        return ("",)


class EventBegan(EventChange):
    detail: str
    since_s: float  # when it began, which may be a little before it was recorded
    late_s: float = 0.0  # how long before, in real seconds
    repeats: int = 0  # how many times in a row it has come back soon after it ended

    def view(self, fact: FactView, *, active: bool, acknowledged: bool) -> EventView:
        began = datetime.fromisoformat(fact.wall_time) - timedelta(seconds=self.late_s)
        return EventView(
            fact=fact.fact,
            topic=self.topic,
            names=tuple(filter(None, self.names[:MAX_NAMES_SHOWN])),
            count=len(self.names),
            summary=fact.summary,
            wall_time=began.isoformat(timespec="milliseconds"),
            repeats=self.repeats,
            since_s=self.since_s,
            active=active,
            acknowledged=acknowledged,
        )


class EventEnded(EventChange):
    detail: str


class _OfTrip(EventChange):
    topic: ClassVar[EventTopic] = "trip"
    tag: str

    @property
    def names(self) -> tuple[str, ...]:
        return (self.tag,)


class _OfLimit(EventChange):
    topic: ClassVar[EventTopic] = "limit"
    limit: str

    @property
    def names(self) -> tuple[str, ...]:
        return (self.limit,)


class _OfInstruments(EventChange):
    topic: ClassVar[EventTopic] = "instrument"
    tags: tuple[str, ...]  # those that changed together

    @property
    def names(self) -> tuple[str, ...]:
        return self.tags


class Tripped(_OfTrip, EventBegan, sentence="{detail}"): ...


class TripReset(_OfTrip, EventEnded, sentence="{detail}"): ...


class LimitCrossed(_OfLimit, EventBegan, sentence="{detail}"):
    value: float
    bound: float
    read_by: str | None = None  # the instrument; without one, the value is the estimate


class LimitRegained(_OfLimit, EventEnded, sentence="{detail}"): ...


class InstrumentFailed(_OfInstruments, EventBegan, sentence="{detail}"):
    problem: str


class InstrumentRestored(_OfInstruments, EventEnded, sentence="{detail}"): ...


class LinkLost(EventBegan, sentence="{detail}"):
    topic: ClassVar[EventTopic] = "link"
    problem: str


class LinkRestored(EventEnded, sentence="{detail}"):
    topic: ClassVar[EventTopic] = "link"


class Acknowledged(Body, sentence="{author} acknowledged the events up to fact {through}."):
    through: int


# The shift log


class Note(Body, sentence="{author} noted: {text}"):
    text: str


class HandoverAccepted(Body, sentence="{author} accepted the handover, up to fact {through}.{detail}"):
    through: int  # the latest fact that it showed
    detail: str = ""


class TargetChanged(Reasoned, sentence="{author} set the target {target} to {detail}: {reason}"):
    target: str
    value: float
    usual: float  # the profile's
    unit: str
    until_s: float
    detail: str


class TargetEnded(Reasoned, sentence="The temporary target for {target} has ended. {reason}"):
    target: str


EVENT_KINDS = tuple(kind for kind, body in BODIES.items() if issubclass(body, EventChange | Acknowledged))
LOG_KINDS = tuple(body.kind for body in (Note, HandoverAccepted, TargetChanged, TargetEnded))


# Proposals and verdicts


class Proposed(Body, sentence="proposed by {proposer.name}."):
    proposer: Actor  # not the author when the station brings a proposal back or offers an alternative
    id: str
    record: Any  # as sent, in the form that `parsing.storable` gives
    decision: str
    title: str
    moves: tuple[Move, ...] = ()
    procedure: str | None = None
    after_s: tuple[float, ...] = ()  # for a plan, each step's wait after the one before
    lifetime_s: float
    on_arrival: dict[str, float | None] | None = None
    returns: int | None = None  # the closed or failed proposal that this one follows from
    generation: int = 0  # how many times it has come back

    @property
    def hazard(self) -> str | None:
        return self._ground("hazard")

    @property
    def cause(self) -> str | None:
        return self._ground("cause")

    @property
    def objective(self) -> str | None:
        return self._ground("objective")

    @property
    def restore(self) -> str | None:
        """The hazard whose response it undoes."""
        return self._ground("restore")

    def _ground(self, key: str) -> str | None:
        """A malformed record is kept too, and may hold anything."""
        name = self.record.get(key) if isinstance(self.record, dict) else None
        return name if isinstance(name, str) else None


class Judged(Body, sentence="{detail}"):
    """With the proposal's record, all that replay needs."""

    verdict: Verdict
    standing: ProposalContext
    profile: str
    snapshot: str
    seed: int
    engine: str
    stood: dict[str, float] = {}  # its actuators, where they could be read
    at_execution: bool = False
    detail: str


class DryRun(Judged, sentence="{author} made a dry run: {detail}"):
    record: Any


class Seen(Body, sentence="shown on the console of {author}."): ...


class Escalated(PersonsStep, sentence="escalated by {author} ({failing}): {reason}"):
    failing: str
    asked: str | None = None


class PassedOn(Body, sentence="{detail}"):
    asked: str | None
    detail: str


class Approved(PersonsStep, sentence="approved by {author}: {reason}"):
    profile: str
    valid_for_s: float


class ApprovalLapsed(Reasoned, sentence="the approval lapsed. {reason}"): ...


class Refused(PersonsStep, sentence="refused by {author}: {reason}"): ...


class Instructed(PersonsStep, sentence="instruction from {author}: {reason}"):
    """A supervisor's reply to an escalation. With a counter-proposal, this one is refused as well."""

    counter_proposal: int | None = None


class Declined(PersonsStep, sentence="declined by {author}: {reason}"): ...


class Withdrawn(PersonsStep, sentence="withdrawn by {author}: {reason}"): ...


class Expired(Reasoned, sentence="expired. {reason}"): ...


class Superseded(Reasoned, sentence="superseded. {reason}"): ...


class DoneOutside(Reasoned, sentence="done outside plantgate. {reason}"): ...


class Answered(PersonsStep, sentence="answered by {author}: {reason}"):
    readings: tuple[InstrumentView, ...] = ()


class Ended(Reasoned, sentence="{reason}"): ...


# Writes


class ExecutionStopped(Reasoned, sentence="not sent. {detail}"):
    """After an intent, it says that none of its commands went out."""

    detail: str


class Intent(Reasoned, sentence="{author} commanded it: {reason}"):
    commands: tuple[dict[str, float], ...]  # in order; each is one write or one method call
    before: dict[str, float]
    undo_at_s: float | None = None  # it is safe only if it is undone by then


class Sent(Body, sentence="sent {shown}. {detail}"):
    """One command went out. A command that was certainly not taken has no such fact."""

    shown: str
    answer: Literal["accepted", "unknown"]
    detail: str


class WriteOutcome(Body):
    detail: str
    found: dict[str, float | None] = {}  # read back
    positions: dict[str, float] = {}  # the actuators' own readings, which may be other nodes
    retry_rule_held: bool = False  # `retry_when` was true already, so it must first turn false


class Confirmed(WriteOutcome, sentence="confirmed. {detail}"): ...


class NotConfirmed(WriteOutcome, sentence="not confirmed. {detail}"): ...


class Unknown(Body, sentence="outcome unknown. {detail}"):
    detail: str
    held: dict[str, float]  # what may yet land


class Settled(WriteOutcome, sentence="settled by {author}. {detail}"):
    landed: bool  # the whole move


class Effect(Body, sentence="{detail}"):
    effect: Literal["met", "not_met", "unknown"]
    detail: str
    snapshot: str  # the plant afterwards
    retry_rule_held: bool = False


class Cleared(PersonsStep, sentence="{author} freed the failed move: {reason}"): ...


class UndoDue(Body, sentence="{detail}"):
    detail: str


class UndoEnded(Reasoned, sentence="no longer to be undone. {reason}"): ...


class StepOffered(Body, sentence="{detail}"):
    step: int  # from 0
    keeps_signature: bool = False  # a plan's covers all of its steps
    detail: str


class ProcedureStopped(Reasoned, sentence="{reason}"): ...


# What was not done


class LookAgain(Record):
    """When a non-action comes back. With none of the optional parts, it does not come back by itself."""

    words: str
    passes: str | None = None  # a tier that it must pass
    rule: str | None = None
    hazard: str | None = None  # that must become active anew
    at_s: float | None = None
    until_s: float = 0.0  # the end of watching


class Receipt(Body, sentence="not done ({how}). Look again: {look_again.words}"):
    considered: str
    how: TurnedDown
    reason_kind: ReasonKind
    why_not: str
    prevented_harm: Harm | None = None
    prediction: Consequence | None = None
    look_again: LookAgain
    grounds: str | None = None  # a digest of the move and why it was turned down, which repeats share


class Repeated(Body, sentence="a repeat of proposal {first}, turned down on the same grounds."):
    first: int


class Returned(Reasoned, sentence="{reason}"):
    returned_as: int  # its own number, if it was still live


class GroundsChanged(Reasoned, sentence="it may be advised again: {reason}"): ...


class Reconsidered(Body, sentence="{detail}"):
    outcomes: tuple[Outcome, ...]  # of its alternatives, in order
    offered: int | None = None  # which of them
    offered_as: int | None = None
    snapshot: str
    detail: str


class MissedOpportunity(Body, sentence="missed opportunity. {detail}"):
    limit: str
    predicted: float  # the worst that the move would have allowed
    reached: float
    hazard: str | None = None  # if the move was a response to one
    cause: str
    detail: str
    synthetic: Literal[True] = True  # both figures are estimates


# What other parts record


class AccountChanged(Body, sentence="Account {account}: {change}."):
    account: str
    change: str
    role: Role | None = None


class NoticeSent(Body, sentence="a notice went out."):
    supervisor: str | None


class NoticeFailed(Body, sentence="a notice FAILED: {why}"):
    supervisor: str | None
    why: str


class DrillEvent(Body, sentence="Drill: {what}"):
    what: str
    detail: dict[str, Any] = {}


Ancillary = AccountChanged | NoticeSent | NoticeFailed | DrillEvent


@dataclass(frozen=True, slots=True)
class Fact:
    number: int
    author: str
    role: Role | None  # None for the station, or a command run on its data
    wall_time: str  # ISO 8601, UTC
    plant_s: float
    proposal: int | None
    synthetic: bool
    summary: str
    body: Body

    def view(self, *, with_data: bool = True) -> FactView:
        return FactView(
            fact=self.number,
            kind=self.body.kind,
            author=self.author,
            wall_time=self.wall_time,
            plant_s=self.plant_s,
            proposal=self.proposal,
            synthetic=self.synthetic,
            summary=self.summary,
            data=self.body.model_dump(mode="json") if with_data else {},
        )
