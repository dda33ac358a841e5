"""Whether a server is in service, and which of a redundant set to use."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from asyncua import ua

from plant_adapters.opcua.failures import silence

if TYPE_CHECKING:
    from plant_adapters.opcua.session import Session

SERVICE_NODES = (
    ua.NodeId(ua.ObjectIds.Server_ServiceLevel),
    ua.NodeId(ua.ObjectIds.Server_ServerStatus_State),
)
HEALTHY_LEVEL = 200  # below it, a server says that it is degraded
_OUT_OF_SERVICE = {0: "is in maintenance", 1: "is a standby or has no data"}
_STATES = {state.value: state.name for state in ua.ServerState}


class ServiceState(NamedTuple):
    """What a server says of itself. One that does not say is taken to be running."""

    level: int | None = None
    state: int = 0

    @classmethod
    def read(cls, level: Any, state: Any) -> "ServiceState":
        """From the DataValues of SERVICE_NODES."""
        stated_level, stated_state = level.to_python(), state.to_python()
        return cls(
            stated_level if isinstance(stated_level, int) else None,
            stated_state if isinstance(stated_state, int) else 0,
        )

    def problem(self, url: str) -> str | None:
        if self.state != 0:
            why = f"is in the state {_STATES.get(self.state, self.state)}, not Running"
        elif self.level in _OUT_OF_SERVICE:
            why = f"{_OUT_OF_SERVICE[self.level]} (ServiceLevel {self.level})"
        else:
            return None
        return f"The server at {url} {why}. Its values may not be the plant's."

    def notice(self, url: str) -> str | None:
        if self.level is None or self.level >= HEALTHY_LEVEL or self.problem(url):
            return None
        return f"The server at {url} says that it is degraded (ServiceLevel {self.level})."


@dataclass(eq=False)
class Server:
    url: str
    session: "Session | None" = None
    failure: str | None = None  # why there is no session; None before the first attempt has ended


class Outage(NamedTuple):
    message: str
    not_ready: bool = False


class ServerSet:
    """One server, or several that serve the same plant."""

    def __init__(self, urls: Sequence[str], patience_s: float) -> None:
        self.members = [Server(url) for url in urls]
        self.chosen: Server | None = None
        self.wait_for_all_until = math.inf  # or the quickest to answer would be used, and then left
        self._patience_s = patience_s

    @property
    def all_tried(self) -> bool:
        return all(server.session or server.failure for server in self.members)

    def choose(self) -> Server | None:
        """The highest ServiceLevel. Of equals, the one in use stays, or else the first listed is taken."""
        if self.all_tried or time.monotonic() > self.wait_for_all_until:
            usable = {
                s: s.session.service.level or 0 for s in self.members if s.session and not self.outage(s)
            }
            self.chosen = max(usable, key=lambda s: (usable[s], s is self.chosen), default=None)
        return self.chosen

    def outage(self, server: Server) -> Outage | None:
        if (session := server.session) is None:
            return Outage(server.failure or f"Not yet connected to {server.url}.")
        if time.monotonic() - session.answered_at > self._patience_s:
            return Outage(silence(server.url, self._patience_s))
        problem = session.service.problem(server.url)
        return Outage(problem, not_ready=True) if problem else None

    def total_outage(self) -> Outage | None:
        found = [outage for server in self.members if (outage := self.outage(server))]
        if len(found) < len(self.members):
            return None
        return Outage(" ".join(each.message for each in found), any(each.not_ready for each in found))

    def notices(self, in_use: Server | None) -> list[str]:
        found = []
        if in_use and len(self.members) > 1:
            found.append(f"Using {in_use.url}, one of {len(self.members)} redundant servers.")
            found += [outage.message for s in self.members if s is not in_use and (outage := self.outage(s))]
        if in_use and in_use.session and (degraded := in_use.session.service.notice(in_use.url)):
            found.append(degraded)
        found += [notice for server in self.members if server.session for notice in server.session.notices]
        return list(dict.fromkeys(found))
