"""Roll-outs of each family at 1 and 10 times the size, beside diffrax and CasADi at equal error.

All are timed in processor time on one thread, for 32 members. CasADi solves one member at a time, so its
time is scaled up from a few.
"""

import os
import sys
import time

import numpy as np

from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Change
from tests.benchmarks.large_models.equations import FEED, course, limited_state, rates_of
from tests.benchmarks.timing import best_time, print_table, show_time
from tests.simulators.twin.families import FAMILIES, profile_from

MEMBERS, CHECKED, MOVED_FEED = 32, 4, 60.0
TIMES_S = np.linspace(0, 3600, 61)
TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
# A peer's error counts as equal up to this multiple of ours, and none need be under the second figure.
ERROR_ALLOWANCE, GOOD_ENOUGH = 2, 1e-6


def diffrax_solver(family, states, constants, limited):
    os.environ.update(EQX_ON_ERROR="nan", JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
    import diffrax
    import jax
    import jax.numpy as jnp

    rates = rates_of(family, len(states), jnp.concatenate, jnp.exp)

    def member(initial, own, tolerance):
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda _, x, p: rates(x, p, jnp.array([MOVED_FEED]))),
            *(diffrax.Tsit5(), 0.0, TIMES_S[-1], None, initial, own),
            saveat=diffrax.SaveAt(ts=TIMES_S, fn=lambda _, x, p: x[limited]),
            stepsize_controller=diffrax.PIDController(tolerance, tolerance),
            adjoint=diffrax.ForwardMode(),
        ).ys

    solve = jax.jit(jax.vmap(member, (0, 0, None)))
    return lambda tolerance: lambda: np.asarray(solve(states.T, constants.T, tolerance))


def casadi_solver(family, states, constants, limited):
    import casadi

    x, p = casadi.SX.sym("x", len(states)), casadi.SX.sym("p", len(constants))
    rates = rates_of(family, len(states), casadi.vcat, casadi.exp)(x, p, MOVED_FEED)

    def at(tolerance):
        options = {"reltol": tolerance, "abstol": tolerance, "linear_solver": "csparse"}
        solve = casadi.integrator("solve", "cvodes", {"x": x, "p": p, "ode": rates}, 0, TIMES_S, options)
        return lambda: np.vstack(
            [solve(x0=states[:, m], p=constants[:, m])["xf"][limited, :].full() for m in range(CHECKED)]
        )

    return at


def row(family, count):
    table = FAMILIES[family](count, 1)
    model, limited = Model(profile_from(table)), limited_state(table)
    batch = model.mean[:, None] + model.sd[:, None] * np.random.default_rng(0).standard_normal(
        (len(model.mean), MEMBERS)
    )
    states, constants = np.split(batch, [len(model.states)])
    truth = np.array(
        [
            course(family, states[:, m], constants[:, m], MOVED_FEED, TIMES_S, 1e-11)[limited]
            for m in range(CHECKED)
        ]
    )

    def error(samples):
        return np.abs(samples[:CHECKED] - truth).max() / 70

    ensemble, plan = Ensemble(model, batch, {"u": FEED}, threads=1), (Change(0.0, {"u": MOVED_FEED}),)
    own_error = error(ensemble.trace(plan).limits["hot"].T)
    own_s = best_time(lambda: ensemble.roll([plan]), clock=time.process_time, spend_s=0)
    cells = [family, f"{len(states):,}", show_time(own_s), f"{own_error:.0e}"]
    for solver in (diffrax_solver, casadi_solver):
        at = solver(family, states, constants, limited)
        for solve in map(at, TOLERANCES):
            if error(samples := solve()) <= max(ERROR_ALLOWANCE * own_error, GOOD_ENOUGH):
                break
        seconds = best_time(solve, at_least=1, clock=time.process_time, spend_s=0) * MEMBERS / len(samples)
        cells += [f"{show_time(seconds)} ({seconds / own_s:.1f}×)", f"{error(samples):.0e}"]
    return cells


def main():
    sizes = list(map(int, sys.argv[1:])) or [200, 2000]
    headings = ("Family", "States", "plantgate", "Error", "diffrax", "Error", "CasADi", "Error")
    print_table("32 members", headings, [row(family, count) for family in FAMILIES for count in sizes])


if __name__ == "__main__":
    main()
