"""Sends one command, once, and says whether it landed, did not, or may yet."""

import asyncio
from collections.abc import Callable
from typing import Any

from asyncua import ua

from plant_adapters.interface import Answer, Command, Delivery
from plant_adapters.opcua.binding import Binding
from plant_adapters.opcua.failures import explain, status_name, status_of
from plant_adapters.opcua.methods import MethodCall
from plant_adapters.opcua.reader import Reader
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.structures import PartError
from plant_adapters.opcua.values import encode
from profiles.durations import spoken

# Only these say that nothing was applied. After any other, even plain Bad, something may have been.
_REFUSALS = frozenset(
    f"Bad{name}"
    for name in (
        *("NotWritable", "WriteNotSupported", "TypeMismatch", "OutOfRange", "NotSupported", "NotImplemented"),
        *("UserAccessDenied", "SecurityModeInsufficient", "Locked", "RequiresLock", "RequestNotAllowed"),
        *("NodeIdUnknown", "NodeIdInvalid", "AttributeIdInvalid", "InvalidState", "StateNotActive"),
        *("IndexRangeInvalid", "IndexRangeNoData", "IndexRangeDataMismatch"),
        *("MethodInvalid", "NotExecutable", "InvalidArgument", "ArgumentsMissing", "TooManyArguments"),
        *("SessionIdInvalid", "SessionNotActivated", "ServiceUnsupported", "TooManyOperations"),
    )
)


class _NotSentError(Exception):
    """Why a command cannot be put into a request."""


def not_sent(why: str) -> Answer:
    return Answer(Delivery.REFUSED, f"Not sent: {why}")


async def send(
    command: Command, session: Session, binding: Binding, reader: Reader, objection: Callable[[], str | None]
) -> Answer:
    """`objection` is asked last of all: nothing is awaited between its answer and the request's leaving."""
    timeout_s = binding.wiring.connection.timeout
    deadline = asyncio.get_running_loop().time() + timeout_s
    try:
        values = {name: _encoded(name, value, binding) for name, value in command.values.items()}
        call = _call_for(command, binding)
        async with asyncio.timeout(timeout_s / 2):
            request = (
                call.request(values) if call else await _write(*values.popitem(), session, binding, reader)
            )
    except _NotSentError as error:
        return not_sent(str(error))
    except Exception as error:
        return not_sent(f"the Read before it failed. {explain(error, session.access.url, timeout_s / 2)}")
    doubts = (f"{name}: {found[1]}." for name in command.values if (found := reader.meanings.objection(name)))
    if why := objection() or next(doubts, None):
        answer = not_sent(why)
    else:
        answer = await _ask(session, request, call, deadline)
    if answer.delivery is Delivery.REFUSED and not call:
        reader.parts.refused(binding.tags[next(iter(command.values))])
    return answer


async def _ask(session: Session, request: Any, call: MethodCall | None, deadline: float) -> Answer:
    service = session.client.uaclient
    try:
        async with asyncio.timeout_at(deadline):
            (result,) = await (
                service.call([request]) if call else service.write(ua.WriteParameters([request]))
            )
    except TimeoutError:
        return Answer(Delivery.UNKNOWN, f"no reply in {spoken(session.access.connection.timeout)}")
    except Exception as error:
        name = status_of(error) or "the link failed before the reply"
        return Answer(Delivery.REFUSED if name in _REFUSALS else Delivery.UNKNOWN, name)
    status = result.StatusCode if call else result
    name = status_name(status.value)
    taken = status.is_good() and name != "GoodCompletesAsynchronously"
    delivery = Delivery.ACCEPTED if taken else Delivery.REFUSED if name in _REFUSALS else Delivery.UNKNOWN
    if call is None:
        return Answer(delivery, name)
    returned = result.OutputArguments or []
    delivery, why = call.judge(returned) if taken else (delivery, "")
    return Answer(delivery, "; ".join(filter(None, (name, call.describe(returned), why))))


def _call_for(command: Command, binding: Binding) -> MethodCall | None:
    calls = {binding.calls.get(name) for name in command.values}
    if len(calls) != 1 or (calls == {None} and len(command.values) > 1):
        raise _NotSentError("a command is one write or one method call.")
    if (call := calls.pop()) is None:
        return None
    if missing := [name for each in call.inputs for name in each.actuators if name not in command.values]:
        raise _NotSentError(f"the method also needs {', '.join(missing)}.")
    if any(binding.wiring.actuators[name].momentary and not value for name, value in command.values.items()):
        raise _NotSentError("a momentary method cannot be called with false.")
    return call


async def _write(name: str, value: Any, session: Session, binding: Binding, reader: Reader) -> Any:
    source, is_pulse = binding.tags[name], binding.wiring.actuators[name].momentary
    if source.steps or source.bit is not None:
        try:
            # A simulated plant takes only the parts that are actuators, so it need not be at rest.
            variant, index_range = await reader.parts.prepare(
                session, name, source, value, is_pulse=is_pulse, watch=not reader.synthetic
            )
        except PartError as error:
            raise _NotSentError(f"for {name}, {error}.") from None
    else:
        variant, index_range = ua.Variant(value, binding.kinds[name]), None
    # With a status or a timestamp in it, many controllers refuse the write.
    return ua.WriteValue(
        source.node, ua.AttributeIds.Value, index_range, ua.DataValue(variant, StatusCode=None)
    )


def _encoded(name: str, value: float, binding: Binding) -> Any:
    if (actuator := binding.wiring.actuators.get(name)) is None:
        raise _NotSentError(f"{name} is not an actuator.")
    if (kind := binding.kinds.get(name)) is None:
        lacking = "method that takes the profile's arguments" if actuator.method else "node of a known type"
        raise _NotSentError(f"for {name}, the server has no {lacking}. Run `plantgate doctor`.")
    if (encoded := encode(value, kind, actuator.sent_as)) is None:
        raise _NotSentError(f"{value:g} does not fit {name}, which takes {kind.name}.")
    return encoded
