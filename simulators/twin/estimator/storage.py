"""An estimator's state as bytes: NumPy arrays and JSON in a zip file. Nothing in it is ever run."""

import dataclasses
import hashlib
import io
import json
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from simulators.twin.estimate import Doubt
from simulators.twin.estimator.bank import Bank
from simulators.twin.estimator.change_detection import Detector
from simulators.twin.estimator.covariance import Covariance
from simulators.twin.estimator.cycling import Swings
from simulators.twin.estimator.estimator import EstimatorState
from simulators.twin.estimator.gaussian import Gaussian
from simulators.twin.estimator.history import FilterStep, Samples
from simulators.twin.estimator.hypothesis import Hypothesis
from simulators.twin.estimator.inputs import InputRecord, InputUncertainty
from simulators.twin.estimator.recorder import RecorderState
from simulators.twin.estimator.sections import Sections
from simulators.twin.estimator.signals import SignalStatistics

_RECORDS = (
    *(EstimatorState, RecorderState, InputRecord, SignalStatistics, Swings, FilterStep, InputUncertainty),
    *(Bank, Hypothesis, Gaussian, Covariance, Sections, Detector, Doubt),
)
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in _RECORDS}
# A step's samples are stored as one table, since a large plant has a thousand in each.
_FIELDS = attrgetter(*Samples.__dataclass_fields__)
_COLLECTIONS: dict[str, Any] = {"dict": dict, "list": list, "tuple": tuple}


def _large_types() -> dict[str, Any]:
    """Only a large plant has these, and they are slow to import."""
    from scipy.sparse import csr_array

    from simulators.twin.estimator.sectioned_covariance import SectionedCovariance

    return {kind.__name__: kind for kind in (csr_array, SectionedCovariance)}


def dumps(state: Any, key: str) -> bytes:
    """`state` is made of the estimator's records, arrays and plain values. `key` says where it is valid."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, float | int | str):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return ["array", name]
        if isinstance(value, dict) and isinstance(next(iter(value.values()), None), Samples):
            return [
                "samples",
                plain(np.array([(gauge, *_FIELDS(one)) for gauge, one in value.items()], float)),
            ]
        if hasattr(value, "indptr"):
            parts: Any = [(value.data, value.indices, value.indptr), value.shape]
        elif dataclasses.is_dataclass(value):
            parts = [getattr(value, name) for name in value.__dataclass_fields__]
        else:
            parts = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, *map(plain, parts)]

    text, out = json.dumps([_stamp(key), plain(state)]), io.BytesIO()
    np.savez(out, tree=np.frombuffer(text.encode(), np.uint8), **arrays)
    return out.getvalue()


def loads(data: bytes, key: str) -> Any:
    """None if it is damaged, or was stored under another key or by other code."""

    def built(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        kind, *parts = value
        if kind == "array":
            return stored[parts[0]]
        if kind == "samples":
            return {int(gauge): _samples(*fields) for gauge, *fields in built(parts[0]).tolist()}
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(built, parts))
        return (_TYPES.get(kind) or _large_types()[kind])(*map(built, parts))

    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as stored:
            stamp, tree = json.loads(stored["tree"].tobytes())
            return built(tree) if stamp == _stamp(key) else None
    except Exception:  # a damaged zip file can raise almost anything
        return None


def _samples(count: float, *others: Any) -> Samples:
    others = (*others[:-2], *map(bool, others[-2:]))
    return Samples(int(count), *others)


def _stamp(key: str) -> str:
    return hashlib.sha256(_code() + key.encode()).hexdigest()


@cache
def _code() -> bytes:
    """The estimator's own source, and the compiler's, which decides what the hidden states mean."""
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *(here.parent / "compiler").glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
