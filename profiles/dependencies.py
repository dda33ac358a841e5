"""What depends on what in a profile's equations, by their text alone."""

from collections.abc import Iterable

from profiles.expressions import Expression
from profiles.schema.profile import Profile


def sources(profile: Profile, terms: Iterable[Expression]) -> set[str]:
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


def why_unmodelled(profile: Profile, name: str) -> str | None:
    """Why the equations cannot be taken to show what this actuator does to the limits, if that is so."""
    actuator = profile.actuators[name]
    behind_limits = sources(profile, (limit.of for limit in profile.envelope.values()))
    if actuator.affects_no_limit or actuator.drives in behind_limits:
        return None
    if actuator.drives not in sources(profile, (state.rate for state in profile.model.states.values())):
        return f"{name} drives nothing in the model"
    for symbol, tag in profile.inputs.items():
        if tag in profile.instruments and symbol in behind_limits:
            return f"{name} reaches no limit in the model, but may reach one through what {tag} reads"
    return None
