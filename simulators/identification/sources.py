"""Checks that a history will do, and turns its series into the standardised sources of a response."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.identification.excitation import (
    Tie,
    answers_the_readings,
    follows_the_readings,
    has_moved,
    integrates_the_readings,
    is_stepwise,
)
from simulators.identification.history import GriddedHistory, filled
from simulators.identification.response import ResponseSource, lagged, rounded
from simulators.twin.rollout import Floats

LEAST_HORIZONS, GOOD_HORIZONS, LEAST_READINGS = 3, 100, 30


def unshown_actuators(profile: Profile, history: GriddedHistory, outputs: Sequence[str]) -> dict[str, str]:
    found = {}
    for name, actuator in profile.actuators.items():
        if np.isnan(history.readings[name]).mean() > 0.8:
            found[name] = "has hardly any good values"
        elif not has_moved(history, name, actuator.span):
            found[name] = "never moved"
        elif follows_the_readings(history, name, outputs):
            found[name] = "moved only in answer to the readings"
    return found


def while_actuators_are_known(history: GriddedHistory, actuators: Sequence[str]) -> GriddedHistory:
    """Readings say nothing of a response while an actuator is unknown, nor for a while after a long lapse."""
    unknown = np.zeros(len(history), bool)
    for name in actuators:
        unknown |= np.isnan(history.readings[name])
    unknown |= lagged((history.horizon / 3,), unknown.astype(float), history.starts)[0] > 0.3
    readings = {
        name: values if name in history.held else np.where(unknown, np.nan, values)
        for name, values in history.readings.items()
    }
    return replace(history, readings=readings)


def check_amount(history: GriddedHistory, outputs: Sequence[str]) -> None:
    horizon_s = history.horizon * history.step_s
    if len(history) <= LEAST_HORIZONS * history.horizon:
        raise InputError(
            f"The history holds {spoken((len(history) - 1) * history.step_s)} of readings. A horizon of"
            f" {spoken(horizon_s)} needs at least {spoken(LEAST_HORIZONS * horizon_s)}, and"
            f" {spoken(GOOD_HORIZONS * horizon_s)} is a good amount."
        )
    for name in outputs:
        values = history.readings[name][~np.isnan(history.readings[name])]
        if len(values) < LEAST_READINGS:
            raise InputError(
                f"{name} has only {len(values)} usable readings, and needs at least {LEAST_READINGS}."
                " Readings"
                " that are bad, frozen or at the end of its `range` do not count."
            )
        if not np.ptp(values):
            raise InputError(f"{name} never changed in the history, so nothing shows what moves it.")


def centre_and_scale(values: Floats) -> tuple[float, float]:
    """A centre and a scale that are short to write."""
    scale = rounded(float(np.nanstd(values)), 3)
    return round(float(np.nanmean(values)), 3 - math.floor(math.log10(scale))), scale


def actuator_source(history: GriddedHistory, name: str, outputs: Sequence[str]) -> ResponseSource:
    centre, scale = centre_and_scale(history.readings[name])
    now, held = ((filled(values) - centre) / scale for values in (history.readings[name], history.held[name]))
    # The lags start at rest. Under an actuator that is always on the move, that is near its mean.
    for start in np.flatnonzero(history.starts):
        first = now[start : start + history.horizon]
        held[start] = (
            first.mean() if np.count_nonzero(np.diff(first)) > 3 and not history.is_designed else first[0]
        )
    is_integral = integrates_the_readings(history, name, outputs)
    is_in_a_loop = is_integral or answers_the_readings(history, name, outputs)
    may_be_direct = not is_in_a_loop or (is_stepwise(history, name) and not is_integral)
    return ResponseSource(
        centre, scale, now, held, True, is_in_a_loop, may_be_direct, is_integral=is_integral
    )


def departure_source(name: str, tie: Tie, sources: Mapping[str, ResponseSource]) -> ResponseSource:
    """On the actuator's own scale."""
    own = sources[name]
    now, held, centre = own.now, own.held, own.centre
    for other, weight in tie.weights.items():
        source, share = sources[other], weight * sources[other].scale / own.scale
        now, held, centre = (
            now - share * source.now,
            held - share * source.held,
            centre - weight * source.centre,
        )
    return own._replace(centre=rounded(centre, 9), now=now, held=held, is_tied=True)


def helper_source(values: Floats, unclear: Mapping[str, float]) -> ResponseSource:
    centre, scale = centre_and_scale(values)
    source = ResponseSource.of_series((values - centre) / scale, centre, scale)
    return source._replace(doubts={name: sd / scale for name, sd in unclear.items()})
