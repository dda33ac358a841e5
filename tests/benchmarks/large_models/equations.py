"""The families' equations on whole vectors, written apart from their profiles: for peers and as truth."""

import math

import numpy as np
from scipy.integrate import solve_ivp

FEED = 50.0


def rates_of(family, count, join=np.concatenate, exp=np.exp):
    """A function of the states, the constants (disturbances, then the parameter) and the feed as a vector."""
    own = np.arange(count)
    if family == "chain":
        before, is_first = np.append(count, own[:-1]), 1.0 * (own == 0)
        return lambda x, p, u: (join([x, u])[before] + p[0] * is_first - x) / p[1]
    if family == "recycle":
        unit, is_first, units = own // 20, 1.0 * (own % 20 == 0), count // 20
        source = np.where(is_first, np.where(unit > 0, 20 * ((unit - 1) // 2) + 19, count), own - 1)
        inner, outer = 20 * unit + 12, 20 * np.minimum(unit + 3, units - 1) + 19
        lags = np.random.default_rng(0).uniform(4, 20, count).round(2)

        def recycle(x, p, u):
            fed = join([x, u])[source]
            inlet = fed + (0.2 * x[inner] + 0.1 * x[outer] - 0.3 * fed + p[unit]) * is_first
            return (inlet - x) / lags - p[units] * (exp((x - 50) / 40) - 1)

        return recycle
    side = math.isqrt(count)
    row, column = np.divmod(own, side)
    near = [np.where(row > 0, own - side, count), np.where(row < side - 1, own + side, own)]
    near += [np.where(column > 0, own - 1, own), np.where(column < side - 1, own + 1, own)]
    return lambda x, p, u: p[1] * (sum(join([x, u])[each] for each in near) - 4 * x) + (p[0] - x) / 900


def course(family, states, constants, feed, times_s, tolerance=1e-8):
    """[state, time], by SciPy's DOP853."""
    rates, feed = rates_of(family, len(states)), np.array([feed])
    options = {"t_eval": times_s, "rtol": tolerance, "atol": tolerance}
    return solve_ivp(lambda _, x: rates(x, constants, feed), (0, times_s[-1]), states, "DOP853", **options).y


def limited_state(table):
    return int(table["envelope"]["hot"]["of"].removeprefix("x"))


def proposal(feed):
    move = {"decision": "act", "action": "feed", "objective": "product", "set": {"U": feed}}
    return {"id": f"feed-{feed:g}".replace(".", "_"), "reason": "A benchmark.", "evidence": [], **move}
