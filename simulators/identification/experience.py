"""What a history covered: each tag's values, each actuator's moves, and how the tags stood together."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from profiles.durations import SECONDS_PER_UNIT
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag
from simulators.identification.history import filled
from simulators.identification.learning import Identification
from simulators.identification.response import WAVE, rounded
from simulators.twin.rollout import Floats

# How far an edge lies beyond what was seen, as a share of the range seen. The model follows a modelled
# instrument, and its limit may well lie outside the history, so that has the most room.
ACTUATOR_MARGIN, WATCHED_MARGIN, MODELLED_MARGIN = 0.25, 0.5, 1.0
LEAST_MARGIN = 0.02  # of the tag's own range
# Or this many times as far as any fifth of the history went beyond the rest, as a drifting signal does.
NOVELTY = 2.5
LARGER_MOVE = 2.0  # times the largest move within a horizon
LARGER_CHANGE = 1.5  # times the change between readings that one in a thousand exceeds
MOST_RELATED, UNEXPLAINED, EACH_LEAVES = 3, 0.2, 0.7  # the last two are shares of a standard deviation
RELATION_MARGIN = 2.5  # times the largest departure, out of sample
TIE_MARGIN, LEAST_TIE_MARGIN = 1.5, 0.005  # the same for an actuator, and at least this share of its range
MEMORY_IN_LAGS, MOST_MEMORY_IN_HORIZONS, MEMORY_IN_CYCLES = 4, 8, 2


def experience(profile: Profile, found: Identification) -> dict[str, Any]:
    """The profile's `[experience]`."""
    history, tags = found.history, {}
    for name, tag in profile.tags.items():
        values = history.covered[name][~np.isnan(history.covered[name])]
        if name in profile.actuators:
            values = values if len(values) else np.array(tag.bounds)
            tags[name] = _covered(tag, values, ACTUATOR_MARGIN, novelty=0.0)
            tags[name]["largest_move"] = _largest_move(found, name)
        elif len(values) > 10 and not _only_counts(values):
            is_output = name in found.outputs
            tags[name] = _covered(
                tag, values, MODELLED_MARGIN if is_output else WATCHED_MARGIN, NOVELTY, is_output
            )
    for name, tie in found.ties.items():
        within = max(TIE_MARGIN * tie.departure, LEAST_TIE_MARGIN * profile.actuators[name].span)
        tags[name]["relation"] = {"weights": tie.weights, "offset": tie.offset, "within": rounded(within, 3)}
    for name in found.instruments.keys() & tags.keys():
        changes = np.abs(np.diff(filled(history.covered[name])))[~history.starts[1:]]
        tags[name]["largest_change"] = rounded(LARGER_CHANGE * float(np.quantile(changes, 0.999)), 3)
        learnt = found.instruments[name]
        if learnt.calibration.jumps > 1:
            tags[name]["largest_jump"] = rounded(
                LARGER_CHANGE * learnt.scale * learnt.calibration.largest_jump, 3
            )
    lively = {
        name: filled(values)
        for name, values in history.covered.items()
        if name in tags
        and np.isnan(values).mean() < 0.5
        and np.nanstd(values)
        and not profile.tags[name].choices
    }
    for name in (name for name in lively if name in profile.instruments):
        tags[name] |= _relation(name, lively, profile.tags[name])
    slowest = max(learnt.structure.lags[-1] for learnt in found.instruments.values())
    memory = np.clip(MEMORY_IN_LAGS * slowest, 3 * history.horizon, MOST_MEMORY_IN_HORIZONS * history.horizon)
    if any(
        name.startswith(WAVE) for learnt in found.instruments.values() for name in learnt.structure.sources
    ):
        memory = max(memory, MEMORY_IN_CYCLES * (found.period_s or 0.0) / history.step_s)
    lengths = {"history": len(history), "memory": memory}
    return {key: _duration(steps * history.step_s) for key, steps in lengths.items()} | {
        "tail": max(found.instruments[name].calibration.tail for name in found.outputs),
        "tags": tags,
    }


def _covered(
    tag: Tag, values: Floats, share: float, novelty: float, is_output: bool = False
) -> dict[str, Any]:
    low, high = float(values.min()), float(values.max())
    if tag.choices:
        return {"seen": [low, high], "edges": [low - 0.5, high + 0.5]}
    fifths = np.array([[-part.min(), part.max()] for part in np.array_split(values, min(5, len(values)))])
    beyond = float(np.ptp(np.sort(fifths, axis=0)[-2:], axis=0).max())
    margin = max(share * (high - low), novelty * beyond, LEAST_MARGIN * tag.span)
    least = low - margin
    if novelty and not is_output and tag.bounds[0] <= 0 < low - LEAST_MARGIN * tag.span:
        least = max(least, low / 3)  # a flow that never stopped is never taken to be near a stop
    decimals = 4 - math.floor(math.log10(margin))
    return {
        "seen": [round(x, decimals) for x in (low, high)],
        "edges": [round(x, decimals - 1) for x in (least, high + margin)],
    }


def _only_counts(values: Floats) -> bool:
    """A totaliser or a clock, which leaves its history behind as a matter of course."""
    changes = np.diff(values)
    return bool((changes > 0).sum() > 20 and (changes < 0).sum() <= 0.01 * (changes > 0).sum())


def _largest_move(found: Identification, name: str) -> float:
    if name in found.unshown:
        return 0.0
    path, window = np.cumsum(np.nan_to_num(found.history.changes(name))), found.history.horizon + 1
    return rounded(
        LARGER_MOVE * float((maximum_filter1d(path, window) - minimum_filter1d(path, window)).max()), 3
    )


def _relation(name: str, lively: Mapping[str, Floats], tag: Tag) -> dict[str, Any]:
    """The few other tags that tell this one's value, if any do."""
    thinned = {other: values[:: len(values) // 4000 + 1] for other, values in lively.items()}
    chosen: list[str] = []
    left = whole = float(thinned[name].std())
    for _ in range(MOST_RELATED):
        others = [other for other in lively if other != name and other not in chosen]
        errors = {other: float(_regressed(thinned, name, [*chosen, other])[1].std()) for other in others}
        if not errors or (
            min(errors.values()) > EACH_LEAVES * left and (left <= UNEXPLAINED * whole or chosen)
        ):
            break
        chosen.append(best := min(errors, key=errors.__getitem__))
        left = errors[best]
    if not chosen or left > UNEXPLAINED * whole:
        return {}
    halves = (slice(len(lively[name]) // 2), slice(len(lively[name]) // 2, None))
    largest = max(float(np.abs(_regressed(lively, name, chosen, rows)[1]).max()) for rows in halves)
    weights = dict(
        zip(chosen, (rounded(w) for w in _regressed(lively, name, chosen)[0].tolist()), strict=True)
    )
    offset = float(np.mean(lively[name] - sum(weight * lively[other] for other, weight in weights.items())))
    within = rounded(max(RELATION_MARGIN * largest, LEAST_MARGIN * tag.span), 3)
    return {"relation": {"weights": weights, "offset": rounded(offset, 9), "within": within}}


def _regressed(
    series: Mapping[str, Floats], name: str, others: list[str], rows: slice = slice(None)
) -> tuple[Floats, Floats]:
    """The weights that fit these rows, and the residuals of all rows."""
    target, *centred = (series[tag] - series[tag][rows].mean() for tag in (name, *others))
    weights = np.asarray(np.linalg.lstsq(np.transpose(centred)[rows], target[rows])[0], float)
    return weights, target - weights @ centred


def _duration(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "min") if seconds >= 3 * SECONDS_PER_UNIT[unit]), "s")
    return f"{rounded(seconds / SECONDS_PER_UNIT[unit], 3):g}{unit}"
