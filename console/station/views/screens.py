"""Proposals and the overview, as a console shows them."""

from collections.abc import Iterable, Mapping

from console.gate.ranking import ranked
from console.journal.proposal_state import ProposalState
from console.journal.store import wall_time
from console.records import facts
from console.records.codes import Code
from console.records.verdicts import Verdict
from console.records.views import (
    Actor,
    AlternativeView,
    HazardView,
    OffNormalView,
    Overview,
    ProposalView,
    SignatureView,
)
from console.station.accounts.presence import Attendance
from console.station.core.ledger import LedgerReader
from console.station.core.plant import Plant
from console.station.core.scheduler import Scheduler
from console.station.core.wording import move_in_words, values_in_words
from console.station.proposals.live_verdicts import LiveVerdicts
from console.station.proposals.transitions import Transitions
from console.station.views.forecast_cache import ForecastCache, Outlook
from console.station.views.instruments import Instruments
from profiles.durations import spoken

MAX_DISTRUSTED = 50
MAX_EVENTS = 50


class Screens:
    def __init__(
        self,
        plant: Plant,
        ledger: LedgerReader,
        verdicts: LiveVerdicts,
        transitions: Transitions,
        attendance: Attendance,
        scheduler: Scheduler,
        forecasts: ForecastCache,
        instruments: Instruments,
        drill: str | None,
    ) -> None:
        self._plant, self._ledger, self._verdicts, self._transitions, self._attendance, self._scheduler = (
            plant,
            ledger,
            verdicts,
            transitions,
            attendance,
            scheduler,
        )
        self._forecasts, self._instruments, self._drill = forecasts, instruments, drill

    def proposals(
        self, actor: Actor, proposals: Iterable[ProposalState], *, timeline: bool = False
    ) -> list[ProposalView]:
        live_verdicts, live = self._verdicts, self._ledger.state.live()
        verdicts = dict(
            zip(live, ranked([live_verdicts.verdict(proposal) for proposal in live]), strict=True)
        )
        return [
            self._view(actor, c, verdicts.get(c) or live_verdicts.verdict(c), timeline) for c in proposals
        ]

    def _view(self, actor: Actor, proposal: ProposalState, verdict: Verdict, timeline: bool) -> ProposalView:
        proposed, now_s = proposal.proposed, self._plant.now_s
        own = (
            self._ledger.reader.facts(proposal=proposal.number, before=self._ledger.state.head + 1)
            if timeline
            else ()
        )
        return ProposalView(
            **dict(verdict) | {"last_safe_moment_s": self._time_left_s(proposal, verdict)},
            track_record=self._track_record() if verdict.consequence and proposal.is_live else None,
            verdict_age_s=max(0.0, now_s - self._verdicts.judged_s(proposal)),
            fact=proposal.number,
            state=proposal.state,
            effect=proposal.effect,
            repeat_of=proposal.repeat_of,
            seen_by=tuple(proposal.seen_by),
            author=proposed.proposer,
            decision=proposed.decision,
            title=self._title(proposal),
            record=proposed.record,
            age_s=max(0.0, now_s - proposal.at_s),
            expires_in_s=max(0.0, proposal.expires_s - now_s) if proposal.is_live else None,
            verbs=self._transitions.open_to(actor, proposal),
            obstacles=self._transitions.obstacles(actor, proposal)
            if timeline and actor.role != "advisor"
            else None,
            signature=_signature(proposal, now_s),
            instruction=proposal.instruction,
            asked=proposal.asked[-1] if proposal.state == "escalated" and proposal.asked else None,
            undo_in_s=proposal.undo.by_s - now_s if proposal.undo else None,
            undo_due=proposal.is_undo_due,
            alternatives=_alternatives(proposal),
            returns=proposed.returns,
            repeats=proposal.repeats,
            step=(proposal.step + 1, len(proposed.moves)) if proposal.has_steps else None,
            steps=self._steps(proposal),
            due_in_s=proposal.due_s - now_s if proposal.is_live and proposal.due_s > now_s else None,
            answer=proposal.answer.reason if proposal.answer else None,
            readings=proposal.answer.readings if isinstance(proposal.answer, facts.Answered) else (),
            timeline=tuple(fact.view(with_data=False) for fact in own),
            synthetic=proposal.synthetic,
        )

    def _track_record(self) -> str | None:
        widening, words = self._plant.widening, self._plant.track_record.words
        parts = [words, f"bands widened {widening:g} times" if widening != 1 else None]
        return "; ".join(filter(None, parts)) or None

    def _time_left_s(self, proposal: ProposalState, verdict: Verdict) -> float | None:
        """A question carries its deadline in its verdict. A move's is worked out while it waits."""
        given_s: float | None = getattr(verdict, "last_safe_moment_s", None)
        if given_s is None:
            return self._forecasts.countdown_s(proposal)
        return max(0.0, self._verdicts.judged_s(proposal) + given_s - self._plant.now_s)

    def _title(self, proposal: ProposalState) -> str:
        """Whoever commands a step of a plan or a procedure must see which move it is."""
        entry = self._verdicts.entries.get(proposal.number)
        if not (proposal.has_steps and proposal.move and entry and entry.shown.submission.moves):
            return proposal.proposed.title
        move = move_in_words(entry.shown.profile, proposal.move, entry.shown.snapshot)
        return f"{proposal.proposed.title}: {move}"

    def _steps(self, proposal: ProposalState) -> tuple[str, ...]:
        """Whoever signs a plan must see all of it."""
        profile, moves = self._plant.profile, proposal.proposed.moves
        if not proposal.has_steps or any(move.values.keys() - profile.tags.keys() for move in moves):
            return ()
        waits = (f"after {spoken(s)}, " if s else "" for s in proposal.proposed.after_s or [0.0] * len(moves))
        return tuple(
            f"{wait}{m.action}: {values_in_words(profile, m.values)}"
            for wait, m in zip(waits, moves, strict=True)
        )

    def _off_normal(self) -> Iterable[OffNormalView]:
        state = self._ledger.state
        astray = self._plant.observed().astray if state.off_normal and state.failed else {}
        for name, (fact, moved) in state.off_normal.items():
            if tag := self._plant.profile.actuators.get(name):
                value = self._plant.reading(name).value
                now = "unknown" if value is None else tag.show(value)
                if name in astray:
                    now += f" commanded, {tag.show(astray[name])} read back"
                for_s = self._plant.now_s - fact.plant_s
                yield OffNormalView(name=name, now=now, normal=moved.shown, hazard=moved.hazard, for_s=for_s)

    def overview(self, actor: Actor, proposals: list[ProposalState], outlook: Outlook) -> Overview:
        plant = self._plant
        link, states = plant.link_state, plant.monitor.hazards
        # What the gate relies on comes before the thousands of tags that are only displayed.
        relied_on = [name for name in plant.monitor.tags if name in plant.problems]
        distrusted = list(dict.fromkeys((*relied_on, *plant.problems)))
        shown = () if link.problem else self._instruments.views(actor, distrusted[:MAX_DISTRUSTED])
        return Overview(
            plant=self._plant.profile.name,
            profile_version=self._plant.profile.version,
            you=actor,
            now_s=self._plant.now_s,
            wall_time=wall_time(),
            speed=plant.link.speed,
            head=self._ledger.state.head,
            synthetic=plant.link.synthetic,
            drill=self._drill,
            allow_writes=self._transitions.allow_writes,
            trouble=self._ledger.trouble or self._scheduler.fault,
            notices=tuple(
                filter(
                    None,
                    (
                        *self._ledger.state.jumps().values(),
                        *plant.link.notices,
                        plant.memory.trouble,
                        plant.tracker.lag_notice,
                    ),
                )
            ),
            link_problem=Code(link.problem) if link.problem else None,
            link_message=link.message,
            tags=len(self._plant.profile.tags),
            distrusted_count=len(distrusted),
            distrusted=tuple(shown),
            hazards=tuple(self._hazards(name for name, state in states.items() if state.active is not False)),
            foreseen=tuple(
                self._hazards(
                    (n for n in outlook.foreseen if n in states and states[n].active is False),
                    outlook.foreseen,
                )
            ),
            off_normal=tuple(self._off_normal()),
            events=tuple(self._ledger.state.events.views(MAX_EVENTS)),
            targets=tuple(self._ledger.state.target_views(plant.now_s)),
            gauges=outlook.gauges,
            model_problem=outlook.model_problem,
            proposals=tuple(self.proposals(actor, proposals)),
            present=self._attendance.present(),
        )

    def _hazards(self, names: Iterable[str], in_s: Mapping[str, float] = {}) -> Iterable[HazardView]:
        answered = {
            proposal.proposed.record.get("hazard")
            for proposal in self._ledger.state.unfinished.values()
            if proposal.move
            and (not proposal.is_live or self._verdicts.verdict(proposal).outcome != "blocked")
        }
        for name in names:
            declared, state = self._plant.profile.hazards[name], self._plant.monitor.hazards[name]
            yield HazardView(
                name=name,
                description=declared.description,
                active=state.active,
                causes=state.causes,
                fallback=declared.fallback,
                nothing_eligible=name not in answered,
                in_s=in_s.get(name),
            )


def _signature(proposal: ProposalState, now_s: float) -> SignatureView | None:
    if proposal.approval is None:
        return None
    signed, reason, until_s, _ = proposal.approval
    left_s = max(0.0, min(until_s, proposal.expires_s) - now_s) if proposal.is_live else 0.0
    return SignatureView(name=signed.author, reason=reason, fact=signed.number, expires_in_s=left_s)


def _alternatives(proposal: ProposalState) -> tuple[AlternativeView, ...]:
    given = (
        proposal.proposed.record.get("alternatives", ()) if proposal.proposed.decision != "invalid" else ()
    )
    again = proposal.reconsidered
    return tuple(
        AlternativeView(
            **alternative,
            outcome=again.outcomes[index] if again else None,
            offered_as=again.offered_as if again and again.offered == index else None,
        )
        for index, alternative in enumerate(given)
    )
