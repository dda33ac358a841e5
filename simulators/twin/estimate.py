"""What is believed about the plant at one moment: all that a roll-out or a replay needs."""

from dataclasses import dataclass
from typing import NamedTuple

from simulators.twin.rollout import Floats


class Offset(NamedTuple):
    """If this instrument's unconfirmed jump was its own fault, the limit's quantity is `by` higher."""

    limit: str
    by: float
    instrument: str
    jump: float


@dataclass(frozen=True, slots=True)
class Estimate:
    """A Gaussian over `Model.variables`: a draw is `mean + spread @ z`, for standard normal z."""

    mean: Floats  # [variable]
    spread: Floats  # [variable, direction]
    untrusted: str | None = None  # why nothing explains the readings, as a sentence for the operator
    offsets: tuple[Offset, ...] = ()
