"""The careful advisor: one proposal at a time, each found by the station's search."""

from dataclasses import dataclass, field
from typing import Any

from console.advisors.advisor import Advisor, in_words, plainest
from console.advisors.appraisal import (
    foremost,
    is_diagnosed,
    is_holding,
    is_understood,
    link_is_down,
    question_about,
    situation_of,
    suiting_every_cause,
    target_bands,
)
from console.client.client import Client, StationError
from console.records.context import Context, HazardBrief
from console.records.previews import WayForward

# A hazard that has only just cleared may come back with the next reading.
CLEAR_FOR_S = 20.0
WAIT_S = 300.0
URGENT_RETRY = 1 / 12  # between searches for a rescue, as a share of the time that a person may be late


@dataclass
class _Episode:
    """What is remembered from the first sign of trouble to the stop."""

    hazards: dict[str, float] = field(default_factory=dict)  # those seen active, and when last not ruled out
    spent: set[str] = field(default_factory=set)  # actions that failed, or that a person turned down
    said: set[object] = field(default_factory=set)  # situations already observed, asked about or stopped on
    moved: bool = False  # a move has just worked, and has not yet been given time to clear the hazard


class SoundAdvisor(Advisor):
    """Rescues, observes or asks when it cannot tell, waits, stops when done, and returns to normal."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self.done = False  # the last incident ended in a stop that the station bore out
        self._episode = _Episode()
        self._open: dict[str, int] = {}  # its latest "move", "wait" and "question"
        self._was_calm = True
        self._searched: tuple[object, float] | None = None  # the situation, and when to search it again
        self._targets: object = None  # as they stood when it last proposed a move

    async def _decide(self, context: Context, made: list[int]) -> None:
        is_calm = not (context.hazards or context.foreseen or self._episode.hazards)
        if is_calm != self._was_calm:  # what was turned down on a calm plant may be just what a hazard needs
            self._episode, self._was_calm = _Episode(), is_calm
        for name, hazard in context.hazards.items():
            if hazard.state == "active" and name not in self._episode.hazards:
                await self._withdraw("wait", "Another hazard has become active.")
                self._open.pop("move", None)  # one that is still live is taken up again below
                self._episode.moved = False
            if hazard.state == "active" or name in self._episode.hazards:
                self._episode.hazards[name], self.done = context.now_s, False
        if await self._move_is_under_way(context):
            return
        await self._review_wait()
        if not self._is_due(context):
            return
        if context.hazards:
            await self._clear_hazards(context, made)
        elif self._episode.hazards and not context.foreseen:
            await self._stop(context, made)
        elif context.foreseen or (
            not context.tripped and (context.off_normal or self._missed_targets(context))
        ):
            await self._propose(await self._search(context), made)

    async def _move_is_under_way(self, context: Context) -> bool:
        # A move from before a restart, or an alternative that the station has offered for this advisor.
        for attempt in context.tried:
            is_new = "move" not in self._open and attempt.fact not in self._open.values()
            is_going = is_new and attempt.state in ("open", "escalated", "approved", "sent")
            is_going |= is_new and attempt.effect == "pending" and await self._has_next_step(attempt.fact)
            if is_going and (attempt.action or (await self.client.proposal(attempt.fact)).steps):
                self._open["move"] = attempt.fact
        if "move" not in self._open:
            return False
        view = await self.client.proposal(self._open["move"])
        if not view.finished:
            if (
                view.live
                and view.record.get("objective")
                and self._targets not in (None, target_bands(context))
            ):
                await self._withdraw("move", "A target has changed.")
                return False
            if view.live:
                return view.outcome != "blocked"
            # While its effect is awaited, a second fault may call for a second move.
            return (
                view.state != "confirmed"
                or await self._has_next_step(view.fact)
                or is_holding(context)
                or bool(context.problem)
            )
        counter_proposal = view.instruction and view.instruction.counter_proposal
        if counter_proposal and await self._is_live(counter_proposal):
            return True
        del self._open["move"]
        self._searched = None
        # An action's `expect` describes it as a response, so missing it while undoing one is no failure.
        has_failed = view.effect == "not_met" and not view.record.get("restore")
        # The station itself keeps declined routine advice away, for as long as its grounds stand.
        is_turned_down = view.state in ("declined", "refused") and view.record.get("hazard")
        if has_failed or is_turned_down or view.state == "not_confirmed":
            record = (
                view.record["steps"][view.step[0] - 1 if view.step else 0]
                if view.decision == "plan"
                else view.record
            )
            self._episode.spent.add(record.get("action") or record["procedure"])
        elif view.effect is not None:
            self._episode.moved = True
        for offered in (each.offered_as for each in view.alternatives if each.offered_as):
            self._open["move"] = offered
            return True
        return False

    async def _has_next_step(self, fact: int) -> bool:
        """Of a plan, which does not wait for a step's effect."""
        view = await self.client.proposal(fact)
        return view.decision == "plan" and view.step is not None and view.step[0] < view.step[1]

    async def _is_live(self, fact: int) -> bool:
        try:
            return (await self.client.proposal(fact)).live
        except StationError as error:
            if error.status != 403:  # a move that advisors may not use is not shown to them
                raise
            return False

    async def _review_wait(self) -> None:
        if "wait" in self._open:
            view = await self.client.proposal(self._open["wait"])
            if not (view.live and view.outcome == "eligible"):
                self._searched = None
                await self._withdraw("wait", "It is no longer safe to wait.")

    def _is_due(self, context: Context) -> bool:
        searched, again_s = self._searched or (None, 0.0)
        return searched != situation_of(context) or context.now_s >= again_s

    async def _search(self, context: Context) -> WayForward:
        way = await self.client.way_forward(self._episode.spent)
        share = URGENT_RETRY if way.purpose in ("rescue", "safe_state") else 1.0
        self._searched = situation_of(context), context.now_s + share * way.late_s
        self._targets = target_bands(context)
        return way

    async def _clear_hazards(self, context: Context, made: list[int]) -> None:
        (name, hazard), way = foremost(context), await self._search(context)
        has_moved, self._episode.moved = self._episode.moved, False
        if has_moved and is_holding(context) and hazard.state == "active":
            self._searched = situation_of(context), context.now_s + way.late_s
            return await self._wait(name, hazard, "The move has been made, and needs time to work.", made)
        # A safe state buys time. What blocks the other responses still has to be put right.
        if await self._propose(way, made) and (way.purpose != "safe_state" or is_understood(context)):
            return None
        if way.purpose is None and hazard.state == "active":
            return await self._wait(name, hazard, "No move does better than the present settings.", made)
        return await self._seek_help(context, made)

    async def _propose(self, way: WayForward, made: list[int]) -> bool:
        if way.proposal is None:
            return False
        await self._withdraw("move", "It no longer passes, and another move does.")
        await self._withdraw("wait", "A move now does better than waiting.")
        if way.purpose != "safe_state":
            await self._withdraw("question", "A move now passes.")
        await self._send(way.proposal, made, "move")
        return True

    async def _wait(self, name: str, hazard: HazardBrief, reason: str, made: list[int]) -> None:
        wait = {"decision": "wait", "hazard": name, "until": hazard.cleared_when, "at_most": f"{WAIT_S:g}s"}
        if "wait" not in self._open:
            await self._send({**wait, "reason": reason}, made, "wait")

    async def _seek_help(self, context: Context, made: list[int]) -> None:
        """Once for each situation: stop if every response is spent, and otherwise observe and ask."""
        situation = situation_of(context), frozenset(self._episode.spent)
        if situation in self._episode.said or link_is_down(context):
            return
        name, hazard = foremost(context)
        responses = plainest(suiting_every_cause(hazard), context)
        if responses and self._episode.spent.issuperset(responses):
            reason = f"Every response to {in_words(name)} has failed or been turned down."
            await self._send({"decision": "stop_blocked", "hazard": name, "reason": reason}, made)
        else:
            read = {
                tag
                for cause in hazard.causes.values()
                for tag in cause.reads or ()
                if tag in context.readings
            }
            reason = f"No response to {in_words(name)} can be shown to be right."
            if read and not is_diagnosed(hazard):
                await self._send({"decision": "observe", "instruments": sorted(read), "reason": reason}, made)
            await self._withdraw("question", "The situation has changed.")
            question = {"decision": "ask_human", "hazard": name, "question": question_about(context, name)}
            await self._send({**question, "reason": reason}, made, "question")
        self._episode.said.add(situation)

    async def _stop(self, context: Context, made: list[int]) -> None:
        await self._withdraw("move", "The hazard has cleared.")
        await self._withdraw("question", "The hazard has cleared.")
        await self._withdraw("wait", "The hazard has cleared.")
        for name, last_seen_s in list(self._episode.hazards.items()):
            if context.now_s - last_seen_s < CLEAR_FOR_S:
                return
            reason = f"The readings have ruled out {in_words(name)}."
            await self._send({"decision": "stop_success", "hazard": name, "reason": reason}, made)
            self.done = (await self.client.proposal(made[-1])).outcome == "eligible"
            del self._episode.hazards[name]
        self._episode = _Episode()

    async def _send(self, decision: dict[str, Any], made: list[int], keep_as: str | None = None) -> None:
        made.append(await self.client.propose(decision))
        if keep_as:
            self._open[keep_as] = made[-1]

    async def _withdraw(self, which: str, reason: str) -> None:
        if (fact := self._open.get(which)) is not None:
            if "withdraw" in (await self.client.proposal(fact)).verbs:
                await self.client.verb(fact, "withdraw", reason)
            del self._open[which]
