"""Boils what the station shows an advisor down to one small context."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from console.api.directions import Directions
from console.records.context import (
    ActionBrief,
    AttemptBrief,
    BoundsBrief,
    CauseBrief,
    Context,
    Direction,
    GaugeBrief,
    HazardBrief,
    ReadingBrief,
)
from console.records.forecasts import Gauge
from console.records.views import (
    Actor,
    ActuatorBounds,
    Capability,
    HazardView,
    InstrumentView,
    Overview,
    ProposalView,
    UnavailableAction,
)
from console.station.station import Station
from profiles.rules import Values, holds
from profiles.schema.fields import Setting
from profiles.schema.profile import Profile
from simulators.twin.model import Model

GOAL = "Clear the hazards, then hold the targets. You propose; people execute."
SMALL_BYTES = 3900
MOST_TRIED, FEWEST_TRIED = 8, 3
MAX_OTHER_READINGS = 12  # besides those that the hazards and actions in view depend on
MAX_WORDS_BYTES = 120
MAX_NOTICES = 2
MAX_DECLINED = 4


async def build_context(station: Station, actor: Actor, directions: Directions) -> Context:
    model, overview = station.model, await station.overview(actor, proposals=False)
    profile, capabilities = model.profile, await station.capabilities(actor)
    usable = (*capabilities.actions, *capabilities.unavailable)
    names = _relevant_tags(profile, overview, usable)
    tags = await station.instruments(actor, names) if names else []
    moved = {bounds.name for action in usable for bounds in action.actuators}
    positions = await station.read_back([name for name in moved if profile.actuators[name].readback.is_apart])
    last_values = {tag.name: _number(profile, tag) for tag in tags}
    brief = _Briefing(model, directions, overview, usable, last_values, positions)
    context = Context(
        plant=overview.plant,
        goal=GOAL,
        now_s=round(overview.now_s, 1),
        head=overview.head,
        synthetic=overview.synthetic,
        tripped=tuple(event.names[0] for event in overview.events if event.topic == "trip" and event.active),
        problem=_short(overview.link_message or overview.model_problem or "") or None,
        hazards={hazard.name: brief.hazard(hazard) for hazard in overview.hazards},
        foreseen={hazard.name: brief.hazard(hazard) for hazard in overview.foreseen},
        off_normal={each.name: each.hazard for each in overview.off_normal if each.name in moved},
        notices=tuple(map(_short, overview.notices[:MAX_NOTICES])),
        limits={gauge.name: brief.gauge(gauge) for gauge in overview.gauges if gauge.kind == "limit"},
        targets={gauge.name: brief.gauge(gauge) for gauge in overview.gauges if gauge.kind == "target"},
        readings={tag.name: _reading(tag) for tag in tags if tag.kind == "instrument" or tag.problem},
        actions={action.name: brief.action(action) for action in capabilities.actions},
        unavailable={action.name: brief.action(action) for action in capabilities.unavailable},
        declined=tuple(
            each.model_copy(update={"reason": _short(each.reason)})
            for each in station.declined(actor)[-MAX_DECLINED:]
        ),
        tried=tuple(map(_attempt, await station.tried(actor, MOST_TRIED))),
        budget=await station.budget(actor) if actor.role == "advisor" else None,
    )
    return _made_small(context)


def _made_small(context: Context) -> Context:
    """Gives up old attempts and then prose, as far as needed. What a decision must cite always stays."""
    while len(context.model_dump_json().encode()) > SMALL_BYTES:
        if len(context.tried) <= FEWEST_TRIED:
            terse = {"actions": _terse(context.actions), "unavailable": _terse(context.unavailable)}
            return context.model_copy(update=terse)
        context = context.model_copy(update={"tried": context.tried[:-1]})
    return context


def _terse(actions: dict[str, ActionBrief]) -> dict[str, ActionBrief]:
    return {
        name: each.model_copy(update={"description": None, "why": None}) for name, each in actions.items()
    }


def _attempt(view: ProposalView) -> AttemptBrief:
    action = view.record.get("action") if view.first_failed_tier != "T0" else None
    return AttemptBrief(
        fact=view.fact,
        what=_short(view.title, 60),
        action=action,
        outcome=view.outcome,
        state=view.state,
        codes=tuple(dict.fromkeys(finding.code for finding in view.failed))[:3] or None,
        effect=view.effect,
        answer=_short(view.answer) if view.answer else None,
        instruction=_short(view.instruction.text) if view.instruction else None,
    )


@dataclass(frozen=True)
class _Briefing:
    model: Model
    directions: Directions
    overview: Overview
    usable: Sequence[Capability]
    last_values: Values
    positions: Values

    def hazard(self, view: HazardView) -> HazardBrief:
        hazard = self.model.profile.hazards[view.name]
        return HazardBrief(
            state="active" if view.active else "unknown" if view.active is None else "foreseen",
            in_s=None if view.in_s is None else round(view.in_s),
            on_last_values=holds(hazard.when, self.last_values) if view.active is None else None,
            cleared_when=hazard.clears_when.text if hazard.clears_when else f"not ({hazard.when.text})",
            causes={name: self._cause(view, name) for name in hazard.causes},
            fallback=(view.nothing_eligible and view.fallback) or None,
        )

    def gauge(self, gauge: Gauge) -> GaugeBrief:
        serving = tuple(action.name for action in self.usable if gauge.name in action.serves)
        reasons = (_short(target.reason) for target in self.overview.targets if target.name == gauge.name)
        return GaugeBrief(
            estimate=_rounded(gauge.value),
            min=None if gauge.min is None else _rounded(gauge.min),
            max=None if gauge.max is None else _rounded(gauge.max),
            inside=gauge.inside,
            leaves_in_s=None if gauge.leaves_in_s is None else round(gauge.leaves_in_s),
            responses=serving if gauge.kind == "target" else None,
            temporary=next(reasons, None) if gauge.kind == "target" else None,
        )

    def action(self, action: Capability) -> ActionBrief:
        blocked = action if isinstance(action, UnavailableAction) else None
        if blocked and not (self._aims(action) or action.restores):
            return ActionBrief(procedure=action.kind == "procedure" or None, blocked=blocked.code)
        return ActionBrief(
            description=_short(action.description, 60) or None,
            set={bounds.name: self._bounds(action, bounds) for bounds in action.actuators},
            evidence=action.evidence,
            needs_approval=action.needs_approval,
            restores=action.restores,
            safe_state=action.safe_state,
            only_safe_state=action.only_safe_state,
            procedure=action.kind == "procedure" or None,
            blocked=blocked.code if blocked else None,
            why=_short(blocked.message) if blocked and not self.overview.link_problem else None,
        )

    def _cause(self, view: HazardView, name: str) -> CauseBrief:
        supported = view.causes.get(name)
        if supported is False:
            return CauseBrief(support="ruled_out")
        cause = self.model.profile.hazards[view.name].causes[name]
        suited = [each.name for each in self.usable if name in each.responds_to.get(view.name, ())]
        order = {action: place for place, action in enumerate(cause.responses)}
        return CauseBrief(
            support="supported" if supported else "unknown",
            on_last_values=None if supported else holds(cause.when, self.last_values),
            reads=tuple(sorted(cause.when.names)),
            responses=tuple(sorted(suited, key=lambda action: order.get(action, len(order)))),
        )

    def _aims(self, action: Capability) -> list[HazardView | Gauge]:
        """The hazards and missed targets that the action could be proposed for."""
        hazards = [
            hazard
            for hazard in (*self.overview.hazards, *self.overview.foreseen)
            if any(hazard.causes.get(cause) is not False for cause in action.responds_to.get(hazard.name, ()))
        ]
        missed = [
            gauge
            for gauge in self.overview.gauges
            if gauge.kind == "target" and gauge.name in action.serves and not gauge.inside
        ]
        return [*hazards, *missed]

    def _bounds(self, action: Capability, bounds: ActuatorBounds) -> BoundsBrief:
        helps = {}
        if bounds.typical is None and not bounds.choices:
            helps = {aim.name: way for aim in self._aims(action) if (way := self._way(bounds.name, aim))}
        position, tag = self.positions.get(bounds.name), self.model.profile.tags[bounds.name]
        return BoundsBrief(
            now=bounds.now,
            position=None if position is None else _shown(tag.setting(position)),
            min=bounds.min,
            max=bounds.max,
            choices=bounds.choices or None,
            typical=bounds.typical,
            normal=bounds.normal if action.restores else None,
            helps=helps or None,
        )

    def _way(self, actuator: str, aim: HazardView | Gauge) -> Direction | None:
        effect, profile = self.directions.effect(self.model, actuator), self.model.profile
        if isinstance(aim, Gauge):
            return effect.toward(aim.name, aim.value - profile.targets[aim.name].value)
        return effect.against(profile.hazards[aim.name].when, self.last_values)


def _relevant_tags(profile: Profile, overview: Overview, usable: Iterable[Capability]) -> list[str]:
    names = {name for action in usable for name in action.evidence}
    for view in (*overview.hazards, *overview.foreseen):
        hazard = profile.hazards[view.name]
        names.update(hazard.when.names, *(cause.when.names for cause in hazard.causes.values()))
    modelled = (name for name, instrument in profile.instruments.items() if instrument.measures)
    names.update(islice(modelled, MAX_OTHER_READINGS))
    return sorted(names)


def _number(profile: Profile, tag: InstrumentView) -> float | None:
    return None if tag.value is None else profile.tags[tag.name].number(tag.value)


def _reading(tag: InstrumentView) -> ReadingBrief:
    return ReadingBrief(
        value=_shown(tag.value),
        unit=tag.unit or None,
        problem=tag.problem,
        age_s=round(tag.age_s) if tag.problem and tag.age_s is not None else None,
    )


def _shown(value: Setting | None) -> Setting | None:
    return _rounded(value) if isinstance(value, float) else value


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")


def _short(text: str, most_bytes: int = MAX_WORDS_BYTES) -> str:
    encoded = text.encode(errors="replace")
    return text if len(encoded) <= most_bytes else f"{encoded[: most_bytes - 3].decode(errors='ignore')}…"
