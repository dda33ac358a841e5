"""What the station shows. Each is folded from facts and fresh readings; none is stored."""

from typing import Any, Literal

from console.records.base import Record, Role
from console.records.codes import Code, Tier
from console.records.events import EventView
from console.records.forecasts import Gauge
from console.records.verdicts import Consequence, Exploration, Finding, Harm, absent_unless_set
from profiles.schema.fields import Setting

LiveState = Literal["open", "escalated", "approved"]
ClosedState = Literal["refused", "declined", "withdrawn", "expired", "superseded", "done_outside"]
SentState = Literal["sent", "confirmed", "not_confirmed", "unknown"]
# How decisions other than moves end.
FinishedState = Literal["answered", "ended"]
State = Literal[LiveState, ClosedState, SentState, FinishedState]
Effect = Literal["pending", "met", "not_met", "unknown"]
Outcome = Literal["eligible", "needs_approval", "blocked"]
TurnedDown = Literal["blocked", "declined", "refused", "expired", "wait"]
ReasonKind = Literal["risk", "cost", "principle"]
Verb = Literal[
    "escalate", "approve", "refuse", "decline", "withdraw", "execute", "answer", "settle", "clear", "instruct"
]


class Actor(Record):
    """Who is calling, from a login or a token."""

    name: str
    role: Role
    synthetic: bool = False  # a scripted actor


class FactView(Record):
    fact: int
    kind: str
    author: str
    wall_time: str  # ISO 8601, UTC
    plant_s: float
    proposal: int | None = None
    synthetic: bool = False
    summary: str  # one sentence for people
    data: dict[str, Any] = {}


class InstrumentView(Record):
    name: str
    description: str = ""
    kind: Literal["instrument", "actuator"] = "instrument"
    value: Setting | None
    shown: str = ""  # the value with its unit
    unit: str
    age_s: float | None
    problem: Code | None
    message: str = ""
    problem_for_s: float | None = None
    range: tuple[float, float] | None = None
    normal: tuple[float, float] | None = None
    blocks: tuple[str, ...] = ()  # the actions that need it
    flagged_by: str | None = None
    doubt: str | None = (
        absent_unless_set()
    )  # about a jump, until a person checks it or the readings settle it
    synthetic: bool = False


class TagHistory(Record):
    """Readings, for trends. A gap or an untrusted sample is None."""

    name: str
    times_s: list[float]  # plant clock
    wall_times_s: list[float] = []  # the same by the time of day, in seconds since 1970
    values: list[float | None]
    moves: list[tuple[float, str]] = []  # when, and what


class HazardView(Record):
    name: str
    description: str = ""
    active: bool | None  # None is unknown, which is not ruled out
    causes: dict[str, bool | None] = {}
    fallback: str = ""
    nothing_eligible: bool = False
    in_s: float | None = absent_unless_set()  # for one that is foreseen: when it, or a breach, comes


class OffNormalView(Record):
    """An actuator that a response has moved, and that is not yet back."""

    name: str
    now: str
    normal: str
    hazard: str
    for_s: float


class TemporaryTarget(Record):
    name: str
    value: float
    usual: float  # the profile's
    unit: str
    by: str
    reason: str
    fact: int
    ends_in_s: float


class TargetView(Record):
    """A target as it stands today, and the values to which a person may set it."""

    name: str
    description: str
    unit: str
    value: float
    tolerance: float
    min: float | None
    max: float | None
    temporary: TemporaryTarget | None = None


class Instruction(Record):
    """A supervisor's reply to an escalation."""

    by: str
    text: str
    fact: int
    counter_proposal: int | None = None


class AlternativeView(Record):
    action: str
    set: dict[str, Setting]
    why_not: str
    outcome: Outcome | None = None  # once judged again, after the chosen move failed
    offered_as: int | None = None


class SignatureView(Record):
    name: str
    reason: str
    fact: int
    expires_in_s: float


class ProposalView(Record):
    """The current verdict's keys, then the proposal's own."""

    proposal: str
    outcome: Outcome
    first_failed_tier: Tier | None
    failed: tuple[Finding, ...] = ()
    not_evaluated: tuple[Tier, ...] = ()
    warnings: tuple[str, ...] = ()
    score: float | None = absent_unless_set()
    rank: int | None = absent_unless_set()
    consequence: Consequence | None = absent_unless_set()
    undo_by_s: float | None = absent_unless_set()
    track_record: str | None = absent_unless_set()  # how the model's latest forecasts have fared
    verdict_age_s: float = 0.0

    fact: int
    state: State
    effect: Effect | None = None
    repeat_of: int | None = None
    seen_by: tuple[str, ...] = ()

    author: Actor
    decision: str  # its kind, or "invalid"
    title: str  # one short line: "open_bypass: HV105 0 → 60 %"
    record: dict[str, Any]  # as sent
    age_s: float = 0.0
    expires_in_s: float | None = None
    verbs: tuple[Verb, ...] = ()  # what the caller may do with it now
    verbs_then: tuple[Verb, ...] | None = absent_unless_set()  # in playback, where `verbs` is empty
    # Why each other step is closed to the caller. People get it, when they ask for this proposal alone.
    obstacles: dict[Verb, str] | None = absent_unless_set()
    signature: SignatureView | None = None
    instruction: Instruction | None = absent_unless_set()  # until it is escalated again
    asked: str | None = None  # the supervisor whose turn it is to see an escalation
    last_safe_moment_s: float | None = None  # the countdown of an escalated or approved move
    undo_in_s: float | None = None  # the time left to undo a move that was made; below zero once it is late
    undo_due: bool = False  # it is time to
    alternatives: tuple[AlternativeView, ...] = ()
    returns: int | None = None  # the closed or failed proposal that this one follows from
    repeats: int = 0
    step: tuple[int, int] | None = None  # of a plan or a procedure: which, from 1, of how many
    steps: tuple[str, ...] = ()  # each of them, in words
    due_in_s: float | None = None  # how long a plan's step must still wait
    answer: str | None = None
    readings: tuple[InstrumentView, ...] = ()  # what an `observe` read
    timeline: tuple[FactView, ...] = ()  # its facts, without their data
    synthetic: bool = False

    @property
    def live(self) -> bool:
        return self.state in ("open", "escalated", "approved")

    @property
    def finished(self) -> bool:
        """Whether there is nothing more to wait for: it is closed, or its effect is known."""
        return not self.live and self.state != "sent" and self.effect != "pending"


class ReceiptView(Record):
    """Something that was not done."""

    proposal: int
    fact: int
    plant_s: float
    considered: str
    how: TurnedDown
    kind: ReasonKind
    why_not: str
    prevented_harm: Harm | None
    look_again: str
    hazard: str | None = absent_unless_set()  # if it was a response to one
    returned_as: int | None = None
    repeats: int = 0
    missed_opportunity: str | None = None


class Presence(Record):
    name: str
    role: Role
    synthetic: bool = False


class PlaybackView(Record):
    """It marks an overview of the past."""

    recorded_since: str  # the earliest time that can be shown
    has_readings: bool  # the journal outlasts them, and the station may have been stopped


class Overview(Record):
    """All that a console's first screen needs, in one call."""

    plant: str
    profile_version: str
    you: Actor
    now_s: float
    wall_time: str = ""  # ISO 8601, UTC
    playback: PlaybackView | None = absent_unless_set()
    speed: float = 1.0
    head: int  # the latest fact
    synthetic: bool
    drill: str | None = None
    allow_writes: bool
    trouble: str | None = None  # the station's own, such as a full disk
    notices: tuple[str, ...] = ()  # about the connection and the record of readings
    link_problem: Code | None = None  # of the whole plant: one line for all that it takes out
    link_message: str = ""
    tags: int = 0
    distrusted_count: int = 0
    distrusted: tuple[InstrumentView, ...] = ()  # the first 50, without those lost with the link
    hazards: tuple[HazardView, ...] = ()  # those not ruled out
    foreseen: tuple[HazardView, ...] = ()  # not active, but a cause is supported and no action brings them on
    off_normal: tuple[OffNormalView, ...] = ()
    events: tuple[EventView, ...] = ()  # those active or not yet acknowledged, in the order that they began
    targets: tuple[TemporaryTarget, ...] = ()
    gauges: tuple[Gauge, ...] = ()
    model_problem: str | None = None
    proposals: tuple[ProposalView, ...] = ()  # live, in flight and lately closed; no repeats, no timelines
    present: tuple[Presence, ...] = ()


class ActuatorBounds(Record):
    name: str
    unit: str = ""
    now: Setting | None
    min: float | None = None  # range, step and travel together
    max: float | None = None
    choices: tuple[Setting, ...] = ()
    typical: Setting | None = None
    normal: Setting | None = absent_unless_set()  # before a response moved it, or else in the calm plant


class Capability(Record):
    name: str
    description: str = ""
    kind: Literal["action", "procedure"] = "action"
    needs_approval: bool = False
    evidence: tuple[str, ...] = ()
    actuators: tuple[ActuatorBounds, ...] = ()
    responds_to: dict[str, tuple[str, ...]] = {}  # hazard: causes
    serves: tuple[str, ...] = ()  # targets
    restores: tuple[str, ...] = ()  # hazards whose response it could undo
    safe_state: dict[str, Setting] | None = absent_unless_set()
    only_safe_state: bool = False  # every other value is blocked for now


class UnavailableAction(Capability):
    code: Code
    message: str


class Capabilities(Record):
    actions: tuple[Capability, ...]
    unavailable: tuple[UnavailableAction, ...]


class DryRunView(Record):
    fact: int
    verdict: dict[str, Any]
    exploration: Exploration | None = None


class FactDetail(Record):
    """A fact with what it rests on."""

    fact: FactView
    readings: tuple[InstrumentView, ...] = ()  # behind it, or behind its proposal's verdict at that time
    verdict: dict[str, Any] | None = None  # its proposal's, at that time
    readings_before_s: float = 0.0  # how long before the fact the readings were taken
    verdict_before_s: float = 0.0  # the same for the verdict, which is journalled only when it changes
    related: tuple[FactView, ...] = ()  # its proposal's facts, signatures among them


class Budget(Record):
    """What an advisor has left in the present window."""

    decisions: int
    dry_runs: int
    live: int
    window_s: float


class Notice(Record):
    """An escalation that nobody has seen in time, on its way to a supervisor."""

    proposal: int
    supervisor: str | None  # None if there is no one left to ask
    title: str
    body: str
