"""Sends one command, once, and says whether it landed, did not, or may yet."""

import asyncio
from typing import Any

from asyncua import ua

from plant_adapters.interface import Answer, Command, Delivery
from plant_adapters.opcua.binding import Binding
from plant_adapters.opcua.failures import status_name, status_of
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.values import encode
from plant_adapters.wiring import Wiring
from profiles.durations import spoken

# Only these show that nothing landed. After any other, such as a gateway's BadTimeout, it may have.
_REFUSALS = frozenset(
    f"Bad{name}"
    for name in (
        *("", "NotWritable", "WriteNotSupported", "TypeMismatch", "OutOfRange", "NotSupported"),
        *("UserAccessDenied", "SecurityModeInsufficient", "Locked", "RequiresLock", "RequestNotAllowed"),
        *("NodeIdUnknown", "NodeIdInvalid", "AttributeIdInvalid", "IndexRangeInvalid", "NotFound"),
        *("InvalidState", "StateNotActive", "OutOfService", "ConfigurationError", "NotImplemented"),
        *("MethodInvalid", "NotExecutable", "InvalidArgument", "ArgumentsMissing", "TooManyArguments"),
        *("SessionIdInvalid", "SessionNotActivated", "ServiceUnsupported", "TooManyOperations"),
    )
)


class _NotSentError(Exception):
    """Why a command cannot be put into a request."""


def not_sent(why: str) -> Answer:
    return Answer(Delivery.REFUSED, f"Not sent: {why}")


async def send(command: Command, wiring: Wiring, session: Session, binding: Binding) -> Answer:
    try:
        request = _request(command, wiring, binding)
    except _NotSentError as error:
        return not_sent(str(error))
    service, timeout_s = session.client.uaclient, wiring.connection.timeout
    try:
        async with asyncio.timeout(timeout_s):
            if isinstance(request, ua.WriteValue):
                (status,) = await service.write(ua.WriteParameters(NodesToWrite=[request]))
            else:
                (result,) = await service.call([request])
                status = result.StatusCode
    except TimeoutError:
        return Answer(Delivery.UNKNOWN, f"no reply in {spoken(timeout_s)}")
    except Exception as error:
        name = status_of(error) or "the link failed before the reply"
        return Answer(Delivery.REFUSED if name in _REFUSALS else Delivery.UNKNOWN, name)
    name = status_name(status.value)
    if name in _REFUSALS:
        return Answer(Delivery.REFUSED, name)
    taken = status.value < 0x40000000 and name != "GoodCompletesAsynchronously"
    return Answer(Delivery.ACCEPTED if taken else Delivery.UNKNOWN, name)


def _request(command: Command, wiring: Wiring, binding: Binding) -> Any:
    variants = {name: _variant(name, value, wiring, binding) for name, value in command.values.items()}
    calls = {binding.calls.get(name) for name in variants}
    if len(calls) != 1 or (calls == {None} and len(variants) > 1):
        raise _NotSentError("a command is one write or one method call.")
    if (call := calls.pop()) is None:
        ((name, variant),) = variants.items()
        # With a status or a timestamp in it, many controllers refuse the write.
        value = ua.DataValue(variant, StatusCode=None)
        return ua.WriteValue(NodeId=binding.nodes[name], AttributeId=ua.AttributeIds.Value, Value=value)
    if missing := [name for name in call.arguments if name not in variants]:
        raise _NotSentError(f"the method also needs {', '.join(missing)}.")
    if any(wiring.actuators[name].momentary and not value for name, value in command.values.items()):
        raise _NotSentError("a momentary method cannot be called with false.")
    return ua.CallMethodRequest(call.owner, call.node, [variants[name] for name in call.arguments])


def _variant(name: str, value: float, wiring: Wiring, binding: Binding) -> Any:
    if name not in wiring.actuators:
        raise _NotSentError(f"{name} is not an actuator.")
    actuator, kind = wiring.actuators[name], binding.kinds.get(name)
    if kind is None:
        lacking = "method that takes the profile's arguments" if actuator.method else "node of a known type"
        raise _NotSentError(f"for {name}, the server has no {lacking}. Run `plantgate doctor`.")
    if (variant := encode(value, kind, actuator.point)) is None:
        raise _NotSentError(f"{value:g} does not fit {name}, which takes {kind.name}.")
    return variant
