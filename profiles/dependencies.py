"""What depends on what in a profile's equations, by their text alone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from profiles.expressions import Expression
from profiles.model_error import SPEED_ERROR

if TYPE_CHECKING:
    from profiles.schema.profile import Profile


def sources(profile: "Profile", terms: Iterable[Expression]) -> set[str]:
    """Every name in the model that these terms depend on, now or through the rate of a state."""
    model = profile.model
    found: set[str] = set()
    waiting = [name for term in terms for name in term.names]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            term = model.states[name].rate if name in model.states else model.equations.get(name)
            waiting += term.names if term else ()
    return found


def behind_limits(profile: "Profile", limits: Iterable[str]) -> set[str]:
    """Every name in the model with a path to what these limits limit, or to when they apply."""
    chosen = [profile.envelope[name] for name in limits]
    ruling = [
        profile.tags[name] for limit in chosen if limit.applies_when for name in limit.applies_when.names
    ]
    measured = (term for tag in ruling if (term := getattr(tag, "measures", None)))
    driven = {tag.drives for tag in ruling if tag.drives}
    return sources(profile, [*(limit.of for limit in chosen), *measured]) | driven


def read_directly(profile: "Profile") -> set[str]:
    """The names that readings depend on through equations alone, with no state or delay between."""
    found: set[str] = set()
    waiting = [name for tag in profile.instruments.values() if tag.measures for name in tag.measures.names]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            term = profile.model.equations.get(name)
            waiting += term.names if term and not term.calls("delay") else ()
    return found


def unmodelled(profile: "Profile") -> dict[str, str]:
    """The actuators whose effect on the limits the equations cannot be taken to show, with the reasons."""
    upstream = behind_limits(profile, profile.envelope)
    behind_states = sources(profile, (state.rate for state in profile.model.states.values()))
    meters = [tag for name, tag in profile.inputs.items() if tag in profile.instruments and name in upstream]
    found = {}
    for name, actuator in profile.actuators.items():
        if actuator.affects_no_limit or actuator.drives in upstream:
            continue
        if actuator.drives not in behind_states:
            found[name] = f"{name} drives nothing in the model"
        elif meters:
            found[name] = (
                f"{name} reaches no limit in the model, but may reach one through what {meters[0]} reads"
            )
    return found


def readers(profile: "Profile", term: Expression) -> tuple[Expression, dict[str, str]] | None:
    """How readings show a term of the model: an expression, and the tag that gives each of its names.

    That is the term itself if tags give all its names. Otherwise it is an instrument that measures the whole
    term, or a state that only lags it, as a sensor in a well does.
    """
    measuring = {
        str(tag.measures): name for name, tag in reversed(profile.instruments.items()) if tag.measures
    }
    given = {**profile.inputs, **measuring}
    if given.keys() >= set(term.names) and any(given[name] in profile.instruments for name in term.names):
        return term, {name: given[name] for name in term.names}
    lagging = (
        name
        for name, state in profile.model.states.items()
        if set(state.rate.names) - {*profile.model.parameters, SPEED_ERROR.format(name)} == {name, term.text}
        and f"({term.text} - {name})" in state.rate.text
    )
    tag = next((measuring[text] for text in (term.text, *lagging) if text in measuring), None)
    return (Expression("reading"), {"reading": tag}) if tag else None
