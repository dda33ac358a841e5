"""The verdicts on show, and how a fresh one takes the place of the last."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from console.gate.moves import reading_of
from console.journal.cases import Case
from console.journal.state import State
from console.judging import ENGINE
from console.judging.judge import Submission
from console.records import facts
from console.records.snapshot import Snapshot, Standing
from console.records.verdicts import Blocked, Verdict
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant, positions_in
from console.station.core.scheduler import Lane, Scheduler
from console.station.core.wording import verdict_in_words
from profiles.schema.profile import Profile

UNBLOCK_AFTER_S = 2.0


@dataclass(frozen=True, slots=True)
class Ruling:
    """A verdict with all that it was worked out from, so that one overtaken by events can be told."""

    verdict: Verdict
    submission: Submission
    standing: Standing
    profile: Profile
    snapshot: Snapshot
    order: int
    situation: Hashable

    @property
    def is_blocked(self) -> bool:
        return isinstance(self.verdict, Blocked)

    def as_fields(self, transaction: Transaction) -> dict[str, Any]:
        """For a fact that replay can reproduce."""
        moves = self.submission.moves
        moved = moves[self.standing.step].values if moves else ()
        return {
            "verdict": self.verdict,
            "standing": self.standing,
            "profile": self.profile.digest,
            "snapshot": transaction.store(self.snapshot.model_dump_json()),
            "seed": self.profile.consequence.seed,
            "engine": ENGINE,
            "stood": positions_in(self.profile, {n: reading_of(self.snapshot, n).trusted for n in moved}),
            "detail": verdict_in_words(self.verdict),
        }


@dataclass(slots=True)
class Entry:
    shown: Ruling
    latest: Ruling  # not the one shown while a blocked proposal has yet to pass for long enough
    passing_since_s: float | None = None


class Docket:
    def __init__(self, plant: Plant, state: State, work: Scheduler) -> None:
        self._plant, self._state, self._work = plant, state, work
        self.entries: dict[int, Entry] = {}
        self._submissions: dict[int, tuple[Profile, Submission]] = {}

    def submission(self, case: Case) -> Submission:
        """Its record, as the present profile reads it."""
        profile, submission = self._submissions.get(case.number, (None, None))
        if submission is None or profile is not self._plant.profile:
            submission = self._plant.judge.read(case.proposed.record, case.proposed.id)
            self._submissions[case.number] = self._plant.profile, submission
        return submission

    def procedures_under_way(self, apart_from: Case | None = None) -> tuple[str, ...]:
        begun = (c for c in self._state.unfinished.values() if c.proposed.procedure and c is not apart_from)
        return tuple(str(case.proposed.procedure) for case in begun if case.step or not case.is_live)

    def standing(self, case: Case) -> Standing:
        return Standing(
            role=case.proposed.proposer.role,
            approved=case.state == "approved",
            on_arrival=case.proposed.on_arrival,
            step=case.step if case.step < len(self.submission(case).moves) else 0,
            procedures_under_way=self.procedures_under_way(apart_from=case),
            waited_s=max(0.0, self._plant.now_s - case.at_s) if case.proposed.decision == "wait" else 0.0,
        )

    def situation(self, submission: Submission, step: int) -> Hashable:
        """Cheap, and changes whenever T1 to T3 might: then the proposal is judged again without delay."""
        plant, rules = self._plant, []
        if step < len(submission.moves):
            action = plant.profile.actions[submission.moves[step].action]
            writable = (plant.profile.actuators[name].writable_when for name in action.actuators)
            rules = [action.permitted_when, *action.requires, *writable]
        return (
            self._state.basis,
            plant.outline,
            tuple(plant.reading(name).problem for name in submission.cited),
            tuple(map(plant.truth, rules)),
        )

    async def rule(self, pleas: Sequence[tuple[Submission, Standing]], lane: Lane) -> list[Ruling]:
        """Judge on the plant as it is now. By the time that this returns, the state may have moved on."""
        moment = self._plant.moment({name for submission, _ in pleas for name in submission.cited})
        situations = [self.situation(submission, standing.step) for submission, standing in pleas]
        verdicts = await self._work.run(lane, partial(moment.hearing.verdicts, pleas))
        return [
            Ruling(verdict, *plea, moment.profile, moment.snapshot, moment.order, situation)
            for verdict, plea, situation in zip(verdicts, pleas, situations, strict=True)
        ]

    async def rule_on(self, cases: Sequence[Case], lane: Lane) -> list[Ruling]:
        return await self.rule([(self.submission(case), self.standing(case)) for case in cases], lane)

    def verdict(self, case: Case) -> tuple[Verdict, float]:
        """What to show, and the plant time of its readings. A closed proposal keeps its last recorded one."""
        if case.is_live and (entry := self.entries.get(case.number)):
            return entry.shown.verdict, entry.shown.snapshot.at_s
        if case.judged is None:
            raise LookupError(f"Proposal {case.number} has no verdict. Run `plantgate journal verify`.")
        return case.judged.verdict, case.judged_s

    def fits(self, case: Case, ruling: Ruling) -> bool:
        """Whether it is a verdict on this proposal as it stands, however old its readings."""
        return (
            ruling.profile is self._plant.profile
            and ruling.standing.approved == (case.state == "approved")
            and (ruling.standing.step == case.step or not ruling.submission.moves)
        )

    def is_outdated(self, case: Case) -> bool:
        entry = self.entries.get(case.number)
        return case.is_live and (entry is None or not self.fits(case, entry.latest))

    def enter(
        self, transaction: Transaction, case: Case, ruling: Ruling, *, at_execution: bool = False
    ) -> Ruling | None:
        """Record what changed, and give the ruling now on show. None if this one has been overtaken."""
        last = self.entries.get(case.number)
        is_older = last is not None and ruling.order < last.latest.order
        if not case.is_live or not self.fits(case, ruling) or (is_older and not at_execution):
            return None
        entry = self._next_entry(case, last, ruling)
        was_blocked = last is not None and last.shown.is_blocked and self.fits(case, last.shown)
        if at_execution or (entry.shown is ruling and _is_news(case, ruling)):
            transaction.add(facts.Judged(**ruling.as_fields(transaction), at_execution=at_execution), case)
        # The last verdict counts too: it may have come while nothing could be recorded.
        if case.state == "approved" and (ruling.is_blocked or was_blocked):
            transaction.add(facts.ApprovalLapsed(reason="The proposal was blocked in the meantime."), case)
        transaction.afterwards.append(partial(self.entries.__setitem__, case.number, entry))
        return entry.shown

    def show_unrecorded(self, case: Case, ruling: Ruling) -> None:
        """When the journal cannot be written, a block must still reach the screen."""
        if ruling.is_blocked and self.fits(case, ruling):
            self.entries[case.number] = Entry(ruling, ruling)

    def _next_entry(self, case: Case, last: Entry | None, ruling: Ruling) -> Entry:
        if ruling.is_blocked or last is None or not last.shown.is_blocked:
            return Entry(ruling, ruling)
        is_first = last.shown.profile is not ruling.profile or last.shown.standing.step != case.step
        since_s = ruling.snapshot.at_s if last.passing_since_s is None else last.passing_since_s
        if is_first or ruling.snapshot.at_s - since_s >= UNBLOCK_AFTER_S:
            return Entry(ruling, ruling)
        return Entry(last.shown, ruling, since_s)

    def forget(self) -> None:
        state = self._state
        self.entries = {n: entry for n, entry in self.entries.items() if n in state.unfinished}
        self._submissions = {n: read for n, read in self._submissions.items() if n in state.cases}


def _is_news(case: Case, ruling: Ruling) -> bool:
    last, verdict = case.judged, ruling.verdict
    return last is None or (
        (last.verdict.outcome, last.verdict.grounds, last.profile, last.standing.step)
        != (verdict.outcome, verdict.grounds, ruling.profile.digest, ruling.standing.step)
    )
