"""A method's arguments matched to the profile's actuators, and what its outputs say of a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.interface import Delivery
from plant_adapters.opcua.data_types import DataTypes, plain_id
from plant_adapters.opcua.failures import status_name
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import text_of
from plant_adapters.wiring import ActuatorWiring
from profiles.errors import nearest
from profiles.schema.fields import Setting

MAX_OUTPUTS_SHOWN = 8


class MethodError(Exception):
    """Why the profile cannot call a method, as a whole sentence."""


class Argument(NamedTuple):
    name: str
    kind: Any | None  # its VariantType
    rank: int  # OPC UA's ValueRank: -1 for one value, 1 for an array, and 0, -2 or -3 where it may be either
    length: int  # 0 if it is not stated


class MethodSignature(NamedTuple):
    inputs: list[Argument]
    outputs: list[Argument]


class MethodInput(NamedTuple):
    kind: Any | None
    actuators: tuple[str, ...]  # in the order of an array's elements
    is_array: bool


@dataclass(frozen=True)
class MethodCall:
    owner: Any
    node: Any
    inputs: tuple[MethodInput, ...]
    outputs: tuple[str, ...]  # their names
    success: tuple[tuple[int, tuple[Setting, ...]], ...]  # an output's place, and the values that mean it
    is_pulse: bool  # so no read-back will show whether it worked

    def request(self, values: Mapping[str, Any]) -> Any:
        given = [
            ua.Variant([values[name] for name in names] if is_array else values[names[0]], kind)
            for kind, names, is_array in self.inputs
        ]
        return ua.CallMethodRequest(self.owner, self.node, given)

    def describe(self, returned: Sequence[Any]) -> str:
        names = (*self.outputs, *(f"output {n}" for n in range(len(self.outputs), len(returned))))
        shown = zip(names[:MAX_OUTPUTS_SHOWN], map(_plain, returned), strict=False)
        return ", ".join(f"{name} = {value!r:.80}" for name, value in shown)

    def judge(self, returned: Sequence[Any]) -> tuple[Delivery, str]:
        """For a call whose own status was Good: what its outputs add, and why if that is not success."""
        if any(place >= len(returned) for place, _ in self.success):
            return Delivery.UNKNOWN, "the output that tells of success is missing"
        if not all(_is_among(returned[place], values) for place, values in self.success):
            return Delivery.REFUSED, "the profile does not count that as success"
        if self.is_pulse and not self.success and not _plainly_succeeded(returned):
            return Delivery.UNKNOWN, "`success` in the profile would say what that means"
        return Delivery.ACCEPTED, ""


async def signature_of(session: Session, types: DataTypes, method: Any | None) -> MethodSignature | None:
    """None if there is no such method, or it cannot be read."""
    (node_class,) = await session.read([method], ua.AttributeIds.NodeClass)
    if node_class.to_python() != ua.NodeClass.Method:
        return None
    (children,) = await session.children([method])
    nodes = {each.BrowseName.Name: plain_id(each.NodeId) for each in children.references}
    lists: list[list[Argument]] = []
    for name in ("InputArguments", "OutputArguments"):
        (data,) = await session.read([nodes.get(name)])
        if children.failure or (name in nodes and not data.StatusCode.is_good()):
            return None
        lists.append(
            [
                Argument(
                    a.Name or f"output {n}",
                    await types.kind(a.DataType),
                    a.ValueRank,
                    (a.ArrayDimensions or [0])[0],
                )
                for n, a in enumerate(data.to_python() or [])
            ]
        )
    return MethodSignature(*lists)


async def bind_call(session: Session, types: DataTypes, callers: Mapping[str, ActuatorWiring]) -> MethodCall:
    """`callers` are the actuators of one method, in the profile's order. Raises MethodError."""
    method = next(actuator.method for actuator in callers.values() if actuator.method)
    owner, node = session.resolve(method.object), session.resolve(method.node)
    if (signature := await signature_of(session, types, node)) is None:
        raise MethodError(f"The server has no method {method.node}. Correct `method.node`.")
    if (await session.read([owner], ua.AttributeIds.NodeClass))[0].to_python() is None:
        raise MethodError(f"The server has no object {method.object}. Correct `method.object`.")
    outputs = tuple(argument.name for argument in signature.outputs)
    stated = dict.fromkeys(actuator.success for actuator in callers.values() if actuator.success)
    success = tuple((_place(each.output, outputs), each.values) for each in stated)
    passed = {name: actuator.element for name, actuator in callers.items() if not actuator.momentary}
    return MethodCall(owner, node, _inputs(signature.inputs, passed), outputs, success, is_pulse=not passed)


def _inputs(arguments: Sequence[Argument], passed: Mapping[str, int | None]) -> tuple[MethodInput, ...]:
    """An array takes the next actuators: by their `index` if they have one, or else as they come."""
    left, inputs = list(passed), []
    takes = sum(argument.length or 1 for argument in arguments)
    miscounted = MethodError(
        f"It takes {takes} arguments and the profile passes {len(passed)}. Give each an actuator."
    )
    for place, argument in enumerate(arguments):
        later = arguments[place + 1 :]
        room = len(left) - sum(each.length or 1 for each in later)
        is_array = argument.rank == 1 or (argument.rank != -1 and room > 1)
        if room < 1 or argument.rank > 1:
            raise MethodError("It takes an array of several dimensions.") if room > 0 else miscounted
        names = _elements(left[: min(argument.length or room, room)], passed) if is_array else left[:1]
        if is_array and argument.length not in (0, len(names)):
            raise MethodError(
                f"{argument.name} takes {argument.length} elements, and the profile passes {len(names)}."
            )
        if (
            is_array
            and passed[names[0]] is None
            and not argument.length
            and any(e.rank == 1 and not e.length for e in later)
        ):
            raise MethodError("It takes several arrays of unstated length. Give each element its `index`.")
        inputs.append(MethodInput(argument.kind, tuple(names), is_array))
        left = left[len(names) :]
    if left:
        raise miscounted
    return tuple(inputs)


def _elements(names: Sequence[str], passed: Mapping[str, int | None]) -> list[str]:
    if all(passed[name] is None for name in names):
        return list(names)
    placed: dict[int, str] = {}
    for name in names:
        if (index := passed[name]) is None or index in placed:
            break
        placed[index] = name
    if not placed or sorted(placed) != list(range(len(placed))):
        raise MethodError(
            f"The array that starts at {names[0]} needs an actuator for each `index` from 0, listed together."
        )
    return [placed[index] for index in sorted(placed)]


def _place(output: str | int, names: Sequence[str]) -> int:
    if isinstance(output, str) and output in names:
        return names.index(output)
    if isinstance(output, int) and output < len(names):
        return output
    raise MethodError(f"It has no output {output!r}, which `success` names.{nearest(str(output), names)}")


def _plain(variant: Any) -> object:
    if isinstance(variant.Value, ua.StatusCode):
        return status_name(variant.Value.value)
    return text_of(variant.Value) if isinstance(variant.Value, ua.LocalizedText) else variant.Value


def _is_among(variant: Any, values: Sequence[Setting]) -> bool:
    return _plain(variant) in values or (
        isinstance(variant.Value, ua.StatusCode) and variant.Value.value in values
    )


def _plainly_succeeded(returned: Sequence[Any]) -> bool:
    """True, 0 and Good mean success nearly everywhere. A message beside one of them is not read."""
    coded = [each for each in returned if not isinstance(each.Value, str | ua.LocalizedText)]
    return all(
        value is True or (value is not False and value in (0, "Good", "OK", ""))
        for value in map(_plain, coded or returned)
    )
