"""Which actuators take time to reach a written value, and how slowly they may move."""

from profiles.schema.profile import Profile


def slowest_speeds(profile: Profile) -> dict[str, float]:
    """By model input, in its unit per second: the whole range in `readback.within`.

    An actuator whose read-back is an instrument of the model is left out: the equations say how it moves.
    """
    modelled = {i.address for i in profile.instruments.values() if i.node and i.measures}
    return {
        actuator.drives: actuator.span / actuator.readback.within
        for actuator in profile.actuators.values()
        if actuator.drives
        and actuator.readback.within
        and not actuator.choices
        and actuator.readback_address not in modelled
    }
