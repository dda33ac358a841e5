"""Serves a simulated or recorded plant over OPC UA, on loopback, and keeps it running in time."""

import asyncio
import contextlib
import errno
import logging
import math
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Self

from asyncua import Server, ua

from profiles.errors import InputError
from simulators.plant.nodes import Nodes
from simulators.plant.signals import Equipment, Signal, WriteRefusedError
from simulators.plant.variables import Slot, Variable

HOST = "127.0.0.1"
MAX_CONNECTIONS = 100
# Real seconds between updates. A fast plant does several scans in one.
SHORTEST_UPDATE_S, LONGEST_UPDATE_S = 0.02, 0.1
# A plant that cannot keep up falls behind the asked speed, and its server still answers.
MOST_SCANS_IN_AN_UPDATE = 200
STATUS_CODES = {
    "good": ua.StatusCodes.Good,
    "suspect": ua.StatusCodes.UncertainSensorNotAccurate,
    "stale": ua.StatusCodes.UncertainLastUsableValue,
    "bad": ua.StatusCodes.BadSensorFailure,
}


class PlantServer:
    """An async context manager. `speed` is plant seconds in a real second; 0 pauses the plant."""

    def __init__(self, plant: Equipment, *, port: int = 0, speed: float = 1.0) -> None:
        self.plant = plant
        self.speed = speed
        self.port = port
        self._published: dict[Any, object] = {}
        self._beat = Signal(math.nan, 0.0)
        self._sampled: dict[str, Signal] = {}

    @property
    def endpoint(self) -> str:
        return f"opc.tcp://{HOST}:{self.port}"

    async def __aenter__(self) -> Self:
        # asyncua logs a traceback for a port in use, and a warning for each thing that we refuse.
        logging.getLogger("asyncua.server").setLevel(logging.CRITICAL)
        self._server = server = Server()
        await server.init()
        server.set_endpoint(self.endpoint)
        server.set_server_name(f"{self.plant.profile.name} (simulated)")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        server.allow_remote_admin(False)
        server.disable_clock()  # its loop would hold up a stop for a second; `publish` keeps the time
        self._nodes = Nodes(server, self.plant.profile)
        await self._nodes.build(self._send)
        self._epoch_s = time.time() - self.plant.now_s
        await self.publish()
        try:
            await server.start()
        except OSError as error:
            reason = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(
                f"Cannot serve the plant on port {self.port}: {reason}. Choose another."
            ) from None
        self.port = server.bserver.port
        server.iserver.attribute_service.write = self._write
        self._running = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._running.cancel()
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._running
        finally:
            self._server.iserver.max_connections = 0
            del self._server.iserver.attribute_service.write
            await self._server.stop()

    async def run_for(self, real_s: float | None) -> None:
        """Wait this long, or for ever, and raise whatever stops the plant in the meantime."""
        for ended in (await asyncio.wait([self._running], timeout=real_s))[0]:
            ended.result()

    async def publish(self) -> None:
        """Show the plant as it is now. The server does so by itself, many times a second."""
        plant, nodes, inner = self.plant, self._nodes, self._server.iserver
        inner.max_connections = MAX_CONNECTIONS if plant.link_is_up else 0
        if not plant.link_is_up:
            for transport in inner.asyncio_transports:
                transport.abort()
        await self._put(nodes.plant_time, ua.Variant(self._epoch_s + plant.now_s))
        await self._put(nodes.speed, ua.Variant(float(self.speed)))
        await self._put(
            ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime), ua.Variant(datetime.now(UTC))
        )
        signals, beat = plant.signals(), float(plant.heartbeat)
        if beat != self._beat.value:
            self._beat = Signal(beat, plant.now_s)
        by_role = {"tag": signals, "position": plant.positions(), "heartbeat": {"Heartbeat": self._beat}}
        for name, signal in signals.items():
            if (
                signal.sampled_s is not None
                and signal.sampled_s + self._epoch_s != self._sampled.get(name, [0])[0]
            ):
                self._sampled[name] = Signal(self._epoch_s + signal.sampled_s, plant.now_s)
        by_role["sample time"] = self._sampled
        for node, variable in nodes.variables.items():
            held = [by_role[slot.role].get(slot.name) for slot in variable.slots]
            if self._published.get(node) != held:
                self._published[node] = held
                await self._server.write_attribute_value(node, self._shown(variable, held))

    async def _run(self) -> None:
        scan_s, last_s = self.plant.profile.connection.scan, time.monotonic()
        while True:
            speed = self.speed
            await asyncio.sleep(max(SHORTEST_UPDATE_S, min(LONGEST_UPDATE_S, scan_s / max(2 * speed, 1))))
            now_s = time.monotonic()
            seconds = min((now_s - last_s) * min(speed, self.speed), MOST_SCANS_IN_AN_UPDATE * scan_s)
            self.plant.advance(seconds)
            last_s = now_s
            await self.publish()

    async def _put(self, node: Any, value: Any) -> None:
        if self._published.get(node) != value.Value:
            self._published[node] = value.Value
            await self._server.write_attribute_value(
                node, ua.DataValue(value, SourceTimestamp=datetime.now(UTC))
            )

    def _shown(self, variable: Variable, held: list[Signal | None]) -> Any:
        """A variable has one status, the worst of its parts'. A part that can be NaN fails by itself."""
        values: dict[Slot, float] = {}
        codes = [ua.StatusCodes.Good]
        for slot, signal in zip(variable.slots, held, strict=True):
            is_float = variable.shape.at(slot.steps).kind is ua.VariantType.Double
            if signal is not None and math.isfinite(signal.value) and signal.status != "bad":
                values[slot] = signal.value
                codes.append(STATUS_CODES[signal.status])
            elif is_float and not variable.is_plain:
                values[slot] = math.nan
            elif slot.role != "sample time":
                codes.append(STATUS_CODES["bad"] if signal else ua.StatusCodes.BadWaitingForInitialData)
        stamp_s = max((signal.stamp_s for signal in held if signal), default=self.plant.now_s)
        stamp = datetime.fromtimestamp(self._epoch_s + stamp_s, UTC)
        return ua.DataValue(variable.show(values), ua.StatusCode(max(codes)), SourceTimestamp=stamp)

    async def _write(self, parameters: Any, user: Any = None) -> list[Any]:
        """Takes the place of asyncua's Write service, which would store anything of the right type."""
        return [await self._write_one(item) for item in parameters.NodesToWrite]

    async def _write_one(self, item: Any) -> Any:
        codes, variable = ua.StatusCodes, self._nodes.variables.get(item.NodeId)
        if not (variable and variable.writable and item.AttributeId == ua.AttributeIds.Value):
            exists = item.NodeId in self._server.iserver.aspace
            return ua.StatusCode(codes.BadNotWritable if exists else codes.BadNodeIdUnknown)
        try:
            moved = variable.written(item.Value.Value, item.IndexRange)
        except ValueError:
            return ua.StatusCode(codes.BadTypeMismatch)
        except IndexError:
            return ua.StatusCode(codes.BadIndexRangeInvalid)
        for name, value in moved.items():
            if not (status := await self._send({name: value})).is_good():
                return status
        return ua.StatusCode()

    async def _send(self, values: Mapping[str, float]) -> Any:
        try:
            answered = self.plant.command(values)
        except WriteRefusedError as refusal:
            return ua.StatusCode(getattr(ua.StatusCodes, refusal.status))
        if not answered:
            await asyncio.Event().wait()  # until the client gives up and closes its connection
        await self.publish()
        return ua.StatusCode()
