"""Everything that a verdict depends on besides the profile and the proposal. Replay needs no more."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from console.records.base import Record, Role
from plant_adapters.readings import Reading
from simulators.twin.estimate import Estimate, Offset


def _pack(estimate: Estimate) -> dict[str, Any]:
    table = np.column_stack([estimate.mean, estimate.spread]).astype("<f8")
    return {
        "shape": table.shape,
        "float64": base64.b64encode(table.tobytes()).decode(),
        "untrusted": estimate.untrusted,
        **({"offsets": estimate.offsets} if estimate.offsets else {}),
    }


def _unpack(given: Any) -> Estimate:
    if isinstance(given, Estimate):
        return given
    table = np.frombuffer(base64.b64decode(given["float64"]), "<f8").reshape(given["shape"])
    offsets = tuple(Offset(*offset) for offset in given.get("offsets", ()))
    return Estimate(table[:, 0].copy(), table[:, 1:].copy(), given["untrusted"], offsets)


class HazardState(Record):
    """True is active or supported, False is ruled out, and None is unknown, which is not ruled out."""

    active: bool | None
    causes: dict[str, bool | None] = {}
    was_active: bool = False


class Move(Record):
    """An action with values for its actuators, in the order written."""

    action: str
    values: dict[str, float]


class Snapshot(Record):
    """The plant at one moment."""

    at_s: float
    readings: dict[str, Reading]  # every tag that the profile's rules, model and actions use, and any cited
    hazards: dict[str, HazardState] = {}
    estimate: Annotated[Estimate, PlainValidator(_unpack), PlainSerializer(_pack)] | None = None
    no_estimate: str = ""  # why there is none
    origins: dict[str, dict[str, float]] = {}  # by action: where its actuators stood when its window opened
    held: dict[str, float] = {}  # actuators with a write of unknown outcome, and the value that may yet land
    astray: dict[str, float] = {}  # actuators found away from their reading by a read-back, and where
    failed_moves: tuple[Move, ...] = ()
    synthetic: bool = False


class Standing(Record):
    """What the journal says about one proposal."""

    role: Role = "operator"  # the proposer's
    approved: bool = False
    on_arrival: dict[str, float | None] | None = None  # readings of what it `observed`; None means now
    step: int = 0  # for a procedure, the step to judge
    waited_s: float = 0.0  # for a wait, how much of it has passed
    procedures_under_way: tuple[str, ...] = ()  # begun by other proposals and not finished
