"""Keeps a fast plant from outrunning its station, which would then find every reading stale."""

from plant_adapters.interface import Scan
from plant_adapters.opcua.adapter import OpcUaAdapter
from simulators.plant.server import PlantServer

# What the station holds may be two such leads old, and its clock runs a little ahead as well.
SHARE_OF_SHORTEST_AGE = 0.3


class PacingAdapter(OpcUaAdapter):
    """Lets the plant run only a little past the station's last poll. A busy machine then slows both."""

    def __init__(self, server: PlantServer) -> None:
        profile = server.plant.profile
        super().__init__(profile, server.endpoint)
        self._server = server
        ages_s = [instrument.max_age for instrument in profile.instruments.values()]
        if heartbeat := profile.connection.heartbeat:
            ages_s.append(heartbeat.within)
        self._lead_s = SHARE_OF_SHORTEST_AGE * min(ages_s, default=float("inf"))

    async def poll(self) -> Scan:
        self._server.until_s = self._server.plant.now_s + self._lead_s
        return await super().poll()
