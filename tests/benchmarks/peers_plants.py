"""The benchmark's plants as a user of each peer would write them: on whole arrays, apart from the twin.

A state is a tuple of parts, each a number or a vector. `on` supplies one library's few functions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from profiles.loading import load_profile
from simulators.twin.model import Model
from simulators.twin.rollout import Change
from tests.conftest import DATA

MEMBERS = 256
SAMPLES = 61
# No peer solves delay equations. They get a Bessel filter of order 8 for each dead time, as four sections
# s² + damping·s + damping·pull, and are scored against the exact solution of those equations.
SECTIONS = (
    (5.677967897795185, 8.529815512244104),
    (8.736578434405217, 4.41468631738105),
    (10.409681581273293, 3.259921047559288),
    (11.175772086526306, 2.861298978782038),
)
ORDER = 2 * len(SECTIONS)


class Library(NamedTuple):
    exp: Callable
    sqrt: Callable
    min: Callable
    max: Callable
    join: Callable  # numbers and vectors, end to end


def reactor(on, state, p):
    c, temperature = state
    reaction = p["k0"] * on.exp(-p["theta"] / temperature) * c
    turnover, capacity = p["q"] / p["V"], p["rho"] * p["Cp"]
    heating = p["H"] / capacity * reaction + p["UA"] / (p["V"] * capacity) * (p["Tc"] - temperature)
    return (turnover * (p["cf"] - c) - reaction, turnover * (p["Tf"] - temperature) + heating), (temperature,)


def tanks(on, state, p):
    o1, o2, o3, o4 = (p[f"a{i}"] * on.sqrt(2 * p["g"] * on.max(h, 0)) for i, h in enumerate(state, 1))
    first, second = p["k1"] * p["v1"], p["k2"] * p["v2"]
    flows = (
        p["gamma1"] * first + o3 - o1,
        p["gamma2"] * second + o4 - o2,
        (1 - p["gamma2"]) * second - o3,
        (1 - p["gamma1"]) * first - o4,
    )
    return tuple(flow / p[f"A{i}"] for i, flow in enumerate(flows, 1)), state[:2]


def _one_minute_late(on, source, hidden):
    """The filter's output with its smear taken back out, and its rates."""
    rates = []
    for i, (damping, pull) in enumerate(SECTIONS):
        lead, output = hidden[2 * i], hidden[2 * i + 1]
        rates += [pull * (source - output), damping * (lead - output)]
        source = output
    return source - damping / (4 * ORDER - 2) * (rates[-2] - rates[-1]), on.join(*rates)


def column(on, state, p):
    x, holdup, top_trim, bottom_trim, top_hidden, bottom_hidden = state
    top, top_rates = _one_minute_late(on, x[40], top_hidden)
    bottom, bottom_rates = _one_minute_late(on, x[0], bottom_hidden)
    top, bottom = p.get("delayed", (top, bottom))
    top_move = p["top_gain"] * (p["purity_setpoint"] / 100 - top) + top_trim
    reflux = on.min(on.max(p["base_reflux"] + p["top_auto"] * top_move, 0.5), 6)
    wanted = p["base_boilup"] + p["bottom_auto"] * (p["bottom_gain"] * (0.01 - bottom) + bottom_trim)
    standby = p["boilup_per_standby"] * on.max(p["standby"] + p["standby_error"], 0)
    boilup = on.min(on.max(wanted, 1), p["boilup_per_bar"] * p["steam"] + standby)
    feed = p["feed_setpoint"] + p["feed_error"]
    top_vapour, none = boilup + (1 - p["q"]) * feed, 0 * x[0]

    y = p["alpha"] * x[:40] / (1 + (p["alpha"] - 1) * x[:40])
    spill = (holdup - p["holdup"]) / p["tray_lag"]
    down = on.join(3.70629 + spill[1:21], 2.70629 + spill[21:40], reflux)
    up = on.join(boilup + 0 * y[:20], top_vapour + 0 * y[20:])
    bottoms, distillate = (0.5 + p["level_gain"] * (holdup[i] - p["holdup"]) for i in (0, 40))
    fed = on.join(0 * x[:20], feed + none, 0 * x[21:])
    total = on.join(down - up, -distillate) - on.join(bottoms, down - up) + fed
    light = on.join(down * (x[1:] - x[:40]) - up * (y - x[:40]), none) + on.join(none, up * (y - x[1:]))
    trims = (
        (reflux - p["base_reflux"] - top_trim) / p["top_reset"],
        (boilup - p["base_boilup"] - bottom_trim) / p["bottom_reset"],
    )
    rates = ((light + fed * (p["z"] - x)) / holdup, total, *trims, top_rates, bottom_rates)
    return rates, (100 * x[0], 100 * x[40], p["tray_resistance"] * top_vapour**2)


def _column_parts():
    stages = [[f"{letter}{i}" for i in range(1, 42)] for letter in "xM"]
    hidden = [[f"delay {n}.{i + 1}" for i in range(ORDER)] for n in (2, 1)]
    return (*stages, "top_trim", "bottom_trim", *hidden)


class Case:
    """One job for every solver: these members, from this move, to the horizon."""

    def __init__(self, name, source, move, equations=None, parts=(), narrowing=0.1, delayed=()):
        """A profile declares what is known before any reading. An estimate is narrower."""
        self.name, self.source, self._equations = name, source, equations
        self.delayed = list(delayed)  # the rows of the state that are read one unit of time late
        self.model = model = Model(load_profile(source))
        self.before = {name: model.profile.tags[tag].start for name, tag in model.profile.inputs.items()}
        self.plan = (Change(0.0, move),)
        self.sd = narrowing * model.sd
        self.members = self.drawn(MEMBERS)
        self.signs = np.array([1.0 if side.kind == "max" else -1.0 for side in model.sides])
        self.bounds = np.array([side.bound for side in model.sides])

        # The same, as the peers take it.
        self.times = np.linspace(0, model.profile.consequence.horizon / model.profile.model.unit_s, SAMPLES)
        row = model.variables.index
        self.initial = self.members[[row(n) for part in parts for n in np.atleast_1d(part)]]
        self._uncertain = [name for name in model.variables[len(model.states) :] if model.sd[row(name)]]
        self.parameters = self.members[[row(name) for name in self._uncertain]]
        self._fixed = dict(zip(model.variables, model.mean.tolist(), strict=True)) | self.before | move
        ends = np.cumsum([np.size(part) for part in parts]).tolist()
        self._places = [
            end - 1 if isinstance(part, str) else slice(end - len(part), end)
            for part, end in zip(parts, ends, strict=True)
        ]

    @property
    def absolute(self):
        """A peer's absolute tolerance, for a relative one of 1."""
        return 0.01 * np.median(abs(self.initial))

    def drawn(self, count):
        noise = np.random.default_rng(0).standard_normal((len(self.sd), count))
        return self.model.start(self.before, self.model.mean[:, None] + self.sd[:, None] * noise)

    def split(self, flat):
        return tuple(flat[place] for place in self._places)

    def equations(self, on, state, parameters, **more):
        """The rates of the parts, and the limited quantities."""
        return self._equations(
            on, state, self._fixed | more | {n: parameters[i] for i, n in enumerate(self._uncertain)}
        )


def cases():
    textbook, levels = DATA / "textbook_reactor.toml", DATA / "quadruple_tank_minimum_phase.toml"
    return [
        Case("reactor, calm", textbook, {"Tc": 295.0}, reactor, ("c", "T"), narrowing=1),
        Case("reactor, runaway", textbook, {"Tc": 305.0}, reactor, ("c", "T"), narrowing=1),
        Case("column", "column", {"feed_setpoint": 1.2}, column, _column_parts(), delayed=(40, 0)),
        Case("quadruple tank", levels, {"v1": 4.5}, tanks, ("h1", "h2", "h3", "h4")),
    ]
