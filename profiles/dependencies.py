"""What depends on what in a profile's equations, by their text alone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from profiles.expressions import Expression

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


def unmodelled(profile: "Profile") -> dict[str, str]:
    """The actuators whose effect on the limits the equations cannot be taken to show, with the reasons."""
    limits = profile.envelope.values()
    ruling = [name for limit in limits if limit.applies_when for name in limit.applies_when.names]
    measured = (term for name in ruling if (tag := profile.instruments.get(name)) and (term := tag.measures))
    behind_limits = sources(profile, [*(limit.of for limit in limits), *measured])
    behind_states = sources(profile, (state.rate for state in profile.model.states.values()))
    meters = [
        tag for name, tag in profile.inputs.items() if tag in profile.instruments and name in behind_limits
    ]
    found = {}
    for name, actuator in profile.actuators.items():
        if (
            actuator.affects_no_limit
            or actuator.drives in behind_limits
            or (actuator.drives and name in ruling)
        ):
            continue
        if actuator.drives not in behind_states:
            found[name] = f"{name} drives nothing in the model"
        elif meters:
            found[name] = (
                f"{name} reaches no limit in the model, but may reach one through what {meters[0]} reads"
            )
    return found
