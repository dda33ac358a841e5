"""Health, hazards and the estimate under one profile, as the fold of the recorded frames."""

import logging
import math
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple, TypeVar

from console.historian.frames import Flags, Frame
from console.judging.estimation import Estimation
from console.judging.monitor import Monitor
from console.judging.snapshot_builder import with_estimate
from console.records.snapshot import Snapshot
from console.station.core.link import uptime_s
from console.station.core.scheduler import Submit, at_once
from profiles.durations import spoken
from profiles.schema.profile import Profile
from simulators.twin.estimate import Doubt
from simulators.twin.model import Model

T = TypeVar("T")
log = logging.getLogger("plantgate.station")
# The estimator lags if most of the latest estimates took over a scan, or one has been awaited for many.
WAITS_KEPT, LEAST_LAG_S, STALLED_SCANS = 7, 1.0, 15


class Saved(NamedTuple):
    monitor: dict[str, Any]
    estimation: bytes


class Tracker:
    """The monitor runs on the caller's thread. The estimator is given its work, in order, by `submit`."""

    def __init__(self, profile: Profile, model: Model) -> None:
        self.profile, self.model = profile, model
        self.submit: Submit = at_once
        self._estimation = Estimation(profile, model)
        self.monitor = Monitor(profile, self._estimation.tags)
        self.memory_s = self._estimation.memory_s  # how far back readings still tell the estimator much
        self._flags: Flags = {}
        self._failure = ""
        self.latest: Snapshot | None = None  # the last to be given an estimate
        self._asked_s = deque[float]()  # real times, of the estimates that have yet to come
        self._waits_s = (0.0,) * WAITS_KEPT

    def take(self, frame: Frame) -> None:
        self.flag(frame.flags)
        estimation, (kind, tag) = self._estimation, frame.event or ("scan", "")
        if kind == "pulse" and tag in self.profile.actuators:
            self._tell(partial(estimation.pulse, tag, frame.scan.at_s))
        elif kind == "checked":
            self._tell(partial(estimation.resolve, tag, frame.scan.at_s))
        elif kind in ("scan", "stopped"):
            self._tell(partial(estimation.feed, frame.scan, self.monitor.update(frame.scan)))
        if kind == "stopped":
            self.monitor.health.missed()

    def flag(self, flags: Flags) -> None:
        if flags != self._flags:
            health, tags = self.monitor.health, self.profile.tags
            for tag in (self._flags.keys() - flags.keys()) & tags.keys():
                health.unflag(tag)
            for tag in flags.keys() & tags.keys():
                health.flag(tag, *flags[tag])
            self._flags = flags

    def recall(self, doubt: Doubt) -> None:
        self._tell(partial(self._estimation.recall, doubt))

    def catch_up(self, until_s: float) -> None:
        """Old frames will follow, up to this time, and may be taken in coarsely."""
        self._estimation.catch_up(until_s)

    def _tell(self, work: Callable[[], object]) -> None:
        """Nobody waits for the result, so a failure is kept. After it there is no estimate."""

        def attempt() -> None:
            try:
                work()
            except Exception as error:
                if not self._failure:
                    log.exception("The estimator failed.")
                self._failure = f"The estimator failed: {error!r:.200}. Restart the station."

        self.submit(attempt)

    def ask(self, question: Callable[[Estimation], T]) -> Future[T]:
        """Answered once the estimator has taken in all that it has been told so far, and nothing later."""
        return self.submit(partial(question, self._estimation))

    def estimated(self, observed: Snapshot, distrust: str | None) -> Future[Snapshot]:
        """`distrust` is why the model was not trusted before a restart, while that still counts."""

        self._asked_s.append(uptime_s())

        def estimate() -> Snapshot:
            try:
                snapshot = self.latest = self._with_estimate(observed)
            finally:
                self._waits_s = (*self._waits_s[1:], uptime_s() - self._asked_s.popleft())
            if distrust is None or snapshot.estimate is None or snapshot.estimate.untrusted:
                return snapshot
            why = f"The model did not fit before the restart, and has yet to be seen to. {distrust}"
            return Snapshot(**dict(snapshot) | {"estimate": replace(snapshot.estimate, untrusted=why)})

        return self.submit(estimate)

    @property
    def lag_notice(self) -> str | None:
        """Words for the consoles, while estimates keep coming later than the next scan."""
        allowed_s = max(self.profile.connection.scan, LEAST_LAG_S)
        waiting_s = uptime_s() - min(self._asked_s.copy(), default=math.inf)
        lag_s = max(median(self._waits_s), waiting_s if waiting_s > STALLED_SCANS * allowed_s else 0.0)
        if lag_s <= allowed_s:
            return None
        return (
            f"The model cannot keep up with the scan of {spoken(self.profile.connection.scan)}: estimates,"
            f" and so verdicts, come {spoken(math.ceil(lag_s))} late. An engineer can run `plantgate doctor`."
        )

    def _with_estimate(self, observed: Snapshot) -> Snapshot:
        if self._failure:
            return observed.model_copy(update={"no_estimate": self._failure})
        return with_estimate(observed, self._estimation)

    def save_monitor(self) -> dict[str, Any]:
        health = self.monitor.health
        return {"tags": health.save(), "shared": health.save_shared(), "hazards": self.monitor.save_hazards()}

    def save(self) -> Future[Saved]:
        monitor = self.save_monitor()
        return self.ask(lambda estimation: Saved(monitor, b"" if self._failure else estimation.save()))

    def restore_estimation(self, saved: Saved, tags: Collection[str]) -> bool:
        """False if it was saved for another model, or if its instruments are not all among these tags."""
        estimation = self._estimation
        return (
            bool(saved.estimation)
            and set(estimation.tags) <= set(tags)
            and estimation.restore(saved.estimation)
        )

    def restore_monitor(self, saved: Saved, tags: Collection[str]) -> None:
        self.monitor.health.restore(saved.monitor["tags"], tags)
        self.monitor.health.restore_shared(saved.monitor["shared"])
        self.monitor.restore_hazards(saved.monitor["hazards"])
