"""Checks that every name in a profile resolves, and binds its expressions."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError
from itertools import chain, islice

from profiles.documents import MAX_PROBLEMS, Key, Problem
from profiles.errors import nearest
from profiles.expressions import Expression
from profiles.schema.fields import Setting
from profiles.schema.goals import Condition
from profiles.schema.profile import Profile
from profiles.schema.simulation import FMU_PREFIX, Fault
from profiles.units import units_differ


def reference_problems(profile: Profile) -> list[Problem]:
    if awaits_a_model(profile):
        message = (
            "This profile has no model yet: its limits name instruments. Learn one from the plant's history"
            " with `plantgate profile identify PROFILE --readings FILE --write`, or bring your own with"
            " `plantgate profile import PROFILE MODEL --write`."
        )
        return [Problem(("envelope",), message)]
    found = chain(_clashes(profile), _expressions(profile), _names(profile), _settings(profile))
    return list(islice(found, MAX_PROBLEMS + 1))


def awaits_a_model(profile: Profile) -> bool:
    """Whether it is a tag list with limits on instruments, as `profile identify` takes."""
    read = (name for limit in profile.envelope.values() for name in limit.of.names)
    return not profile.symbols and any(name in profile.instruments for name in read)


def rules_of(profile: Profile) -> Iterator[tuple[Key, Expression]]:
    """Every expression over instruments and actuators."""
    found: list[tuple[Key, Expression | None]] = []
    for name, hazard in profile.hazards.items():
        conditions: dict[Key, Condition] = {("hazards", name): hazard}
        conditions |= {("hazards", name, "causes", c): cause for c, cause in hazard.causes.items()}
        for key, condition in conditions.items():
            found += [((*key, f), getattr(condition, f)) for f in ("when", "applies_when", "clears_when")]
    for name, action in profile.actions.items():
        found += [(("actions", name, "requires", i), rule) for i, rule in enumerate(action.requires)]
        found += [(("actions", name, f), getattr(action, f)) for f in ("permitted_when", "retry_when")]
        found.append((("actions", name, "expect", "that"), action.expect.that if action.expect else None))
    found += [(("actuators", n, "writable_when"), a.writable_when) for n, a in profile.actuators.items()]
    found += [(("envelope", n, "applies_when"), limit.applies_when) for n, limit in profile.envelope.items()]
    return ((key, rule) for key, rule in found if rule is not None)


def terms_of(profile: Profile) -> Iterator[tuple[Key, Expression]]:
    """Every expression over the model."""
    found: list[tuple[Key, Expression | None]] = []
    found += [(("model", "equations", n), term) for n, term in profile.model.equations.items()]
    found += [(("model", "states", n, "rate"), state.rate) for n, state in profile.model.states.items()]
    found += [(("instruments", n, "measures"), i.measures) for n, i in profile.instruments.items()]
    found += [(("envelope", n, "of"), limit.of) for n, limit in profile.envelope.items()]
    found += [(("targets", n, "of"), target.of) for n, target in profile.targets.items()]
    for name, trip in profile.simulation.trips.items():
        found += [(("simulation", "trips", name, f), getattr(trip, f)) for f in ("when", "resets_when")]
    if profile.drawing:
        found += [(("drawing",), term) for point in profile.drawing.points for term in point]
    return ((key, term) for key, term in found if term is not None)


def unknown_names(key: Key, names: Iterable[str], valid: Collection[str], kind: str) -> Iterator[Problem]:
    for name in names:
        if name not in valid:
            yield Problem(key, f"'{name}' is not {kind}.{nearest(name, valid)}")


def fault_problems(profile: Profile, fault: Fault, key: Key) -> Iterator[Problem]:
    """What is wrong with a fault for this profile. Binds its condition."""
    targets: tuple[Collection[str], str] = (profile.tags, "an instrument or actuator")
    if fault.kind == "change":
        targets = (profile.settable, "a model quantity or input, or a tag that measures nothing in the model")
    elif fault.kind in ("stuck", "no_answer"):
        targets = (profile.actuators, "an actuator")
    elif fault.kind in ("shift", "drift"):
        targets = ([n for n, i in profile.instruments.items() if not i.choices], "a numeric instrument")
    is_in_an_fmu = fault.kind == "change" and (fault.target or "").startswith(FMU_PREFIX)
    if fault.target is not None and not is_in_an_fmu:
        yield from unknown_names((*key, "target"), [fault.target], *targets)
    if fault.when is not None:
        try:
            profile.bind_term(fault.when)
        except ValueError as error:
            yield Problem((*key, "when"), f"{error} (It sees the model.)")


def _clashes(profile: Profile) -> Iterator[Problem]:
    for name in profile.actuators.keys() & profile.instruments.keys():
        yield Problem(("actuators", name), "An instrument has the same name. Rename one of them.")
    model = profile.model
    groups = ("parameters", "disturbances", "equations", "states")
    declared: list[tuple[Key, str]] = [(("model", g, n), n) for g in groups for n in getattr(model, g)]
    for group in ("instruments", "actuators"):
        declared += [((group, n, "drives"), t.drives) for n, t in getattr(profile, group).items() if t.drives]
    first: dict[str, Key] = {}
    for key, name in declared:
        if first.setdefault(name, key) != key:
            yield Problem(key, f"'{name}' is already given by {Problem(first[name], '').dotted}.")


def _expressions(profile: Profile) -> Iterator[Problem]:
    for expressions, bind in ((rules_of(profile), profile.bind_rule), (terms_of(profile), profile.bind_term)):
        for key, expression in expressions:
            try:
                bind(expression)
            except ValueError as error:
                sees = (
                    "Rules see instruments and actuators"
                    if bind == profile.bind_rule
                    else "It sees the model"
                )
                yield Problem(key, f"{error} ({sees}.)")
    try:
        _ = profile.model.equation_order
    except CycleError as error:
        loop = error.args[1]
        yield Problem(("model", "equations", loop[0]), f"These depend on each other: {' → '.join(loop)}.")


def _names(profile: Profile) -> Iterator[Problem]:
    for name, instrument in profile.instruments.items():
        if instrument.agrees_with:
            key, other = ("instruments", name, "agrees_with"), instrument.agrees_with.instrument
            yield from unknown_names(key, [other], profile.instruments, "an instrument")
            if other == name:
                yield Problem(key, "An instrument cannot vouch for itself. Name the other one.")
        if instrument.stand_in:
            yield from _stand_in(profile, name, instrument.stand_in)
    forcible = {**profile.inputs, **profile.model.quantities}
    listed: list[tuple[Key, Iterable[str]]] = []
    listed += [(("targets", name, "responses"), t.responses) for name, t in profile.targets.items()]
    for name, hazard in profile.hazards.items():
        listed.append((("hazards", name, "blocks"), hazard.blocks or ()))
        for cause_name, cause in hazard.causes.items():
            place: Key = ("hazards", name, "causes", cause_name)
            listed.append(((*place, "responses"), cause.responses))
            yield from unknown_names(
                (*place, "modelled_by"), cause.modelled_by, forcible, "a quantity or an input"
            )
    for name, procedure in profile.procedures.items():
        listed += [(("procedures", name, "steps", i), [s.action]) for i, s in enumerate(procedure.steps)]
    for place, actions in listed:
        yield from unknown_names(place, actions, profile.actions, "an action")
    for name, action in profile.actions.items():
        place = ("actions", name)
        yield from unknown_names((*place, "actuators"), action.actuators, profile.actuators, "an actuator")
        yield from unknown_names((*place, "evidence"), action.evidence, profile.instruments, "an instrument")
        if len(set(action.actuators)) < len(action.actuators):
            yield Problem((*place, "actuators"), "An actuator is listed twice.")
    for name, covered in profile.experience.tags.items() if profile.experience else ():
        watched = (name, *(covered.relation.weights if covered.relation else ()))
        yield from unknown_names(("experience", "tags", name), watched, profile.tags, "a tag")
    for name, trip in profile.simulation.trips.items():
        yield from unknown_names(("simulation", "trips", name, "set"), trip.set, forcible, "in the model")


def _stand_in(profile: Profile, name: str, other: str) -> Iterator[Problem]:
    key, own, twin = (
        ("instruments", name, "stand_in"),
        profile.instruments[name],
        profile.instruments.get(other),
    )
    yield from unknown_names(key, [other], profile.instruments, "an instrument")
    if other == name:
        yield Problem(key, "An instrument cannot stand in for itself. Name the other one.")
    elif twin and ((twin.type, twin.values) != (own.type, own.values) or units_differ(twin.unit, own.unit)):
        yield Problem(
            key, f"{other} has another type, unit or labels, so its value cannot serve for {name}'s."
        )


def _settings(profile: Profile) -> Iterator[Problem]:
    moves: list[tuple[Key, str, Mapping[str, Setting]]] = []
    moves += [
        (("actions", name, "typical"), name, action.typical) for name, action in profile.actions.items()
    ]
    moves += [
        (("actions", name, "safe_state"), name, a.safe_state.set)
        for name, a in profile.actions.items()
        if a.safe_state
    ]
    for name, procedure in profile.procedures.items():
        moves += [(("procedures", name, "steps", i), s.action, s.set) for i, s in enumerate(procedure.steps)]
    for key, action, settings in moves:
        own = profile.actions[action].actuators if action in profile.actions else settings.keys()
        yield from unknown_names(key, settings, own, f"an actuator of {action}")
        for name in settings.keys() & profile.actuators.keys():
            actuator = profile.actuators[name]
            try:
                if not actuator.accepts(actuator.number(settings[name])):
                    yield Problem(key, f"{name} must be within {actuator.allowed}.")
            except ValueError as error:
                yield Problem(key, f"{name}: {error}")
