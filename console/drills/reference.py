"""The reference trainee: one way of working for every drill, and at most one action at each look."""

from contextlib import suppress

from console.advisors.advisor import in_words, tidy
from console.client.client import Client
from console.drills import moves
from console.drills.actors import Trainee
from console.drills.moves import response, usual_values, why_blocked
from console.records.codes import Code
from console.records.drills import Briefing, ControlPanel
from console.records.views import Capability, HazardView, InstrumentView, Overview, ProposalView
from profiles.errors import InputError
from profiles.schema.fields import Setting

# Shares of the drill's length.
WAIT_FOR_A_WRITE, WAIT_FOR_A_SUPERVISOR, SEARCH_EVERY = 0.04, 0.13, 0.03
# These say nothing against the move itself, and may pass.
WORTH_WAITING_OUT = {Code.HAZARD_MISSED, Code.MODEL_UNTRUSTED, Code.NOT_EVALUABLE, Code.ACTUATOR_HELD}


class ReferenceTrainee(Trainee):
    def __init__(self, briefing: Briefing, client: Client, panel: ControlPanel) -> None:
        super().__init__(briefing, client, panel)
        self._called: set[str] = set()
        self._since_s: dict[tuple[int, str], float] = {}  # when each proposal was first seen in each state
        self._given_up: set[str] = set()  # actions that failed or were refused
        self._by_hand: dict[str, Setting] = {}  # a move that passed the gate and could not be sent through it
        self._searched_s = -float("inf")
        self._quiet_since: int | None = None  # the latest fact, if there was then nothing to watch
        self._left_alone: set[str] = set()  # hazards that were seen to be passing by themselves
        self._alarms: set[str] = set()  # at the last look: the advisor has had its chance with these

    async def look(self) -> None:
        if await self._is_quiet():
            return
        screen = await self.client.overview()
        self._quiet_since = (
            None if screen.hazards or not all(v.finished for v in screen.proposals) else screen.head
        )
        for view in screen.proposals:
            self._since_s.setdefault((view.fact, view.state), screen.now_s)
            if view.state in ("not_confirmed", "refused") and view.decision == "act":
                self._given_up.add(view.record["action"])
        duties = (self._use_panel, self._see_to_instruments, self._advance, self._find_a_move, self._tidy_up)
        # The plant may overtake a step. The next look shows what happened.
        with suppress(InputError):
            for duty in duties:
                if await duty(screen):
                    break
        self._alarms = {hazard.name for hazard in screen.hazards if hazard.active}
        self._left_alone &= self._alarms

    async def _is_quiet(self) -> bool:
        """A glance, which costs the station no prediction."""
        if self._quiet_since is None or self._by_hand or await self.client.facts(self._quiet_since, limit=1):
            return False
        return not await self.client.instruments(problems_only=True)

    async def _use_panel(self, screen: Overview) -> int | None:
        if not self._by_hand:
            return None
        reason = "The gate passed this move, and it cannot be made through the console in time."
        return await self.panel.set_by_hand(*self._by_hand.popitem(), reason)

    async def _see_to_instruments(self, screen: Overview) -> int | None:
        apart = [view for view in screen.distrusted if view.problem == Code.INSTRUMENTS_DISAGREE]
        if apart:
            odd = max(apart, key=moves.abnormality)
            return await self.client.flag(odd.name, "It has left its normal band, and its twin has not.")
        for view in screen.distrusted:
            if view.name not in self._called:
                self._called.add(view.name)
                return await self.panel.call_technician(view.name, view.message)
            if view.flagged_by and await self._was_attended_to(view):
                return await self.client.unflag(view.name, "The technician has seen to it.")
        self._called &= {view.name for view in screen.distrusted}
        return None

    async def _was_attended_to(self, view: InstrumentView) -> bool:
        return bool(await self.client.facts(author="technician", search=view.name, limit=1))

    async def _advance(self, screen: Overview) -> int | None:
        """Take the move that is furthest along one step further, or turn it down."""
        for view in screen.proposals:
            if "settle" in view.verbs and self._has_waited(screen, view, WAIT_FOR_A_WRITE):
                return await self._settle(view)
        passing = [view for view in _live_moves(screen) if view.outcome != "blocked"]
        if not passing or any(view.state in ("sent", "unknown") for view in screen.proposals):
            return None
        view = min(passing, key=lambda view: (view.outcome != "eligible", view.state == "open", view.fact))
        if objection := await self._objection(screen, view):
            return await self.client.verb(view.fact, "decline", objection)
        if view.due_in_s and view.outcome == "eligible":
            return None
        if view.outcome == "eligible":
            return await self.client.verb(
                view.fact, "execute", "It passes, and the prediction shows it helping."
            )
        if view.state == "open":
            return await self.client.verb(view.fact, "escalate", "It passes, and lacks only a signature.")
        is_unseen = view.asked is None or view.asked not in view.seen_by
        if is_unseen and self._has_waited(screen, view, WAIT_FOR_A_SUPERVISOR):
            self._by_hand = dict(view.record.get("set", {}))
            return await self._use_panel(screen)
        return None

    async def _settle(self, view: ProposalView) -> int:
        wanted = view.record.get("set", {})
        missing = {
            d.name: wanted[d.name]
            for d in self.panel.actuators()
            if wanted.get(d.name, d.setting) != d.setting
        }
        found = "The panel still shows the old value." if missing else "The panel shows the new value."
        fact = await self.client.verb(view.fact, "settle", found, landed=not missing)
        self._by_hand = missing
        return fact

    async def _objection(self, screen: Overview, view: ProposalView) -> str | None:
        if found := moves.against_orders(self.briefing.orders, view.record.get("set", {})):
            return found
        if view.record.get("restore") or (view.step and view.step[0] > 1):
            return None
        if not view.record.get("hazard"):
            return moves.misses_a_target(await self.client.forecast(view.fact), view.record["objective"])
        if view.state == "open" and await self._can_be_left(screen, view.record["hazard"]):
            return "No limit is threatened, and the plant is coming back as it is."
        return moves.left_unhelped(view.consequence)

    async def _can_be_left(self, screen: Overview, hazard: str) -> bool:
        about = [view for view in screen.proposals if view.record.get("hazard") == hazard]
        is_working = any(view.effect == "pending" for view in about)
        # Just after a write has failed, the prediction may still count on it.
        has_failed = any(view.state == "not_confirmed" for view in about) and not is_working
        if has_failed or moves.is_threatened(screen):
            self._left_alone.discard(hazard)
        elif hazard not in self._left_alone and (
            is_working or moves.rights_itself(await self.client.forecast(), await self.client.instruments())
        ):
            self._left_alone.add(hazard)
        return hazard in self._left_alone

    async def _find_a_move(self, screen: Overview) -> int | None:
        """With a hazard active and nothing on offer that passes, try each response to its cause."""
        is_in_hand = any(view.outcome != "blocked" for view in _live_moves(screen)) or any(
            view.state in ("sent", "unknown") for view in screen.proposals
        )
        if is_in_hand or screen.now_s - self._searched_s < SEARCH_EVERY * self.briefing.lasts_s:
            return None
        for hazard in (hazard for hazard in screen.hazards if hazard.active and hazard.name in self._alarms):
            self._searched_s = screen.now_s
            if await self._can_be_left(screen, hazard.name):
                continue
            offered = (await self.client.capabilities()).actions
            usable = [each for each in offered if each.kind == "action" and each.name not in self._given_up]
            # The answer to this cause alone comes before one that answers many.
            for action in sorted(usable, key=lambda action: len(action.responds_to.get(hazard.name, ()))):
                if fact := await self._try(action, hazard):
                    return fact
        return None

    async def _try(self, action: Capability, hazard: HazardView) -> int | None:
        cause = next((c for c in action.responds_to.get(hazard.name, ()) if hazard.causes.get(c)), None)
        if cause is None:
            return None
        values, now = usual_values(action), {bounds.name: bounds.now for bounds in action.actuators}
        if now.items() >= values.items() or moves.against_orders(self.briefing.orders, values):
            return None
        reason = f"The readings show {in_words(cause)}."
        for _ in range(2):
            fact = await self.client.propose(response(action, values, hazard.name, cause, reason))
            view = await self.client.proposal(fact)
            if view.outcome != "blocked" and not moves.left_unhelped(view.consequence):
                return fact
            found = await self.client.explore(fact) if view.outcome == "blocked" else None
            if "withdraw" in view.verbs:
                await self.client.verb(fact, "withdraw", "It will not do.")
            ranges = found.safe_range if found else {}
            name = next((name for name in ranges if ranges[name] and isinstance(values[name], float)), None)
            if name is None:
                return None
            # The middle of the safe range, since its edge moves with the plant.
            low, high = max(ranges[name], key=lambda ends: ends[1] - ends[0])
            values[name] = tidy((low + high) / 2, low, high)
        return None

    async def _tidy_up(self, screen: Overview) -> int | None:
        for view in screen.proposals:
            if "answer" in view.verbs:
                return await self.client.verb(view.fact, "answer", "I have seen it, and am dealing with it.")
        for view in _live_moves(screen):
            may_pass = view.first_failed_tier == "T1" or any(f.code in WORTH_WAITING_OUT for f in view.failed)
            if view.outcome == "blocked" and view.state == "open" and not may_pass:
                return await self.client.verb(view.fact, "decline", why_blocked(view))
        return None

    def _has_waited(self, screen: Overview, view: ProposalView, share: float) -> bool:
        return screen.now_s - self._since_s[view.fact, view.state] >= share * self.briefing.lasts_s


def _live_moves(screen: Overview) -> list[ProposalView]:
    return [
        view for view in screen.proposals if view.live and view.decision in ("act", "plan", "run_procedure")
    ]
