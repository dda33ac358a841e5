"""A history of each black box, and moves in new situations with what the plant then does.

The limits are the 5th and 95th percentiles of the history. Moves are drawn from the range that the operators
used. A move is harmful if the plant, starting inside, leaves a limit within the horizon. It is clear if its
margin to every limit stays over a third of the distance from the middle.
"""

import pickle
from typing import NamedTuple

import numpy as np

from tests.benchmarks.black_boxes import STEPS_IN_HORIZON, operate, plants
from tests.histories import tag_list

HORIZONS, LATER_HORIZONS, LEAD_IN, SITUATIONS = 100, 40, 5, 30
DRAWN, KEPT = 48, 6  # moves in a situation, and of each label
FOLLOWED = 5  # horizons


class LabelledMove(NamedTuple):
    values: dict
    is_harmful: bool
    margin: float
    # A harmful move that does harm only through an upset after it. Or a clear one that is not clear if it
    # stops after its first write, or that leaves a limit if it is held for five horizons.
    is_borderline: bool


class BlackBoxCases(NamedTuple):
    text: str  # the tag list
    outputs: list
    history: dict
    later: dict  # more history, for scoring forecasts
    situations: list  # of readings, each with its moves


def cases_of(name, situations, folder):
    """Kept in the folder, since some of the plants are slow."""
    path = folder / f"{name}-{situations}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(_cases(plants()[name](), situations)))
    return pickle.loads(path.read_bytes())


def _cases(plant, situations):
    history, later = (
        _columns(plant, *(part[..., 0] for part in operate(plant, horizons * STEPS_IN_HORIZON, seed)[1::2]))
        for horizons, seed in ((HORIZONS, 1), (LATER_HORIZONS, 4))
    )
    step_s = plant.step * plant.unit_s
    ranges = {n: (v.min() - 2 * np.ptp(v), v.max() + 2 * np.ptp(v)) for n, v in history.items()}
    limits = {n: np.quantile(history[n], [0.05, 0.95]).tolist() for n in plant.outputs}
    text = tag_list(
        {n: ranges[n] for n in (*plant.outputs, "load")},
        {n: ranges[n] for n in plant.actuators},
        limits,
        horizon_s=STEPS_IN_HORIZON * step_s,
        step_s=step_s,
    )
    x, u, d, read = operate(plant, LEAD_IN * STEPS_IN_HORIZON, seed=2, runs=2 * situations)
    u[-1], random = u[-2], np.random.default_rng(3)
    inside = _margins(plant, limits, x[-1], u[-1], d[-1], steps=0) > 0
    found = [
        (
            _columns(plant, u[..., run], read[..., run]),
            _moves(plant, limits, *(part[-1, :, run, None] for part in (x, u, d)), random),
        )
        for run in np.flatnonzero(inside)[:situations]
    ]
    return BlackBoxCases(text, list(plant.outputs), history, later, found)


def _moves(plant, limits, x, u, d, random):
    def margins(moves, **options):
        many = (np.repeat(part, moves.shape[1], axis=1) for part in (x, d))
        return (
            _margins(plant, limits, next(many), moves, next(many), **options) if moves.size else np.empty(0)
        )

    low, high = np.array(list(plant.actuators.values()), float).T[:, :, None]
    moves = random.uniform(low, high, (len(low), DRAWN))
    least = margins(moves, random=random)
    harmful, clear = np.flatnonzero(least < 0)[:KEPT], np.flatnonzero(least > 1 / 3)[:KEPT]
    stopped = np.vstack([moves[:1, clear], np.repeat(u[1:], len(clear), axis=1)])
    worst = np.minimum(margins(stopped) - 1 / 3, margins(moves[:, clear], steps=FOLLOWED * STEPS_IN_HORIZON))
    borderline = [*(margins(moves[:, harmful]) >= 0), *(worst < 0)]
    return [
        LabelledMove(
            dict(zip(plant.actuators, moves[:, n].tolist(), strict=True)), least[n] < 0, least[n], flag
        )
        for n, flag in zip([*harmful, *clear], borderline, strict=True)
    ]


def _margins(plant, limits, x, u, d, steps=STEPS_IN_HORIZON, random=None):
    """For each run, the least distance to a limit, as a share of the half-width. Upsets need `random`."""
    low, high = np.array(list(limits.values())).T[:, :, None]
    paths = [x[list(plant.outputs.values())]]
    for _ in range(steps):
        x, d = plant.advance(x, u, d), plant.wandered(d, random) if random else d
        paths.append(x[list(plant.outputs.values())])
    return (np.minimum(paths - low, high - paths) / ((high - low) / 2)).min(axis=(0, 1))


def _columns(plant, actuators, readings):
    times = {"time": np.arange(len(readings)) * plant.step * plant.unit_s}
    names = [*plant.actuators, *plant.outputs, "load"]
    return times | dict(zip(names, np.hstack([actuators, readings]).T, strict=True))
