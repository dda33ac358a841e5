"""The estimate and its roll-outs, shaped for screens. No verdict depends on the plots."""

import math
from itertools import accumulate
from typing import Literal

import numpy as np

from console.judging.attempts import Attempt, extension_s
from console.judging.prediction import Prediction
from console.records.forecasts import Band, Forecast, Gauge, PlanView, Point, Series
from console.records.snapshot import Snapshot
from profiles.schema.drawing import Drawing
from profiles.schema.goals import Target
from profiles.schema.profile import Profile
from simulators.twin.model import Model
from simulators.twin.rollout import Floats, Traces

POINTS = 121


def estimated_goals(
    model: Model, prediction: Prediction, snapshot: Snapshot
) -> tuple[dict[str, float], dict[str, float]]:
    """Each limit's and each target's quantity now. One that cannot be estimated is left out."""
    if prediction.unpredictable or snapshot.estimate is None:
        return {}, {}
    limits, targets = (
        {name: float(values[0]) for name, values in group.items() if math.isfinite(values[0])}
        for group in model.goals(snapshot.estimate.mean[:, None], prediction.inputs)
    )
    return limits, targets


def gauges(model: Model, prediction: Prediction, snapshot: Snapshot) -> tuple[Gauge, ...]:
    profile = model.profile
    limits, targets = estimated_goals(model, prediction, snapshot)
    found = []
    for name in (name for name in limits if name in prediction.limits_in_force):
        idle, limit = prediction.idle_runs()[0], profile.envelope[name]
        rows = [row for row, side in enumerate(model.sides) if side.limit == name]
        middle = len(idle.failed) // 2
        gauge = Gauge(
            name=name,
            kind="limit",
            unit=limit.unit,
            value=limits[name],
            min=limit.min,
            max=limit.max,
            inside=bool(np.sort(idle.start[rows].max(axis=0))[middle] <= 0),
            leaves_in_s=prediction.leaves_in_s(name),
        )
        found.append(gauge)
    for name, value in targets.items():
        target = profile.targets[name]
        low, high = _band_of(target)
        inside = low <= value <= high
        found.append(
            Gauge(name=name, kind="target", unit=target.unit, value=value, min=low, max=high, inside=inside)
        )
    return tuple(found)


def forecast(profile: Profile, prediction: Prediction, at_s: float, attempt: Attempt) -> Forecast | None:
    if prediction.unpredictable:
        return None
    length_s = max(profile.horizons_s) + extension_s(profile, attempt)
    idle = prediction.traces((), POINTS, length_s)
    moved = prediction.traces(attempt.steps, POINTS, length_s) if attempt.values else []
    rows: list[tuple[Literal["limit", "target", "instrument"], str, str, float | None, float | None]] = []
    rows += [("limit", n, limit.unit, limit.min, limit.max) for n, limit in profile.envelope.items()]
    rows += [("target", n, target.unit, *_band_of(target)) for n, target in profile.targets.items()]
    rows += [("instrument", n, profile.instruments[n].unit, None, None) for n in idle[0].instruments]
    series = []
    for kind, name, unit, low, high in rows:
        no_action, with_action = (
            _band([getattr(t, f"{kind}s")[name] for t in runs]) for runs in (idle, moved)
        )
        if no_action:
            series.append(
                Series(
                    name=name,
                    kind=kind,
                    unit=unit,
                    min=low,
                    max=high,
                    no_action=no_action,
                    with_action=with_action,
                )
            )
    view = _plan_view(profile.drawing, idle[0], next(iter(moved), None)) if profile.drawing else None
    steps_s = (
        list(accumulate(step.after_s for step in attempt.steps)) if attempt.then or attempt.delay_s else []
    )
    return Forecast(
        at_s=at_s, times_s=idle[0].times_s.tolist(), series=series, steps_s=steps_s, plan_view=view
    )


def _band_of(target: Target) -> tuple[float, float]:
    return target.value - target.tolerance, target.value + target.tolerance


def _band(runs: list[Floats]) -> Band | None:
    """None if any member failed: a band of the survivors would look safer than it is."""
    if not runs or not np.isfinite(members := np.hstack(runs)).all():
        return None
    ordered = np.sort(members, axis=1)
    low, middle, high = (ordered[:, column].tolist() for column in (0, members.shape[1] // 2, -1))
    return Band(low=low, middle=middle, high=high)


def _plan_view(drawing: Drawing, idle: Traces, moved: Traces | None) -> PlanView | None:
    if not all(np.isfinite(traces.points).all() for traces in (idle, moved) if traces):
        return None
    _, *now = _points(np.median(idle.points[:, :, 0], axis=-1))
    return PlanView(
        unit=drawing.unit,
        x=drawing.x,
        y=drawing.y,
        zones={name: (zone.x, zone.y) for name, zone in drawing.zones.items()},
        body=now[: len(drawing.body)],
        markers=dict(zip(drawing.markers, now[len(drawing.body) :], strict=True)),
        no_action=_points(np.median(idle.points[0], axis=-1).T),
        with_action=_points(np.median(moved.points[0], axis=-1).T) if moved else None,
    )


def _points(pairs: Floats) -> list[Point]:
    return [(x, y) for x, y in pairs.tolist()]
