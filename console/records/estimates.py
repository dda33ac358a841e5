"""An estimate as a snapshot holds it: rounded before anything is judged on it, so that replay is exact."""

import base64
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from console.records.delay_histories import rounded_history
from simulators.twin.estimate import Component, Doubt, Estimate, Pulse, Stroke, Unobserved
from simulators.twin.rollout import Floats

# A spread is rounded to so many binary digits of the largest entry in each of its rows. A large estimate
# keeps few, so that the journal stays small, and an unlikely part of it fewer still.
FINE_BITS, COARSE_BITS, COARSEST_BITS = 20, 9, 7
MOST_FINE_ENTRIES = 400  # in one component's spread
UNLIKELY = 0.1

_LISTS = {"pulses": Pulse, "strokes": Stroke, "doubts": Doubt, "unobserved": Unobserved}


def rounded(estimate: Estimate) -> Estimate:
    """Rounding its means and spreads again changes nothing."""
    return replace(estimate, components=tuple(map(_rounded, estimate.components)))


def _rounded(part: Component) -> Component:
    if not np.isfinite(part.spread).all():
        return part
    table, mean = _in_steps(part.spread, _bits(part)), part.mean
    if _bits(part) < FINE_BITS:
        powers, is_uncertain = table[:, 0], table[:, 1:].any(axis=1)
        # A step far below the mean's own precision would only overflow.
        powers = np.maximum(powers, np.frexp(mean)[1] - 60)
        mean = np.where(is_uncertain, np.ldexp(np.rint(np.ldexp(mean, -powers)), powers), mean)
    return part._replace(mean=mean, spread=_from_steps(table), history=rounded_history(part.history))


def _bits(part: Component) -> int:
    if part.spread.size <= MOST_FINE_ENTRIES:
        return FINE_BITS
    return COARSEST_BITS if part.weight < UNLIKELY else COARSE_BITS


def _in_steps(spread: Floats, bits: int) -> NDArray[np.int32]:
    """For each row, the power of two that is its step, and then its entries as numbers of steps."""
    powers = np.frexp(np.abs(spread).max(axis=1, initial=0.0, keepdims=True))[1] - bits
    steps = np.rint(np.ldexp(spread, -powers)).clip(1 - 2**bits, 2**bits - 1)
    return np.hstack([powers, steps]).astype(np.int32)


def _from_steps(table: NDArray[np.int32]) -> Floats:
    return np.asarray(np.ldexp(table[:, 1:].astype(float), table[:, :1]))


def _encoded(array: NDArray[Any]) -> dict[str, Any]:
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"shape": array.shape, array.dtype.name: base64.b64encode(data).decode()}


def _decoded(given: dict[str, Any]) -> NDArray[Any]:
    name, layout = ("int32", "<i4") if "int32" in given else ("float64", "<f8")
    return np.frombuffer(base64.b64decode(given[name]), layout).reshape(given["shape"]).astype(name)


def _pack_component(part: Component) -> dict[str, Any]:
    steps = _in_steps(np.nan_to_num(part.spread), _bits(part))
    is_rounded = np.array_equal(_from_steps(steps), part.spread)
    fields = (part._replace(spread=steps) if is_rounded else part)._asdict()  # type: ignore[arg-type]
    fields["sections"] = part.sections.astype(np.int32)
    if not part.local:  # so that an estimate from an earlier release keeps its digest
        del fields["sections"], fields["local"]
    return {
        name: _encoded(value) if isinstance(value, np.ndarray) else value for name, value in fields.items()
    }


def _unpack_component(given: dict[str, Any]) -> Component:
    fields = {name: _decoded(value) if isinstance(value, dict) else value for name, value in given.items()}
    part = Component(**fields | {"offsets": tuple(map(tuple, given["offsets"]))})  # type: ignore[arg-type]
    return part._replace(spread=_from_steps(fields["spread"])) if "int32" in given["spread"] else part


def _pack(estimate: Estimate) -> dict[str, Any]:
    components = list(map(_pack_component, estimate.components))
    rest = ((name, getattr(estimate, name)) for name in ("inputs", "trends", "untrusted", *_LISTS))
    return {"components": components, **{name: value for name, value in rest if value}}


def _unpack(given: Any) -> Estimate:
    if isinstance(given, Estimate):
        return rounded(given)
    if "components" not in given:
        return _from_release_0_2(given)
    components = tuple(map(_unpack_component, given["components"]))
    lists: dict[str, Any] = {
        name: tuple(kind(*item) for item in given.get(name, ())) for name, kind in _LISTS.items()
    }
    names = {name: tuple(given.get(name, ())) for name in ("inputs", "trends")}
    return Estimate(components, untrusted=given.get("untrusted"), **lists | names)


def _from_release_0_2(given: dict[str, Any]) -> Estimate:
    """One table, with the mean in its first column, and how far each doubt may put each limit out."""
    table, doubts = _decoded(given), dict[str, list[tuple[str, float]]]()
    for limit, by, instrument, _ in given.get("offsets", ()):
        doubts.setdefault(instrument, []).append((limit, by))
    plain = Component(1 / (1 + len(doubts)), table[:, 0].copy(), table[:, 1:].copy())
    doubted = (
        plain._replace(
            hypothesis=f"the jump of {name} was its own fault", instrument=name, offsets=tuple(offsets)
        )
        for name, offsets in doubts.items()
    )
    return Estimate((plain, *doubted), untrusted=given["untrusted"])


StoredEstimate = Annotated[Estimate, PlainValidator(_unpack), PlainSerializer(_pack)]
