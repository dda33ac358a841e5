"""Whether a move that was made did what its action expects, and when a failed one may be tried again."""

from typing import Literal

from console.gate.moves import readings_in_words
from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.records import facts
from console.station.core.conclusions import action_of, retry_rule, stop_procedure
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from console.station.core.wording import move_in_words, values_in_words
from console.station.proposals.live_verdicts import LiveVerdicts
from profiles.durations import spoken
from profiles.schema.authority import Expectation

HOLD_S = 3.0

Result = Literal["met", "not_met", "unknown"]


class Effects:
    def __init__(self, plant: Plant, state: JournalState, verdicts: LiveVerdicts) -> None:
        self._plant, self._state, self._verdicts = plant, state, verdicts
        self._began_s = self._plant.now_s
        self._true_since_s: dict[int, float] = {}
        self._seen_false: set[int] = set()  # failed moves whose `retry_when` has been false since

    def check(self, transaction: Transaction) -> None:
        for proposal in self._state.unfinished.values():
            if proposal.effect == "pending" and proposal.proposed.after_s and proposal.has_next_step:
                # A plan was judged by its own times, so it does not wait for a step to take effect.
                self._offer_next_step(transaction, proposal)
            elif proposal.effect == "pending":
                self._check_effect(transaction, proposal)
        self._seen_false &= self._state.failed.keys()
        for proposal in self._state.failed.values():
            holds = retry_rule(self._plant, proposal)
            if holds is False:
                self._seen_false.add(proposal.number)
            elif holds and (proposal.number in self._seen_false or not proposal.retry_rule_held):
                transaction.add(facts.Cleared(reason="Its action's retry_when came true."), proposal)

    def _check_effect(self, transaction: Transaction, proposal: ProposalState) -> None:
        action = action_of(self._plant, proposal)
        is_restore = bool(proposal.proposed.restore)  # `expect` describes the response it undoes
        expect = action.expect if action and not is_restore else None
        undone = self._moved_since(proposal)
        result = self._result(proposal, expect, transaction.now_s) if expect and not undone else "unknown"
        if result is None:
            return
        snapshot = self._plant.observed()
        if is_restore:
            detail = "effect unknown. A return to normal is not held to what its action expects."
        elif expect is None:
            detail = "effect unknown. Its action does not say what to expect."
        elif undone:
            now = values_in_words(self._plant.profile, undone)
            detail = f"effect unknown. Its actuator moved again before it could be checked: {now}."
        else:
            now = readings_in_words(self._plant.profile, snapshot, expect.that)
            detail = {
                "met": f"effective: {expect.that} holds ({now}).",
                "not_met": f"not effective: {expect.that} did not hold in {spoken(expect.within)} ({now}).",
                "unknown": f"effect unknown. {expect.that} could not be checked in time ({now}).",
            }[result]
        effect = facts.Effect(
            effect=result,
            detail=detail,
            snapshot=transaction.store(snapshot.model_dump_json()),
            retry_rule_held=retry_rule(self._plant, proposal) is True,
        )
        transaction.add(effect, proposal)
        transaction.afterwards.append(lambda: self._true_since_s.pop(proposal.number, None))
        if expect and result != "met":
            stop_procedure(
                transaction, proposal, "did not work" if result == "not_met" else "could not be checked"
            )
        elif proposal.has_next_step:
            self._offer_next_step(transaction, proposal)

    def _moved_since(self, proposal: ProposalState) -> dict[str, float]:
        """What the plant does once the move no longer stands is neither its success nor its failure."""
        return self._plant.moved_from(proposal.move.values if proposal.move else {})

    def _result(self, proposal: ProposalState, expect: Expectation, now_s: float) -> Result | None:
        deadline_s = proposal.made_s + expect.within
        holds = self._plant.truth(expect.that)
        if deadline_s < self._began_s:
            # Its time ran out while the station was down. That must not free a move that has failed.
            if holds is None and now_s - self._began_s < expect.within:
                return None
            return "not_met" if holds is False else "unknown"
        if holds:
            since_s = self._true_since_s.setdefault(proposal.number, now_s)
            return "met" if now_s - since_s >= min(HOLD_S, expect.within) else None
        self._true_since_s.pop(proposal.number, None)
        if now_s < deadline_s:
            return None
        return "unknown" if holds is None else "not_met"

    def _offer_next_step(self, transaction: Transaction, proposal: ProposalState) -> None:
        moves = proposal.proposed.moves
        if self._verdicts.submission(proposal).moves != moves:
            if proposal.proposed.after_s:
                unchecked = "effect unknown. The profile has changed."
                snapshot = transaction.store(self._plant.observed().model_dump_json())
                transaction.add(facts.Effect(effect="unknown", detail=unchecked, snapshot=snapshot), proposal)
            stop_procedure(transaction, proposal, "was the last before the profile changed its steps")
            return
        words = move_in_words(self._plant.profile, moves[proposal.step + 1], self._plant.observed())
        detail = f"step {proposal.step + 2} of {len(moves)} is next: {words}."
        # Only a live proposal's signature lapses, and this one was not live while its step was in flight.
        since = (fact.number for fact in (self._state.started, self._state.profile) if fact)
        is_signed = proposal.approval is not None and proposal.approval.signed.number > max(since, default=0)
        keeps = is_signed and bool(proposal.proposed.after_s)
        transaction.add(
            facts.StepOffered(step=proposal.step + 1, detail=detail, keeps_signature=keeps), proposal
        )
