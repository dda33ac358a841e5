"""Families of plants that can be made at any size, as profiles. Each has a feed U and a limit `hot`."""

import json
import math

import numpy as np

from profiles.loading import restore_profile


def _table(name, rates, instruments, hot, model, values=None, *, horizon="1h", gauge=None, state=None):
    """The instruments are spread evenly over the states, and the last state has one."""
    count = len(rates)
    read = np.unique(np.linspace(count - 1, 0, instruments, endpoint=False).round().astype(int)).tolist()
    gauge = {"range": [0, 100], "noise": 0.1, **(gauge or {})}
    states = {
        f"x{n}": {"value": 50 if values is None else values[n], "sd": 2, "rate": rate, **(state or {})}
        for n, rate in enumerate(rates)
    }
    return {
        **{"format": 1, "name": f"{name}-{count}", "version": "1", "consequence": {"horizon": horizon}},
        "connection": {"security": "none", "scan": "1s"},
        "instruments": {f"X{n}": gauge | {"measures": f"x{n}"} for n in read},
        "actuators": {"U": {"range": [0, 100], "drives": "u", "initial": 50}},
        "envelope": {"hot": {"of": f"x{hot}", "max": 70}},
        "targets": {"product": {"of": f"x{hot}", "value": 60, "tolerance": 1, "responses": ["feed"]}},
        "actions": {"feed": {"actuators": ["U"], "authority": "operator", "reversible": True}},
        "model": model | {"states": states},
    }


def chain(count, instruments, lag=10.0, **options):
    """Lags in a row. One uncertain time constant is shared by all."""
    rates = ["(u + load - x0) / lag", *(f"(x{n - 1} - x{n}) / lag" for n in range(1, count))]
    model = {
        "parameters": {"lag": {"value": lag, "sd": lag / 10}},
        "disturbances": {"load": {"value": 0, "sd": 2, "drift": 0.01}},
    }
    return _table("chain", rates, instruments, min(count - 1, 150), model, **options)


def recycle(count, instruments, **options):
    """Units of 20 stirred tanks with a reaction. Each has its own disturbance, and two recycles."""
    units, rates, random = count // 20, [], np.random.default_rng(0)
    for unit in range(units):
        first = 20 * unit
        source = f"x{10 * (unit - 1) // 20 * 20 + 19}" if unit else "u"  # each unit feeds two others
        returned = f"x{20 * min(unit + 3, units - 1) + 19}"
        inlets = [f"0.7 * {source} + 0.2 * x{first + 12} + 0.1 * {returned} + load{unit}"]
        inlets += [f"x{n - 1}" for n in range(first + 1, first + 20)]
        rates += [
            f"({inlet} - x{n}) / {random.uniform(4, 20):.2f} - k * (exp((x{n} - 50) / 40) - 1)"
            for n, inlet in enumerate(inlets, first)
        ]
    model = {
        "parameters": {"k": {"value": 0.01, "sd": 0.002}},
        "disturbances": {f"load{unit}": {"value": 0, "sd": 1, "drift": 0.005} for unit in range(units)},
    }
    return _table("recycle", rates, instruments, 19, model, **options)


def grid(count, instruments, **options):
    """Heat conduction in a square plate that is heated along one edge, and loses heat to the air."""
    side, rates = round(math.sqrt(count)), []
    for row, column in np.ndindex(side, side):
        near = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
        others = [f"x{r * side + c}" if r >= 0 else "u" for r, c in near if r < side and 0 <= c < side]
        own = f"x{row * side + column}"
        rates.append(f"k * ({' + '.join(others)} - {len(others)} * {own}) + (air - {own}) / 900")
    model = {
        "parameters": {"k": {"value": 0.03, "sd": 0.003}},
        "disturbances": {"air": {"value": 50, "sd": 2, "drift": 0.01}},
    }
    return _table("grid", rates, instruments, side + side // 2, model, **options)


def chained_equations(count):
    """One state, whose rate is the last of many equations that each read the one before."""
    table = chain(1, 1)
    equations = {
        f"e{n}": f"0.999 * e{n - 1} + {1e-3 + 1e-7 * n} * tanh(x0 / {n + 50})" for n in range(1, count)
    }
    table["model"]["equations"] = {"e0": "u + load", **equations}
    table["model"]["states"]["x0"]["rate"] = f"(e{count - 1} - x0) / lag"
    return table


FAMILIES = {"chain": chain, "recycle": recycle, "grid": grid}


def profile_from(table):
    return restore_profile(json.dumps(table))
