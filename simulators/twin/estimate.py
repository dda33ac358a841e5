"""What is believed about the plant at one moment: all that a roll-out or a replay needs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.twin.rollout import Floats


class Component(NamedTuple):
    """One explanation of the readings. A draw is `drawn(z)`, for standard normal z."""

    weight: float  # its probability
    mean: Floats  # [row]
    spread: Floats  # [row, direction]; components may differ in their number of directions
    hypothesis: str = ""  # what it supposes, as a clause that can follow "If"; empty for no change
    instrument: str | None = None  # the instrument that it supposes to be wrong
    # Limits whose quantity is this much higher than the model gives, now and throughout a roll-out. A loop
    # that acts on a wrong reading holds the plant that far off, which no value of the variables can express.
    offsets: tuple[tuple[str, float], ...] = ()
    history: Floats = np.zeros(0)  # what is in transit in the model's delays: [Model.history_rows]
    # In a large plant, each section has directions of its own, and they share the last `local` columns of
    # `spread`. `sections` is [row]: whose directions those are. A row's length is its sd either way.
    sections: NDArray[np.intp] = np.zeros(0, np.intp)
    local: int = 0

    @property
    def directions(self) -> int:
        return int(self.spread.shape[1] + self.local * self.sections.max(initial=0))

    def drawn(self, z: Floats) -> Floats:
        """[row, member], from [direction, member]. Any further directions are ignored."""
        shared = self.spread.shape[1] - self.local
        rows: Floats = self.spread[:, :shared] @ z[:shared] + self.mean[:, None]
        for section in np.unique(self.sections).tolist():
            own, first = self.sections == section, shared + section * self.local
            rows[own] += self.spread[own, shared:] @ z[first : first + self.local]
        return rows


class Pulse(NamedTuple):
    """A momentary input that is on now. It ends at some moment between these two, in seconds from now."""

    input: str
    soonest_s: float
    latest_s: float


class Stroke(NamedTuple):
    """An actuator that may still be on its way to the value that its input reads."""

    input: str
    origin: float  # where it set out from, if it is as slow as its profile allows
    elapsed_s: float  # since it set out


class Doubt(NamedTuple):
    """A jump in a reading that may be the instrument's own fault, and that no evidence has settled."""

    instrument: str
    at_s: float
    size: float  # in the instrument's unit; positive if the reading rose


class Unobserved(NamedTuple):
    """A limit that cannot be evaluated, since nothing has shown its quantity for too long."""

    limit: str
    why: str  # a sentence for the operator


@dataclass(frozen=True, slots=True)
class Estimate:
    """A Gaussian sum. Its rows are `Model.variables`, then the `inputs`, then the `trends`."""

    components: tuple[Component, ...]  # the likeliest first; the weights add up to 1
    inputs: tuple[str, ...] = ()  # model inputs that an instrument drives: a row holds the true value
    trends: tuple[str, ...] = ()  # disturbances and `inputs`: a row holds the change per second
    pulses: tuple[Pulse, ...] = ()
    strokes: tuple[Stroke, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # for showing and recording; the components already allow for them
    unobserved: tuple[Unobserved, ...] = ()
    untrusted: str | None = None  # why nothing explains the readings, as a sentence for the operator

    @classmethod
    def gaussian(cls, mean: Floats, spread: Floats, untrusted: str | None = None) -> "Estimate":
        """A single explanation, over `Model.variables` alone."""
        return cls((Component(1.0, mean, spread),), untrusted=untrusted)

    @property
    def variables(self) -> slice:
        """The rows that are `Model.variables`."""
        return slice(len(self.components[0].mean) - len(self.inputs) - len(self.trends))

    @property
    def mean(self) -> Floats:
        """[variable], of the likeliest explanation."""
        return self.components[0].mean[self.variables]

    @property
    def spread(self) -> Floats:
        """[variable, direction], of the likeliest explanation."""
        return np.asarray(self.components[0].spread[self.variables])
