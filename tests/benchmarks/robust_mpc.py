"""The search against do-mpc's robust multi-stage controller, on the upsets of the closed-loop study.

    python -m tests.benchmarks.robust_mpc PLANT [UPSETS [FIRST_SEED]]

The controller is given more than the search has: the true states and disturbances, whichever instrument has
failed, and no gate. The same people sign and make its moves. Building its problem is not timed.
"""

import ast
import asyncio
import sys
import time
import warnings
from functools import reduce
from statistics import median
from typing import NamedTuple

import casadi
import numpy as np

from tests.benchmarks import closed_loop
from tests.benchmarks.upsets import upset

with warnings.catch_warnings(action="ignore"):  # of optional features that are not installed
    import do_mpc

SCENARIO_SDS = (0, 2, -2)
BREACH_PENALTY, MOVE_PENALTY = 1e3, 1.0
BACK_OFF = 0.03  # of a bound, since the scenarios do not cover every uncertainty


class Tuning(NamedTuple):
    uncertain: tuple  # parameters, each with three values: the scenario tree branches once
    step_s: float
    steps: int
    elements: int  # of second-degree Radau collocation, in a step
    rounding: float  # of the corners of min, max and clip, which the solver cannot take sharp


TUNINGS = {
    "reactor": Tuning(("k0", "UA"), 120, 20, 2, 0.5),
    "column": Tuning(("boilup_per_bar",), 240, 10, 1, 0.03),
}


class Controller:
    def __init__(self, profile, tuning):
        self._profile, self._disturbances = profile, {}
        causes = (cause for hazard in profile.hazards.values() for cause in hazard.causes.values())
        actions = (profile.actions[name] for cause in causes for name in cause.responses)
        moved = {name: action for action in actions for name in action.actuators}
        self.moved = {
            n: action
            for n, action in moved.items()
            if "MANUAL" not in str(profile.actuators[n].writable_when)
        }
        model, limits, cost = self._model(tuning)
        self._mpc = mpc = do_mpc.controller.MPC(model)
        mpc.settings.n_horizon, mpc.settings.n_robust = tuning.steps, 1
        mpc.settings.t_step, mpc.settings.collocation_ni = (
            tuning.step_s / profile.model.unit_s,
            tuning.elements,
        )
        mpc.settings.nlpsol_opts = {"ipopt.max_iter": 300, "ipopt.tol": 1e-4}
        mpc.settings.supress_ipopt_output()
        mpc.set_objective(lterm=model.aux[cost], mterm=casadi.DM(0))
        mpc.set_rterm(**{n: MOVE_PENALTY / profile.actuators[n].span ** 2 for n in self.moved})
        for name in limits:
            mpc.set_nl_cons(
                name, model.aux[name], -BACK_OFF, soft_constraint=True, penalty_term_cons=BREACH_PENALTY
            )
        for name, action in self.moved.items():
            tag = profile.actuators[name]
            furthest = action.max_travel.amount if action.max_travel else tag.span
            declared = [action.safe_state.set[name]] if action.safe_state else []
            ends = np.clip([tag.start - furthest, tag.start + furthest, *declared], *tag.bounds)
            mpc.bounds["lower", "_u", name], mpc.bounds["upper", "_u", name] = ends.min(), ends.max()
        for name, state in profile.model.states.items():
            mpc.scaling["_x", name] = max(abs(state.value), state.sd)
        parameters = {name: profile.model.parameters[name] for name in tuning.uncertain}
        mpc.set_uncertainty_values(
            **{n: p.value + p.sd * np.array(SCENARIO_SDS) for n, p in parameters.items()}
        )
        self._forecast = mpc.get_tvp_template()
        mpc.set_tvp_fun(lambda _: self._forecast)
        mpc.setup()

    def _model(self, tuning):
        """The profile's own equations. do-mpc has no dead time, so that is left out."""
        profile, model = self._profile, do_mpc.model.Model("continuous", "SX")

        def larger(a, b):
            return (a + b + casadi.sqrt((a - b) ** 2 + tuning.rounding**2)) / 2

        names = {
            "exp": casadi.exp,
            "max": lambda *terms: reduce(larger, terms),
            "clip": lambda value, low, high: -larger(-larger(value, low), -high),
            "delay": lambda value, _: value,
        }
        names |= {name: each.value for name, each in profile.model.parameters.items()}
        names |= {name: model.set_variable("_p", name) for name in tuning.uncertain}
        names |= {name: model.set_variable("_x", name) for name in profile.model.states}
        names |= {name: model.set_variable("_tvp", name) for name in profile.model.disturbances}
        for name, tag in profile.inputs.items():
            names[name] = model.set_variable("_u", tag) if tag in self.moved else profile.tags[tag].start

        def term(expression):
            tree = ast.fix_missing_locations(ast.Expression(expression.tree))
            return eval(compile(tree, "profile", "eval"), {"__builtins__": {}}, names)

        for name in profile.model.equation_order:
            names[name] = term(profile.model.equations[name])
        for name, state in profile.model.states.items():
            model.set_rhs(name, term(state.rate))
        for name, limit in profile.envelope.items():
            excess = term(limit.of) / limit.max - 1 if limit.min is None else 1 - term(limit.of) / limit.min
            model.set_expression(name, excess * (1 if limit.min is None else 10))
        misses = (t.weight * ((term(t.of) - t.value) / t.tolerance) ** 2 for t in profile.targets.values())
        model.set_expression("cost", sum(misses) / 100)
        model.setup()
        return model, list(profile.envelope), "cost"

    def move(self, process, is_first):
        plants, rows = process.plants, process.truth.program.constant_rows
        for name in self._profile.model.disturbances:
            self._forecast["_tvp", :, name] = (plants.scheduled(rows[name]) + plants.batch.walk[rows[name]])[
                0
            ]
        states, mpc = plants.batch.states.copy(), self._mpc
        inputs = [name for name in mpc.model.u.keys() if name in self.moved]  # noqa: SIM118
        if is_first:
            mpc.reset_history()
            mpc.x0, mpc.u0 = states, np.array([self._profile.actuators[name].start for name in inputs])
            mpc.set_initial_guess()
        return dict(zip(inputs, mpc.make_step(states)[:, 0].tolist(), strict=True))


def controlled(controller, drawn):
    """Whether it holds the plant, and each solution's CPU time. It solves again once its move is made."""
    process, times_s, move, due_s = drawn.process.copies(1), [], {}, drawn.from_s + drawn.setup.scan_s
    while process.is_held[0] and process.now_s < drawn.followed_s:
        if due_s <= process.now_s < drawn.from_s + drawn.setup.mended_s + 2 * drawn.reaction_s:
            process.plants, began_s = process.truth.write(process.plants, move), time.process_time()
            move, due_s = controller.move(process, not times_s), process.now_s + 2 * drawn.reaction_s
            times_s.append(time.process_time() - began_s)
        process.scan()
    return bool(process.is_held[0]), times_s


def main(name, count=10, first=0):
    model, rows = closed_loop.model_of(name), {"do-mpc": [], "plantgate": []}
    controller = Controller(model.profile, TUNINGS[name])
    for seed in range(int(first), int(first) + int(count)):
        drawn = upset(name, seed)
        rows["do-mpc"].append(controlled(controller, drawn))
        result = asyncio.run(closed_loop.run(model, drawn, seed))
        rows["plantgate"].append((result.is_held, result.rescue_s))
        for who, [*_, (is_held, times_s)] in rows.items():
            print(
                f"{seed}: {who}: {'held' if is_held else 'lost'},", *(f"{s:.2f}" for s in times_s), flush=True
            )
    for who, results in rows.items():
        firsts_s, all_s = [s[0] for _, s in results if s], [s for _, some in results for s in some]
        print(
            f"{who}: {sum(is_held for is_held, _ in results)} of {len(results)} held. CPU time: median"
            f" {median(firsts_s):.3f} s for an upset's first plan, {median(all_s):.3f} s for any, and"
            f" {median(sum(s) for _, s in results):.2f} s for all of an upset's."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
