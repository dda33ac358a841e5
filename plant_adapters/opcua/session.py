"""One session with a server: node names resolved for it, and requests cut to the size that it takes."""

import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from asyncua import ua

from plant_adapters.opcua.access import Access
from plant_adapters.opcua.failures import explain, status_name, status_of
from plant_adapters.opcua.handshake import Connected, connect
from plant_adapters.opcua.servers import SERVICE_NODES, ServiceState
from plant_adapters.opcua.trust import security_notices

MAX_NODES_A_REQUEST = 1000  # decoding a larger answer would hold up the event loop
_LIMITS = {
    "read": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    "browse": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    "monitor": ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
}
_TOO_LARGE = {
    "BadTooManyOperations",
    "BadRequestTooLarge",
    "BadResponseTooLarge",
    "BadTcpMessageTooLarge",
    "BadEncodingLimitsExceeded",
}
_HEADER_BYTES = 400  # of a request
_ITEM_BYTES = {"read": 32, "browse": 32, "monitor": 64}  # apart from a node's name
_ANSWER_BYTES = {"read": 48, "browse": 400, "monitor": 32}  # a guess; a longer answer halves the request
_REFERENCE_BYTES = 250
MAX_CHILDREN = 500_000
_CROWDED = ("BadNoContinuationPoints", "BadContinuationPointInvalid")
NO_SUCH_NODE = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown))


@lru_cache(maxsize=200_000)
def parse_node(text: str) -> Any | None:
    """Spaces belong to a string identifier, even at its end: "FV2 " and "FV2" are two nodes."""
    try:
        return ua.NodeId.from_string(text if re.search(r"(^|;)\s*s\s*=", text) else text.strip())
    except (ua.UaError, ValueError):
        return None


class Children(NamedTuple):
    references: list[Any]  # ReferenceDescriptions
    failure: str | None = None  # the status, if the list is not complete


class Session:
    """A node of None stands for one that this server cannot have; reading it gives BadNodeIdUnknown."""

    def __init__(self, access: Access, connected: Connected, first_seen: dict[int, str]) -> None:
        self.access = access
        self.trust = connected.trust
        self.client = connected.channel.client
        self.max_bytes = connected.channel.max_bytes
        self.service = ServiceState()  # as of the last `read_in_service`
        self.namespaces: list[str] = []
        self.answered_at = time.monotonic()
        self._first_seen = first_seen
        self._stated_sizes = dict.fromkeys(_LIMITS, MAX_NODES_A_REQUEST)
        self._sizes = dict(self._stated_sizes)
        self._unreadable: dict[Any, Any] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, access: Access, first_seen: dict[int, str] | None = None) -> AsyncIterator["Session"]:
        """Any failure inside becomes a LinkError. `first_seen` carries namespace indexes across sessions."""
        connected = await connect(access)
        session = cls(access, connected, {} if first_seen is None else first_seen)
        try:
            await session.read_namespaces()
            limits = await session.read([ua.NodeId(node) for node in _LIMITS.values()])
            for service, limit in zip(_LIMITS, limits, strict=True):
                if isinstance(size := limit.to_python(), int) and size > 0:
                    session._sizes[service] = session._stated_sizes[service] = min(size, MAX_NODES_A_REQUEST)
            await session.read_in_service([])
            yield session
        except Exception as error:
            raise explain(error, access.url, access.connection.timeout) from None
        finally:
            await connected.channel.close()

    @property
    def notices(self) -> list[str]:
        return security_notices(self.access, self.trust)

    async def read_namespaces(self) -> None:
        (array,) = await self.read([ua.NodeId(ua.ObjectIds.Server_NamespaceArray)])
        self.namespaces = list(array.to_python() or [])
        for index, uri in enumerate(self.namespaces):
            self._first_seen.setdefault(index, uri)

    def resolve(self, text: str) -> Any | None:
        """A bare index means the namespace that it meant when we first saw it, wherever that is now."""
        node = parse_node(text)
        if node is None:
            return None
        uri = getattr(node, "NamespaceUri", None) or self._first_seen.get(node.NamespaceIndex, "")
        for spelling in (uri, unquote(uri)):
            if spelling in self.namespaces:
                return ua.NodeId(node.Identifier, self.namespaces.index(spelling))
        # Index 1 is each server's own, so the servers of a set have different URIs there.
        return node if node.NamespaceIndex == 1 and not getattr(node, "NamespaceUri", None) else None

    def name_of(self, node: Any) -> str:
        """The node as a profile should name it."""
        bare = str(ua.NodeId(node.Identifier, 0).to_string())
        if node.NamespaceIndex == 0:
            return bare
        uri = self.namespaces[node.NamespaceIndex].replace("%", "%25").replace(";", "%3B")
        return f"nsu={uri};{bare}"

    async def read(
        self,
        nodes: Sequence[Any | None],
        attribute: int = ua.AttributeIds.Value,
        index_range: str | None = None,
    ) -> list[Any]:
        """Each node's DataValue, with its status and timestamps."""

        async def request(part: Sequence[Any]) -> Any:
            wanted = [ua.ReadValueId(node, attribute, index_range) for node in part]
            try:
                return await self.client.uaclient.read(
                    ua.ReadParameters(0, ua.TimestampsToReturn.Both, wanted)
                )
            except ua.UaStatusCodeError as error:
                if len(part) > 1 or status_of(error) not in _TOO_LARGE or not is_whole_value:
                    raise
                # One long array spoils only its own tags, and need not keep every request small.
                self._unreadable[part[0]] = failed = ua.DataValue(StatusCode=ua.StatusCode(error.code))
                self._sizes["read"] = self._stated_sizes["read"]
                return [failed]

        is_whole_value = attribute == ua.AttributeIds.Value and not index_range
        known = self._unreadable if is_whole_value else None
        answers = [NO_SUCH_NODE if node is None else known.get(node) if known else None for node in nodes]
        asked = [node for node, answer in zip(nodes, answers, strict=True) if answer is None]
        found = iter(await self.split("read", asked, request))
        return [next(found) if answer is None else answer for answer in answers]

    async def read_in_service(self, nodes: Sequence[Any | None]) -> list[Any] | None:
        """Reads the server's own state with these. None if that shows it to be out of service."""
        *found, level, state = await self.read([*nodes, *SERVICE_NODES])
        self.service = ServiceState.read(
            NO_SUCH_NODE if self.access.connection.no_service_level else level, state
        )
        return None if self.service.problem(self.access.url) else found

    async def children(
        self, nodes: Sequence[Any], kind: int = ua.ObjectIds.HierarchicalReferences, *, inverse: bool = False
    ) -> list[Children]:
        """What lies under each node, or at the far end of another kind of reference."""
        direction = ua.BrowseDirection.Inverse if inverse else ua.BrowseDirection.Forward
        most = 0 if self.max_bytes > 1e6 else max(1, int(self.max_bytes // _REFERENCE_BYTES))

        async def request(part: Sequence[Any]) -> list[Children]:
            wanted = [
                ua.BrowseDescription(node, direction, ua.NodeId(kind), True, 0, ua.BrowseResultMask.All)
                for node in part
            ]
            results = await self.client.uaclient.browse(
                ua.BrowseParameters(RequestedMaxReferencesPerNode=most, NodesToBrowse=wanted)
            )
            found = [await self._continued(result) for result in results]
            # A server keeps few continuation points, so a node that got none is asked for alone.
            return [
                (await request([node]))[0] if children.failure in _CROWDED and len(part) > 1 else children
                for node, children in zip(part, found, strict=True)
            ]

        try:
            return await self.split("browse", nodes, request)
        except ua.UaStatusCodeError as error:  # some small servers cannot be browsed at all
            return [Children([], status_of(error))] * len(nodes)

    async def _continued(self, result: Any) -> Children:
        references, pages = list(result.References or []), 0
        while result.StatusCode.is_good() and result.ContinuationPoint:
            if max(len(references), pages := pages + 1) > MAX_CHILDREN:
                return Children(references, f"more than {MAX_CHILDREN:,} nodes")
            more = ua.BrowseNextParameters(False, [result.ContinuationPoint])  # True would end the listing
            try:
                (result,) = await self.client.uaclient.browse_next(more)
            except ua.UaStatusCodeError as error:
                return Children(references, status_of(error))
            references += result.References or []
        return Children(
            references, None if result.StatusCode.is_good() else status_name(result.StatusCode.value)
        )

    def _fitting(self, service: str, nodes: Sequence[Any]) -> int:
        """How many of these fit one message. A server may drop the link at a request that is too long."""
        room = self.max_bytes - _HEADER_BYTES
        for count, node in enumerate(nodes if room < math.inf else ()):
            name_bytes = len(str(node.Identifier).encode())
            room -= max(_ITEM_BYTES[service] + name_bytes, _ANSWER_BYTES[service])
            if room < 0:
                return max(count, 1)
        return len(nodes)

    async def split(
        self, service: str, nodes: Sequence[Any], request: Callable[[Sequence[Any]], Awaitable[Any]]
    ) -> list[Any]:
        """One result for each node. A server that states no limit, or a wrong one, is asked for less."""
        results: list[Any] = []
        while len(results) < len(nodes):
            part = nodes[len(results) : len(results) + self._sizes[service]]
            part = part[: self._fitting(service, part)]
            try:
                answer = await request(part)
            except ua.UaStatusCodeError as error:
                if status_of(error) not in _TOO_LARGE or len(part) == 1:
                    raise
                self._sizes[service] = len(part) // 2
                continue
            if len(answer) != len(part):
                raise ua.UaStatusCodeError(ua.StatusCodes.BadUnknownResponse)
            self.answered_at = time.monotonic()
            results += answer
        return results
