"""One proposal, as the fold of its facts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from console.records import facts, views
from console.records.codes import Code
from console.records.facts import Fact
from console.records.snapshot import Move
from console.records.verdicts import Consequence

LIVE = frozenset(get_args(views.LiveState))

_CLOSES: dict[type[facts.Body], views.State] = {
    facts.Refused: "refused",
    facts.Declined: "declined",
    facts.Withdrawn: "withdrawn",
    facts.Expired: "expired",
    facts.Superseded: "superseded",
    facts.DoneOutside: "done_outside",
    facts.Answered: "answered",
    facts.Ended: "ended",
}
# A proposal is over after one of these, unless it also has one of those below. A search of the journal relies
# on that to pass over it, so each of those comes with its test in SQL.
FINISHING: list[type[facts.Body]] = [
    facts.Effect,
    *(body for body in _CLOSES if body is not facts.DoneOutside),
]
LEAVING_WORK: tuple[tuple[type[facts.Body], str], ...] = (
    *((body, "true") for body in (facts.StepOffered, facts.NotConfirmed, facts.Settled)),
    (facts.Effect, "json_extract(data, '$.effect') = 'not_met'"),
    (facts.Intent, "json_extract(data, '$.undo_at_s') NOT NULL"),
    (facts.Receipt, "json_extract(data, '$.look_again.until_s') >= :now_s"),
)


class ApprovalState(NamedTuple):
    signed: Fact
    reason: str
    until_s: float
    profile: str


class Undo(NamedTuple):
    made_s: float
    by_s: float
    moves: dict[str, tuple[float, float]]  # each actuator's value before and after
    is_due: bool = False  # people have been called


class StoredPrediction(NamedTuple):
    made_s: float
    consequence: Consequence


@dataclass(slots=True)
class WriteState:
    """The latest intent, and what became of it."""

    intent: facts.Intent
    began_s: float
    at_s: float  # of the intent, and then of the latest answer
    undone: tuple[views.State, Undo | None]  # what its proposal goes back to if nothing is sent
    answers: list[facts.Sent] = field(default_factory=list)
    held: dict[str, float] = field(default_factory=dict)
    found: dict[str, float | None] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, float]:
        return {name: value for command in self.intent.commands for name, value in command.items()}

    @property
    def is_delivered(self) -> bool:
        return len(self.answers) == len(self.intent.commands)


@dataclass(slots=True, eq=False)
class ProposalState:
    number: int
    proposed: facts.Proposed
    at_s: float
    synthetic: bool
    expires_s: float
    touched_s: float  # of its latest fact
    state: views.State = "open"
    step: int = 0
    step_since_s: float = 0.0  # when the present step was offered
    stood: dict[str, float] = field(default_factory=dict)  # the actuator values that it is tied to
    judged: facts.Judged | None = None
    judged_s: float = 0.0
    verdicts: int = 0  # how many are on record
    grounds_recorded: frozenset[tuple[Code, str]] = frozenset()  # since its outcome last changed
    seen_by: dict[str, int] = field(default_factory=dict)  # with each person's latest such fact
    answer: facts.Answered | facts.Ended | facts.ProcedureStopped | None = None

    escalation: int = 0  # the fact that last put it before the supervisors
    asked: list[str | None] = field(default_factory=list)  # None stands for "no one is left"
    asked_s: float = 0.0
    supervisor_saw: bool = False
    approval: ApprovalState | None = None
    instruction: views.Instruction | None = None

    write: WriteState | None = None
    effect: views.Effect | None = None
    made_s: float = 0.0
    undo: Undo | None = None
    failed_s: float | None = None  # while it counts as a failed move
    retry_rule_held: bool = False
    reconsidered: facts.Reconsidered | None = None

    receipt: facts.Receipt | None = None
    receipt_fact: int = 0
    receipt_s: float = 0.0
    prediction: StoredPrediction | None = None
    turned_down_by: str = ""
    grounds_changed: bool = False  # since a person turned it down
    repeat_of: int | None = None
    repeats: int = 0
    returned_as: int | None = None
    missed: facts.MissedOpportunity | None = None

    @classmethod
    def opened_by(cls, fact: Fact, body: facts.Proposed) -> "ProposalState":
        at_s = fact.plant_s
        proposal = cls(fact.number, body, at_s, fact.synthetic, at_s, at_s, step_since_s=at_s)
        proposal.expires_s = proposal.due_s + body.lifetime_s
        return proposal

    @classmethod
    def folded(cls, own_facts: Iterable[Fact]) -> "ProposalState | None":
        proposal = None
        for fact in own_facts:
            if isinstance(fact.body, facts.Proposed):
                proposal = cls.opened_by(fact, fact.body)
            elif proposal:
                proposal.apply(fact)
        return proposal

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def move(self) -> Move | None:
        """The move that it stands for now: for a procedure, the present step's."""
        return self.proposed.moves[self.step] if self.proposed.moves else None

    @property
    def has_steps(self) -> bool:
        return bool(self.proposed.procedure or self.proposed.after_s)

    @property
    def due_s(self) -> float:
        """When the present step may be made."""
        return self.step_since_s + (self.proposed.after_s[self.step] if self.proposed.after_s else 0.0)

    @property
    def has_next_step(self) -> bool:
        return self.step + 1 < len(self.proposed.moves)

    @property
    def is_finished(self) -> bool:
        """Nothing more will happen to it by itself."""
        return not (self.is_live or self.state in ("sent", "unknown") or self.effect == "pending")

    @property
    def is_undo_due(self) -> bool:
        return self.undo is not None and self.undo.is_due

    @property
    def is_over(self) -> bool:
        """Nor is there anything left for a person to do."""
        return self.is_finished and self.failed_s is None and self.undo is None

    def apply(self, fact: Fact) -> None:
        self.touched_s = fact.plant_s
        if state := _CLOSES.get(type(fact.body)):
            self.state, self.approval = state, None
        for part in (self._deciding, self._writing, self._undoing, self._not_doing):
            part(fact)

    def _deciding(self, fact: Fact) -> None:
        match body := fact.body:
            case facts.Judged():
                is_same = self.judged is not None and self.judged.verdict.outcome == body.verdict.outcome
                self.grounds_recorded = body.verdict.grounds.union(self.grounds_recorded if is_same else ())
                self.judged, self.judged_s, self.verdicts = body, fact.plant_s, self.verdicts + 1
                self.stood = body.stood | self.stood
                self._predicted(fact, body.verdict.consequence)
            case facts.Seen():
                self.seen_by[fact.author] = fact.number
                self.supervisor_saw |= fact.role == "supervisor"
            case facts.Escalated():
                self._escalated(fact, [body.asked] if body.asked else [])
                self.supervisor_saw, self.instruction = False, None
            case facts.Instructed():
                self.state = "open"
                self.instruction = views.Instruction(
                    by=fact.author, text=body.reason, fact=fact.number, counter_proposal=body.counter_proposal
                )
            case facts.ApprovalLapsed():
                self._escalated(fact, [self.approval.signed.author] if self.approval else [])
                self.supervisor_saw, self.approval = False, None
            case facts.PassedOn():
                self.asked.append(body.asked)
                self.asked_s = fact.plant_s
            case facts.Approved():
                self.state = "approved"
                self.approval = ApprovalState(
                    fact, body.reason, fact.plant_s + body.valid_for_s, body.profile
                )
            case facts.Answered() | facts.Ended() | facts.ProcedureStopped():
                self.answer = body
            case facts.StepOffered():
                self.step, self.step_since_s, self.effect, self.write = body.step, fact.plant_s, None, None
                self.stood, self.expires_s, self.prediction = {}, self.due_s + self.proposed.lifetime_s, None
                self.state, self.approval = (
                    ("approved", self.approval) if body.keeps_signature else ("open", None)
                )

    def _escalated(self, fact: Fact, asked: list[str | None]) -> None:
        self.state, self.escalation, self.asked, self.asked_s = "escalated", fact.number, asked, fact.plant_s

    def _writing(self, fact: Fact) -> None:
        if isinstance(fact.body, facts.WriteOutcome) and self.write:
            self.write.found = fact.body.found
        match body := fact.body:
            case facts.Intent():
                self.state, self.write = (
                    "sent",
                    WriteState(body, fact.plant_s, fact.plant_s, (self.state, self.undo)),
                )
            case facts.ExecutionStopped() if self.state == "sent" and self.write:
                (self.state, self.undo), self.write = self.write.undone, None
            case facts.Sent() if self.write:
                self.write.answers.append(body)
                self.write.at_s = fact.plant_s
            case facts.Unknown() if self.write:
                self.state, self.write.held = "unknown", body.held
            case facts.Confirmed() | facts.Settled(landed=True):
                self.state, self.effect, self.made_s = "confirmed", "pending", fact.plant_s
            case facts.NotConfirmed() | facts.Settled():
                self.state = "not_confirmed"
                self.failed_s, self.retry_rule_held = fact.plant_s, body.retry_rule_held
            case facts.DoneOutside():
                self.effect, self.made_s = "pending", fact.plant_s
            case facts.Effect():
                self.effect = body.effect
                if body.effect == "not_met":
                    self.failed_s, self.retry_rule_held = fact.plant_s, body.retry_rule_held
            case facts.Cleared():
                self.failed_s = None

    def _undoing(self, fact: Fact) -> None:
        match body := fact.body:
            case facts.Intent() if self.write:
                # An earlier step's deadline held in case this one was never made.
                moves = {name: (before, self.write.values[name]) for name, before in body.before.items()}
                self.undo = None if body.undo_at_s is None else Undo(fact.plant_s, body.undo_at_s, moves)
            case facts.UndoDue() if self.undo:
                self.undo = self.undo._replace(is_due=True)
            case facts.UndoEnded():
                self.undo = None

    def _not_doing(self, fact: Fact) -> None:
        match body := fact.body:
            case facts.Receipt():
                self.receipt, self.receipt_fact, self.receipt_s = body, fact.number, fact.plant_s
                self.returned_as = None
                self._predicted(fact, body.prediction)
            case facts.Declined() | facts.Refused():
                self.turned_down_by = fact.author
            case facts.GroundsChanged():
                self.grounds_changed = True
            case facts.Repeated():
                self.repeat_of = body.first
            case facts.Returned():
                self.returned_as = body.returned_as
            case facts.Ended() if self.receipt and self.receipt.how == "wait":
                self.returned_as = self.number
            case facts.Reconsidered():
                self.reconsidered = body
            case facts.MissedOpportunity():
                self.missed = body

    def _predicted(self, fact: Fact, consequence: Consequence | None) -> None:
        """The first prediction is kept, since the cost of delay is measured from it."""
        if self.prediction is None and consequence is not None:
            self.prediction = StoredPrediction(fact.plant_s, consequence)

    def receipt_view(self) -> views.ReceiptView | None:
        if self.receipt is None:
            return None
        return views.ReceiptView(
            proposal=self.number,
            fact=self.receipt_fact,
            plant_s=self.receipt_s,
            considered=self.receipt.considered,
            how=self.receipt.how,
            kind=self.receipt.reason_kind,
            why_not=self.receipt.why_not,
            prevented_harm=self.receipt.prevented_harm,
            look_again=self.receipt.look_again.words,
            hazard=self.proposed.hazard,
            returned_as=self.returned_as,
            repeats=self.repeats,
            missed_opportunity=self.missed.detail if self.missed else None,
        )
