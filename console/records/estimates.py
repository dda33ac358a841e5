"""An estimate as a snapshot stores it."""

import base64
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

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
    return Estimate.gaussian(table[:, 0].copy(), table[:, 1:].copy(), given["untrusted"], offsets)


StoredEstimate = Annotated[Estimate, PlainValidator(_unpack), PlainSerializer(_pack)]
