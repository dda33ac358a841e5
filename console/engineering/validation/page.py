"""The track record as one page: forecasts against fact, the moves that were made, and step responses."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from markupsafe import Markup

from console.engineering.pages import Line, SvgBand, SvgLevel, plot, render
from console.engineering.validation.scores import TOO_NARROW, Scores, verdict_of
from console.judging.hindcasting import BAND, Hindcast
from profiles.durations import SECONDS_PER_UNIT
from profiles.schema.profile import Profile
from simulators.twin.draws import Plants
from simulators.twin.estimate import Estimate
from simulators.twin.model import Model
from simulators.twin.rollout import Change

HORIZONS_SHOWN = 10
MOST_POINTS = 1500  # in a line
MOST_RESPONSES = 12  # actuators, and limits
STEP = 0.05  # of the actuator's range


def page(model: Model, scores: Scores) -> str:
    profile, moves = model.profile, scores.replay.moves
    first_s = min((log[0][0] for log in scores.replay.readings.values() if log), default=0.0)
    return render(
        Path(__file__).with_name("page.html"),
        profile=profile,
        scores=scores,
        too_narrow=TOO_NARROW,
        plots={name: list(_against_fact(profile, scores, name, first_s)) for name in scores.limits},
        moves=[(move, move.at_s - first_s, verdict_of(move)) for move in moves],
        responses=dict(_step_responses(model)),
    )


def _against_fact(profile: Profile, scores: Scores, name: str, first_s: float) -> Iterator[Markup]:
    """The whole record, and then closer: round the forecast that missed by most."""
    limit, horizon_s = profile.envelope[name], profile.horizon_s(name)
    own = [found[name] for found in scores.replay.forecasts if name in found]
    times_s, values = np.transpose(sorted(scores.replay.readings[name]))
    worst = max(own, key=lambda one: np.max(np.abs(one.actual - one.median) / (one.high - one.low + 1e-300)))
    views = {f"{name}: the whole record": (times_s[0], times_s[-1])}
    if np.ptp(times_s) > 2 * HORIZONS_SHOWN * horizon_s:
        near_s = HORIZONS_SHOWN * horizon_s / 2
        views[f"{name}: round its worst forecast"] = worst.at_s - near_s, worst.at_s + near_s
    for title, (from_s, to_s) in views.items():
        unit, unit_s = _time_unit(to_s - from_s)
        shown: list[Hindcast] = []  # so that none overlaps another
        for one in sorted(own, key=lambda one: abs(one.at_s - worst.at_s)):
            if from_s <= one.at_s <= to_s and all(abs(one.at_s - other.at_s) >= horizon_s for other in shown):
                shown.append(one)
        columns = [
            np.vstack([one.at_s + one.leads_s - first_s, one.low, one.median, one.high]) for one in shown
        ]
        thinned = [part[:, :: part.shape[1] * len(shown) // MOST_POINTS + 1] for part in columns]
        x, low, median, high = np.hstack(
            [np.pad(part, ((0, 0), (0, 1)), constant_values=np.nan) for part in thinned]
        )
        rows = np.flatnonzero((from_s <= times_s) & (times_s <= to_s))
        rows = rows[:: len(rows) // MOST_POINTS + 1]
        least, most = np.nanmin([*low, *values[rows]]), np.nanmax([*high, *values[rows]])
        bounds = [
            b for b in (limit.min, limit.max) if b is not None and 2 * least - most <= b <= 2 * most - least
        ]
        series: list[Line | SvgBand | SvgLevel] = [
            Line("read", ((times_s[rows] - first_s) / unit_s).tolist(), values[rows].tolist(), "grey"),
            SvgBand("90 % band", (x / unit_s).tolist(), low.tolist(), high.tolist()),
            Line("forecast", (x / unit_s).tolist(), median.tolist()),
            *(SvgLevel(f"limit {bound:g}", bound) for bound in bounds),
        ]
        yield plot(title, series, x_label=f"{unit} from the first reading", y_label=limit.unit)


def _step_responses(model: Model) -> Iterator[tuple[str, list[Markup]]]:
    """By limit, a plot for each actuator: what a step adds to each plant's own course."""
    profile, inputs = model.profile, model.calm_inputs
    declared = Estimate.gaussian(model.mean, np.diag(model.sd))
    plants = Plants(model, declared, inputs).plain
    idle, (unit, unit_s) = plants.trace(()), _time_unit(model.longest_s)
    moved = {}
    for name, actuator in list(profile.actuators.items())[:MOST_RESPONSES]:
        if actuator.drives and name not in profile.unmodelled:
            now, size = inputs[actuator.drives], actuator.span * (1 if actuator.choices else STEP)
            size *= 1 if now + size <= actuator.bounds[1] else -1
            moved[f"{name} {size:+.3g} {actuator.unit}"] = plants.trace(
                (Change(0.0, {actuator.drives: now + size}),)
            )
    x = (idle.times_s / unit_s).tolist()
    for name, limit in list(profile.envelope.items())[:MOST_RESPONSES]:
        bands = {
            title: np.quantile(run.limits[name] - idle.limits[name], BAND, axis=1).tolist()
            for title, run in moved.items()
        }
        # A band with no width, so that the plots of one limit share their scale.
        every = [value for lines in bands.values() for line in lines for value in line] or [0.0]
        scale = SvgBand("", [0.0], [min(every)], [max(every)])
        yield (
            name,
            [
                plot(
                    title,
                    [scale, SvgBand("", x, low, high), Line("", x, middle), SvgLevel("", 0.0, "grey")],
                    x_label=unit,
                    y_label=limit.unit,
                )
                for title, (low, middle, high) in bands.items()
            ],
        )


def _time_unit(length_s: float) -> tuple[str, float]:
    unit = next((unit for unit in ("d", "h", "min") if length_s >= 4 * SECONDS_PER_UNIT[unit]), "s")
    return unit, SECONDS_PER_UNIT[unit]
