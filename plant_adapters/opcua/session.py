"""One session with a server: node names resolved for it, and requests cut to the size that it takes."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from asyncua import ua

from plant_adapters.opcua.access import Access
from plant_adapters.opcua.failures import explain, status_of
from plant_adapters.opcua.handshake import close_client, open_client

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
    "BadEncodingLimitsExceeded",
}
NO_SUCH_NODE = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown))


@lru_cache(maxsize=200_000)
def parse_node(text: str) -> Any | None:
    try:
        return ua.NodeId.from_string(text.strip())
    except (ua.UaError, ValueError):
        return None


class Session:
    """A node of None stands for one that this server cannot have; reading it gives BadNodeIdUnknown."""

    def __init__(self, client: Any, first_seen: dict[int, str]) -> None:
        self.client = client
        self.namespaces: list[str] = []
        self.answered_at = time.monotonic()
        self._first_seen = first_seen
        self._sizes = dict.fromkeys(_LIMITS, MAX_NODES_A_REQUEST)

    @classmethod
    @asynccontextmanager
    async def open(cls, access: Access, first_seen: dict[int, str] | None = None) -> AsyncIterator["Session"]:
        """Any failure inside becomes a LinkError. `first_seen` carries namespace indexes across sessions."""
        session = cls(await open_client(access), {} if first_seen is None else first_seen)
        try:
            await session.read_namespaces()
            limits = await session.read([ua.NodeId(node) for node in _LIMITS.values()])
            for service, limit in zip(_LIMITS, limits, strict=True):
                if isinstance(size := limit.to_python(), int) and size > 0:
                    session._sizes[service] = min(size, session._sizes[service])
            yield session
        except Exception as error:
            raise explain(error, access.url, access.timeout_s) from None
        finally:
            await close_client(session.client)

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
        return None

    def name_of(self, node: Any) -> str:
        """The node as a profile should name it."""
        bare = str(ua.NodeId(node.Identifier, 0).to_string())
        if node.NamespaceIndex == 0:
            return bare
        uri = self.namespaces[node.NamespaceIndex].replace("%", "%25").replace(";", "%3B")
        return f"nsu={uri};{bare}"

    async def read(self, nodes: Sequence[Any | None], attribute: int = ua.AttributeIds.Value) -> list[Any]:
        """Each node's DataValue, with its status and timestamps."""

        async def request(part: Sequence[Any]) -> Any:
            wanted = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node in part]
            both = ua.TimestampsToReturn.Both
            return await self.client.uaclient.read(
                ua.ReadParameters(MaxAge=0, TimestampsToReturn=both, NodesToRead=wanted)
            )

        found = iter(await self.split("read", [node for node in nodes if node is not None], request))
        return [NO_SUCH_NODE if node is None else next(found) for node in nodes]

    async def children(self, nodes: Sequence[Any]) -> list[list[Any]]:
        """The ReferenceDescriptions of what lies under each node."""
        service = self.client.uaclient

        async def request(part: Sequence[Any]) -> list[list[Any]]:
            wanted = [
                ua.BrowseDescription(
                    NodeId=node,
                    BrowseDirection=ua.BrowseDirection.Forward,
                    ReferenceTypeId=ua.NodeId(ua.ObjectIds.HierarchicalReferences),
                    IncludeSubtypes=True,
                    ResultMask=ua.BrowseResultMask.All,
                )
                for node in part
            ]
            found = []
            for result in await service.browse(ua.BrowseParameters(NodesToBrowse=wanted)):
                references = list(result.References or [])
                while result.ContinuationPoint:
                    more = ua.BrowseNextParameters(ContinuationPoints=[result.ContinuationPoint])
                    (result,) = await service.browse_next(more)
                    references += result.References or []
                crowded = result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints
                found.append(None if crowded and len(part) > 1 else references)
            return [
                (await request([node]))[0] if references is None else references
                for node, references in zip(part, found, strict=True)
            ]

        return await self.split("browse", nodes, request)

    async def split(
        self, service: str, items: Sequence[Any], request: Callable[[Sequence[Any]], Awaitable[Any]]
    ) -> list[Any]:
        """One result for each item. A server that states no limit, or a wrong one, is asked for less."""
        results: list[Any] = []
        while len(results) < len(items):
            part = items[len(results) : len(results) + self._sizes[service]]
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
