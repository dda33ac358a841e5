"""Which actuators take time to reach a written value, and how long they may take."""

from profiles.schema.profile import Profile


def longest_strokes_s(profile: Profile) -> dict[str, float]:
    """By model input, for those that pass through the values in between."""
    return _longest_s(profile, is_switch=False)


def longest_switching_s(profile: Profile) -> dict[str, float]:
    """By model input, for booleans and enumerations, which stay as they were until they go over."""
    return _longest_s(profile, is_switch=True)


def _longest_s(profile: Profile, *, is_switch: bool) -> dict[str, float]:
    """Any move, however small, may take the whole of `readback.within`.

    An actuator whose read-back is an instrument of the model is left out: the equations say how it moves.
    """
    modelled = {i.address for i in profile.instruments.values() if i.node and i.measures}
    return {
        actuator.drives: actuator.readback.within
        for actuator in profile.actuators.values()
        if actuator.drives
        and actuator.readback.within
        and bool(actuator.choices) == is_switch
        and not actuator.momentary
        and actuator.readback_address not in modelled
    }
