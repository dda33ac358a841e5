"""A recording played back as a plant. It takes no writes, since it could not respond to them."""

from collections.abc import Iterable, Mapping

from profiles.schema.profile import Profile
from simulators.plant.signals import Signal, WriteRefusedError

# A moment on the recording's clock, and the tags that have a sample at it.
Row = tuple[float, Mapping[str, Signal]]


class RecordedPlant:
    """An instrument goes stale where the recording has a gap longer than its `max_age`, as at the end."""

    link_is_up = True

    def __init__(self, profile: Profile, rows: Iterable[Row]) -> None:
        self.profile = profile
        self._rows = iter(rows)
        self._next = next(self._rows, None)
        self._signals: dict[str, Signal] = {}
        self._proved_s: dict[str, float] = {}
        self._start_s = self.now_s = self._next[0] if self._next else 0.0
        self.advance(0.0)

    @property
    def heartbeat(self) -> int:
        return int((self.now_s - self._start_s) / self.profile.connection.scan)

    @property
    def has_ended(self) -> bool:
        return self._next is None

    def advance(self, seconds: float) -> None:
        self.now_s += seconds
        while self._next is not None and self._next[0] <= self.now_s:
            at_s, signals = self._next
            self._signals |= signals
            self._proved_s |= dict.fromkeys(signals, at_s)
            self._next = next(self._rows, None)
        for name, instrument in self.profile.instruments.items():
            signal = self._signals.get(name)
            if signal and signal.status != "bad" and self.now_s - self._proved_s[name] > instrument.max_age:
                self._signals[name] = signal._replace(status="stale")

    def signals(self) -> Mapping[str, Signal]:
        return self._signals

    def positions(self) -> Mapping[str, Signal]:
        return self._signals

    def command(self, values: Mapping[str, float]) -> bool:
        raise WriteRefusedError("BadNotWritable", "A recording takes no writes.")
