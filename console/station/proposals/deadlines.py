"""What happens to live proposals, signatures and flags as time passes."""

from collections.abc import Callable, Sequence
from functools import partial

from console.journal.proposal_state import ProposalState
from console.journal.state import JournalState
from console.records import facts
from console.records.verdicts import Verdict
from console.records.views import Notice
from console.station.core.ledger import Transaction
from console.station.core.plant import Plant
from console.station.proposals import receipts
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.transitions import Transitions
from profiles.durations import spoken


class Deadlines:
    def __init__(
        self,
        plant: Plant,
        state: JournalState,
        verdicts: LiveVerdicts,
        transitions: Transitions,
        supervisors: Callable[[], Sequence[str]],
        notify: Callable[[Notice], None] | None,
    ) -> None:
        self._plant, self._state, self._verdicts, self._transitions = plant, state, verdicts, transitions
        self._supervisors, self._notify = supervisors, notify

    def check(self, transaction: Transaction) -> None:
        for proposal in self._state.live():
            if not self._close(transaction, proposal):
                if reason := self._transitions.lapse_reason(proposal):
                    transaction.add(facts.ApprovalLapsed(reason=reason), proposal)
                elif proposal.state == "escalated" and not proposal.supervisor_saw:
                    self._pass_on(transaction, proposal)
        for tag, (_, flag) in self._state.flags.items():
            if flag.until_s is not None and transaction.now_s >= flag.until_s:
                transaction.add(facts.Unflagged(tag=tag, reason="Its time is up."))
                transaction.afterwards.append(self._plant.apply_flags)

    def next_supervisor(self, asked: Sequence[str | None] = ()) -> str | None:
        enabled = sorted(self._supervisors())
        listed = [name for name in self._plant.profile.escalation.supervisors if name in enabled]
        return next((name for name in listed or enabled if name not in asked), None)

    def _close(self, transaction: Transaction, proposal: ProposalState) -> bool:
        lifetime = spoken(proposal.proposed.lifetime_s)
        is_wait = proposal.proposed.decision == "wait"
        if is_wait and self._plant.truth(until := self._verdicts.submission(proposal).until):
            transaction.add(facts.Ended(reason=f"the wait is over: {until} came true."), proposal)
        elif transaction.now_s < proposal.expires_s:
            return False
        elif is_wait:
            transaction.add(
                facts.Ended(reason=f"the wait is over: {lifetime} passed, without its condition."), proposal
            )
        else:
            unanswered = proposal.state == "escalated" or proposal.proposed.decision == "ask_human"
            reason = f"It was not {'answered' if unanswered else 'executed'} in {lifetime}."
            expire(transaction, proposal, self._verdicts.verdict(proposal), reason)
        return True

    def _pass_on(self, transaction: Transaction, proposal: ProposalState) -> None:
        profile = self._plant.profile
        if None in proposal.asked or transaction.now_s - proposal.asked_s < profile.escalation.unseen_after:
            return
        supervisor = self.next_supervisor(proposal.asked)
        onward = f"It goes to {supervisor}." if supervisor else "There is no other supervisor to ask."
        detail = f"no supervisor has seen it for {spoken(profile.escalation.unseen_after)}. {onward}"
        transaction.add(facts.PassedOn(asked=supervisor, detail=detail), proposal)
        if self._notify:
            notice = Notice(
                proposal=proposal.number,
                supervisor=supervisor,
                title=f"{profile.name}: proposal {proposal.number} needs a supervisor",
                body=f"{proposal.proposed.title} – {detail}"
                + (" The plant is simulated." if proposal.synthetic else ""),
            )
            transaction.afterwards.append(partial(self._notify, notice))


def expire(transaction: Transaction, proposal: ProposalState, verdict: Verdict, reason: str) -> None:
    transaction.add(facts.Expired(reason=reason), proposal)
    receipts.for_expiry(transaction, proposal, verdict, reason)
