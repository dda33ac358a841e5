"""A subscription with explicit parameters. It only saves Reads, so a server may refuse any part of it."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.session import Session

KEEP_ALIVE_S = 2.0
LIFETIME_S = 60.0
MAX_NOTIFICATIONS = 10_000  # in a publish; smaller pages leave the last tags a scan behind on a busy server


class Item(NamedTuple):
    node: Any
    sampling_s: float
    queue: int = 1


class Subscription:
    """`deliver` takes the MonitoredItemNotifications of each publish; an item's key is its ClientHandle."""

    def __init__(
        self, session: Session, interval_s: float, timeout_s: float, deliver: Callable[[list[Any]], None]
    ) -> None:
        self._session = session
        self._service = session.client.uaclient
        self._interval_s = interval_s
        self._timeout_s = timeout_s
        self._deliver = deliver
        self._id: int | None = None
        self._asked: set[int] = set()
        self._patience_s = math.inf
        self._published_at = time.monotonic()

    async def keep(self, items: Mapping[int, Item]) -> None:
        """Monitor whichever of these are not monitored yet, starting again if the server has gone quiet."""
        with contextlib.suppress(ua.UaStatusCodeError):
            if self._id is not None and time.monotonic() - self._published_at > self._patience_s:
                dead, self._id = self._id, None
                with contextlib.suppress(ua.UaStatusCodeError):
                    await self._service.delete_subscriptions([dead])
            if self._id is None:
                await self._create()
            wanted = [(handle, item) for handle, item in items.items() if handle not in self._asked]
            await self._session.split("monitor", wanted, self._monitor)

    async def _create(self) -> None:
        keep_alive = math.ceil(KEEP_ALIVE_S / self._interval_s)
        parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self._interval_s,
            RequestedLifetimeCount=max(3 * keep_alive, math.ceil(LIFETIME_S / self._interval_s)),
            RequestedMaxKeepAliveCount=keep_alive,
            MaxNotificationsPerPublish=MAX_NOTIFICATIONS,
            PublishingEnabled=True,
        )
        granted = await self._service.create_subscription(parameters, self._published)
        quiet_s = granted.RevisedPublishingInterval / 1000 * (granted.RevisedMaxKeepAliveCount + 1)
        self._id, self._asked = granted.SubscriptionId, set()
        self._patience_s, self._published_at = 2 * quiet_s + self._timeout_s, time.monotonic()

    async def _monitor(self, part: Sequence[tuple[int, Item]]) -> Any:
        requests = [
            ua.MonitoredItemCreateRequest(
                ItemToMonitor=ua.ReadValueId(NodeId=item.node, AttributeId=ua.AttributeIds.Value),
                MonitoringMode=ua.MonitoringMode.Reporting,
                RequestedParameters=ua.MonitoringParameters(
                    ClientHandle=handle,
                    SamplingInterval=1000 * item.sampling_s,
                    QueueSize=item.queue,
                    DiscardOldest=True,
                ),
            )
            for handle, item in part
        ]
        results = await self._service.create_monitored_items(
            ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Source, requests)
        )
        for (handle, _), result in zip(part, results, strict=False):
            if result.StatusCode.value != ua.StatusCodes.BadNodeIdUnknown:  # it may yet appear
                self._asked.add(handle)
        return results

    def _published(self, result: Any) -> None:
        for notification in result.NotificationMessage.NotificationData or ():
            if isinstance(notification, ua.StatusChangeNotification):
                self._published_at = -math.inf
                return
            if isinstance(notification, ua.DataChangeNotification):
                self._deliver(notification.MonitoredItems or [])
        self._published_at = time.monotonic()
