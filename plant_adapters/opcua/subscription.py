"""A subscription with explicit parameters. It only saves Reads, so a server may refuse any part of it."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.session import Session

KEEP_ALIVE_S = 2.0
LIFETIME_S = 60.0
NOTIFICATION_BYTES = 64
MAX_NOTIFICATIONS = 10_000  # in a publish; smaller pages leave the last tags a scan behind on a busy server


class Sampling(NamedTuple):
    every_s: float
    queue: int = 1


class Subscription:
    """`deliver` takes the changes of each publish, as pairs of a node and its DataValue."""

    def __init__(
        self, session: Session, interval_s: float, timeout_s: float, deliver: Callable[[list[Any]], None]
    ) -> None:
        self._session = session
        self._service = session.client.uaclient
        self._interval_s = interval_s
        self._timeout_s = timeout_s
        self._deliver = deliver
        self._id: int | None = None
        self._asked: set[Any] = set()
        self._nodes: list[Any] = []  # by ClientHandle, less 1
        self._handles: dict[Any, int] = {}
        self._patience_s = math.inf
        self._published_at = time.monotonic()

    async def keep(self, items: Mapping[Any, Sampling]) -> None:
        """Monitor whichever of these nodes are not yet, starting again if the server has gone quiet."""
        if time.monotonic() - self._published_at > self._patience_s:
            await self.close()
        with contextlib.suppress(ua.UaStatusCodeError):
            if self._id is None:
                await self._create()
            wanted = [node for node in items if node not in self._asked]
            for node in wanted:
                if self._handles.setdefault(node, len(self._nodes)) == len(self._nodes):
                    self._nodes.append(node)
            await self._session.split("monitor", wanted, partial(self._monitor, items))

    async def close(self) -> None:
        ended, self._id = self._id, None
        if ended is not None:
            with contextlib.suppress(ua.UaStatusCodeError):
                await self._service.delete_subscriptions([ended])

    async def _create(self) -> None:
        keep_alive = math.ceil(KEEP_ALIVE_S / self._interval_s)
        parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self._interval_s,
            RequestedLifetimeCount=max(3 * keep_alive, math.ceil(LIFETIME_S / self._interval_s)),
            RequestedMaxKeepAliveCount=keep_alive,
            MaxNotificationsPerPublish=int(
                min(MAX_NOTIFICATIONS, self._session.max_bytes / NOTIFICATION_BYTES)
            ),
            PublishingEnabled=True,
        )
        granted = await self._service.create_subscription(parameters, self._published)
        quiet_s = granted.RevisedPublishingInterval / 1000 * (granted.RevisedMaxKeepAliveCount + 1)
        self._id, self._asked = granted.SubscriptionId, set()
        self._patience_s, self._published_at = 2 * quiet_s + self._timeout_s, time.monotonic()

    async def _monitor(self, items: Mapping[Any, Sampling], part: Sequence[Any]) -> Any:
        requests = [
            ua.MonitoredItemCreateRequest(
                ItemToMonitor=ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value),
                MonitoringMode=ua.MonitoringMode.Reporting,
                RequestedParameters=ua.MonitoringParameters(
                    ClientHandle=self._handles[node] + 1,
                    SamplingInterval=1000 * items[node].every_s,
                    QueueSize=items[node].queue,
                    DiscardOldest=True,
                ),
            )
            for node in part
        ]
        results = await self._service.create_monitored_items(
            ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Source, requests)
        )
        for node, result in zip(part, results, strict=False):
            if result.StatusCode.value != ua.StatusCodes.BadNodeIdUnknown:  # it may yet appear
                self._asked.add(node)
        return results

    def _published(self, result: Any) -> None:
        if result.SubscriptionId != self._id:
            return
        for notification in result.NotificationMessage.NotificationData or ():
            if isinstance(notification, ua.StatusChangeNotification):
                self._published_at = -math.inf
                return
            if isinstance(notification, ua.DataChangeNotification):
                changes = notification.MonitoredItems or ()
                self._deliver([(self._nodes[each.ClientHandle - 1], each.Value) for each in changes])
        self._published_at = time.monotonic()
