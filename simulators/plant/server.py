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
from simulators.plant.nodes import VARIANT_TYPES, Nodes, variant
from simulators.plant.signals import Equipment, Signal, WriteRefusedError

HOST = "127.0.0.1"
HEARTBEAT_WRAP = 2**32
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
        await self._put(nodes.heartbeat, ua.Variant(plant.heartbeat % HEARTBEAT_WRAP, ua.VariantType.UInt32))
        await self._put(
            ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime), ua.Variant(datetime.now(UTC))
        )
        signals, positions = plant.signals(), plant.positions()
        for name, node in nodes.sample_times.items():
            if name in signals and (sampled_s := signals[name].sampled_s) is not None:
                await self._put(node, ua.Variant(self._date(sampled_s)))
        for served, values in ((nodes.tags, signals), (nodes.positions, positions)):
            for name, node in served.items():
                await self._show(name, node, values.get(name))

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

    def _date(self, plant_s: float) -> datetime:
        return datetime.fromtimestamp(self._epoch_s + plant_s, UTC)

    async def _put(self, node: Any, value: Any) -> None:
        if self._published.get(node) != value.Value:
            self._published[node] = value.Value
            await self._server.write_attribute_value(
                node, ua.DataValue(value, SourceTimestamp=datetime.now(UTC))
            )

    async def _show(self, name: str, node: Any, signal: Signal | None) -> None:
        if self._published.get(node, ()) == signal:
            return
        self._published[node] = signal
        if signal is None:
            shown = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData))
        else:
            value = (
                variant(self.plant.profile.tags[name], signal.value) if math.isfinite(signal.value) else None
            )
            status = ua.StatusCode(STATUS_CODES[signal.status])
            shown = ua.DataValue(value, status, SourceTimestamp=self._date(signal.stamp_s))
        await self._server.write_attribute_value(node, shown)

    async def _write(self, parameters: Any, user: Any = None) -> list[Any]:
        """Takes the place of asyncua's Write service, which would store anything of the right type."""
        statuses = []
        for item in parameters.NodesToWrite:
            name = self._nodes.writable.get(item.NodeId)
            if name and item.AttributeId == ua.AttributeIds.Value and not item.IndexRange:
                statuses.append(await self._send({name: item.Value.Value}))
            elif item.NodeId in self._server.iserver.aspace:
                statuses.append(ua.StatusCode(ua.StatusCodes.BadNotWritable))
            else:
                statuses.append(ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown))
        return statuses

    async def _send(self, variants: Mapping[str, Any]) -> Any:
        profile = self.plant.profile
        if any(
            v.VariantType != VARIANT_TYPES[profile.tags[n].type] or v.is_array for n, v in variants.items()
        ):
            return ua.StatusCode(ua.StatusCodes.BadTypeMismatch)
        try:
            answered = self.plant.command({name: float(sent.Value) for name, sent in variants.items()})
        except WriteRefusedError as refusal:
            return ua.StatusCode(getattr(ua.StatusCodes, refusal.status))
        if not answered:
            await asyncio.Event().wait()  # until the client gives up and closes its connection
        await self.publish()
        return ua.StatusCode()
