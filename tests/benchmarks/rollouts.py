"""Roll-outs beside CasADi, diffrax and SciPy at equal error, and a whole verdict beside the fastest of them.

Give parts of case names to run only those: `python -m tests.benchmarks.rollouts calm tank`.
"""

import importlib.util
import math
import sys
import time
from typing import NamedTuple

import numpy as np

from simulators.twin.ensemble import TOLERANCE, Ensemble
from simulators.twin.launcher import CORES
from tests.benchmarks import peers
from tests.benchmarks.peers_plants import cases
from tests.benchmarks.timing import best_time, print_table, show_time
from tests.benchmarks.verdicts import MANY, Hearings

TOLERANCES = [10 ** (-halves / 2) for halves in range(4, 25)]
# A peer's error counts as equal up to this multiple of the twin's, since tolerances come in steps.
ERROR_ALLOWANCE = 2
SCIPY_MEMBERS = 8  # it solves one at a time, so its time is scaled up from these


class Result(NamedTuple):
    solver: str
    setup: str
    tolerance: float
    errors: np.ndarray  # [member]
    seconds: float


class Truth:
    """A member's error is the worst of its limits' peaks and final values, relative to the bound."""

    def __init__(self, case, delayed=()):
        self._signs, self._bounds = case.signs[:, None], case.bounds[:, None]
        samples, self._peak = peers.reference(case, delayed)
        self._excess = self._signs * (samples - self._bounds)

    def of_rollout(self, rollout):
        return self._worst(rollout.peak - self._peak, rollout.end - self._excess[-1])

    def of_samples(self, samples):
        """A peer is not charged for a peak that falls between its samples."""
        found, truth = self._signs * (samples - self._bounds), self._excess[..., : samples.shape[-1]]
        return self._worst(found.max(axis=0) - truth.max(axis=0), found[-1] - truth[-1])

    def _worst(self, *gaps):
        return np.nan_to_num(np.max(np.abs(gaps) / abs(self._bounds), axis=(0, 1)), nan=math.inf)


def loosest(at, truth, allowed, to_beat_s):
    """The loosest tolerance that is accurate enough, with its solve and errors; None if it cannot win."""
    tier_info, too_loose, found = TOLERANCES.index(TOLERANCE), -1, None
    at(TOLERANCE)()  # so that compiling is not taken for slowness
    while too_loose < tier_info < len(TOLERANCES):
        solve, began = at(TOLERANCES[tier_info]), time.perf_counter()
        errors = truth.of_samples(solve())
        excess = np.median(errors) / allowed
        if excess <= 1:
            found, tier_info = (TOLERANCES[tier_info], solve, errors), tier_info - 1
        elif found or time.perf_counter() - began > 1.5 * to_beat_s:
            break
        else:  # error is roughly in proportion to tolerance
            too_loose, tier_info = tier_info, tier_info + max(1, int(2 * math.log10(min(excess, 100))))
    return found


def fastest(solver, setups, truth, allowed, scale=1.0):
    best = None
    for name, at in setups:
        if found := loosest(at, truth, allowed, best.seconds if best else math.inf):
            tolerance, solve, errors = found
            seconds = scale * best_time(solve, at_least=2)
            if best is None or seconds < best.seconds:
                best = Result(solver, name, tolerance, errors, seconds)
    if best is None:
        print(f"{solver} is left out: no tolerance made it accurate enough.")
    return best


def race(case):
    """The twin's result, and each peer's best."""
    truth, ensemble = Truth(case), Ensemble(case.model, case.members, case.before)
    errors = (Truth(case, case.delayed) if case.delayed else truth).of_rollout(ensemble.roll([case.plan])[0])
    twin = Result("plantgate", "default", TOLERANCE, errors, best_time(lambda: ensemble.roll([case.plan])))
    allowed = ERROR_ALLOWANCE * np.median(errors)
    others = [
        fastest("SciPy", peers.scipy_setups(case, SCIPY_MEMBERS), truth, allowed, len(errors) / SCIPY_MEMBERS)
    ]
    for solver, setups in (("CasADi", peers.casadi_setups), ("diffrax", peers.diffrax_setups)):
        if importlib.util.find_spec(solver.lower()):
            others.append(fastest(solver, setups(case), truth, allowed))
        else:
            print(f"{solver} is left out: install the `bench` extra.")
    return twin, sorted(filter(None, others), key=lambda result: result.seconds)


def against(peer, twin, case):
    hearings = Hearings(case)
    extra_s = hearings.seconds_through_check(MANY) - hearings.seconds_through_check(1)
    verdicts_s = (hearings.seconds(1), hearings.seconds(MANY) / MANY, extra_s / (MANY - 1))
    shares = (f"{show_time(seconds)} ({seconds / peer.seconds:.2f})" for seconds in verdicts_s)
    return case.name, peer.solver, show_time(peer.seconds), f"{peer.seconds / twin.seconds:.1f}×", *shares


def main(wanted):
    summary = []
    for case in cases():
        if wanted and not any(word in case.name for word in wanted):
            continue
        twin, others = race(case)
        print_table(
            f"{case.name}: {len(twin.errors)} members on {CORES} cores",
            ("Solver", "Best set-up", "Tolerance", "Median error", "Worst error", "Time", "× plantgate"),
            [
                (*r[:2], f"{r.tolerance:.0e}", f"{np.median(r.errors):.1e}", f"{r.errors.max():.1e}",
                 show_time(r.seconds), f"{r.seconds / twin.seconds:.1f}")
                for r in (twin, *others)
            ],
        )  # fmt: skip
        summary.append(against(others[0], twin, case))
    print_table(
        "Against the fastest peer; in brackets, a whole verdict as a share of the peer's bare roll-out",
        ("Case", "Peer", "Its time", "Speed-up", "First verdict", f"Each of {MANY}", "Each more in `check`"),
        summary,
    )


if __name__ == "__main__":
    main(sys.argv[1:])
