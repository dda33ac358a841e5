"""Decides when nothing that the profile allows explains the readings, and when they fit again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import Step
from simulators.twin.estimator.layout import Layout
from simulators.twin.rollout import Floats

# How far from its declared value a constant may be, in declared spreads. Upsets take disturbances far.
PARAMETER_REACH = 6.0
DISTURBANCE_REACH = 25.0
# The calibration error that any gauge is allowed, as a share of its range.
TOLERATED_BIAS = 0.03
# Less, if the model may be what is off and a limit would be misjudged by that much.
UNCHECKED_BIAS = 0.005
# Strain is unexplained movement, in tolerances. Trust goes above 1, and returns once it has faded to this.
RECOVERED = 0.5
MOST_STRAIN = 2.0
FADES_IN_STEPS = 15
FADES_IN_SAMPLES = 6
# After a jump of the plant itself, the readings must fit a fresh start for this long, and this often.
SETTLES_S, SETTLES_IN_SAMPLES = 10.0, 5


class Distrust(NamedTuple):
    why: str
    began: Step


class Shock(NamedTuple):
    """The latest jump that two gauges agreed on, until it has settled."""

    instrument: str
    at_s: float
    distrust: Distrust
    samples: int = 0

    def after(self, step: Step) -> "Shock | None":
        times_s = [s.taken_s for s in step.samples.get(self.instrument, ()) if s.taken_s > self.at_s]
        samples = self.samples + len(times_s)
        has_settled = times_s and samples >= SETTLES_IN_SAMPLES and max(times_s) - self.at_s >= SETTLES_S
        return None if has_settled else self._replace(samples=samples)


class Trust(NamedTuple):
    strain: dict[str, float] = {}  # by complaint
    distrust: Distrust | None = None
    shock: Shock | None = None

    def shaken(self, layout: Layout, step: Step, instrument: str) -> "Trust":
        distrust = self.shock.distrust if self.shock else Distrust(unexplained(layout, instrument), step)
        return self._replace(shock=Shock(instrument, step.samples[instrument][0].taken_s, distrust))

    def after(self, layout: Layout, step: Step, complaints: dict[str, float]) -> "Trust":
        if not (self.strain or complaints or self.shock):
            return self
        shock = self.shock.after(step) if self.shock else None
        # Only readings that fit can restore trust; silence cannot.
        faded = (
            min(step.seconds / (FADES_IN_STEPS * layout.step_s), 1 / FADES_IN_SAMPLES) if step.samples else 0
        )
        strain = {why: left for why, old in self.strain.items() if (left := old * math.exp(-faded)) > 0.01}
        for why, amount in complaints.items():
            strain[why] = min(strain.get(why, 0.0) + amount, MOST_STRAIN)
        worst = max(strain, key=strain.__getitem__, default="")
        if strain.get(worst, 0.0) <= (RECOVERED if self.distrust else 1.0):
            return Trust(strain, None, shock)
        return Trust(strain, Distrust(worst, self.distrust.began if self.distrust else step), shock)


class Plausibility:
    """How far the constants and biases may go before they are no longer an explanation."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._profile = profile = layout.model.profile
        self._reach = np.full(layout.size, np.inf)
        self._reach[layout.constants] = PARAMETER_REACH * layout.scale[layout.constants]
        self._reach[layout.disturbances] = DISTURBANCE_REACH * layout.scale[layout.disturbances]
        self._reach[layout.disturbances][layout.reads.any(axis=0)] = np.inf
        agreements = [(n, i.agrees_with) for n, i in profile.instruments.items() if i.agrees_with]
        self._unchecked: list[tuple[list[int], float]] = []  # gauges of one quantity, and their reach
        for row, name in enumerate(layout.gauges, layout.biases.start):
            gauge = profile.instruments[name]
            agreed = [a.within for owner, a in agreements if name in (owner, a.instrument)]
            self._reach[row] = max(TOLERATED_BIAS * gauge.span, 4 * gauge.bias, 4 * gauge.noise_sd, *agreed)
            if layout.reads_a_limit[row - layout.biases.start] or not layout.constants.stop:
                peers = layout.peers[row - layout.biases.start].nonzero()[0].tolist()
                self._unchecked.append(
                    (peers, max(UNCHECKED_BIAS * gauge.span, 4 * gauge.bias, 3 * gauge.noise_sd))
                )

    def outliers(self, belief: Gaussian) -> list[int]:
        """The constants that are past believing."""
        distance = np.abs(belief.mean - self._layout.declared) - 2 * belief.sd
        return [int(row) for row in (distance > self._reach)[self._layout.constants].nonzero()[0]]

    def gauges_off(
        self, belief: Gaussian, silent: NDArray[np.bool_], astray: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """[gauge]: those read with a bias past believing, and those that have been and are not yet true.

        `astray` is the second as it was. Such a gauge has less benefit of the doubt.
        """
        layout, among = self._layout, self._layout.biases
        biases, sd = belief.mean[among], belief.sd[among]
        off = (np.abs(biases) - np.where(astray, 1, 2) * sd > self._reach[among]) & ~silent
        off[list(self._off_together(biases, sd, silent))] = True
        return off, off | (astray & (np.abs(biases) > np.maximum(4 * layout.sd[among], 3 * layout.noises)))

    def complaints(self, belief: Gaussian, off: NDArray[np.bool_]) -> dict[str, float]:
        layout = self._layout
        whys = [
            f"The readings fit only if {layout.names[row]} is far from the value in the profile."
            for row in self.outliers(belief)
        ]
        for gauge in off.nonzero()[0]:
            title = self._profile.title(layout.gauges[gauge])
            side = "high" if belief.mean[layout.biases][gauge] > 0 else "low"
            whys.append(f"{title} reads too {side} to fit the model and the other readings.")
        return dict.fromkeys(whys, MOST_STRAIN)

    def _off_together(self, biases: Floats, sd: Floats, silent: NDArray[np.bool_]) -> Iterator[int]:
        """Gauges that all differ from the model the same way, so that none vouches for it."""
        for peers, reach in self._unchecked:
            heard = [gauge for gauge in peers if not silent[gauge]]
            if heard and any(all(way * biases[g] - 2 * sd[g] > reach for g in heard) for way in (-1, 1)):
                yield heard[0]


def unexplained(layout: Layout, instrument: str) -> str:
    return f"{layout.model.profile.title(instrument)} has moved in a way that the model cannot explain."
