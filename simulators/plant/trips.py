"""The plant's own protections, which act on the truth and overrule any write."""

from profiles.schema.profile import Profile
from simulators.plant.process import Process


class Trips:
    def __init__(self, profile: Profile, process: Process) -> None:
        self._profile = profile
        self._process = process
        self.acting: list[str] = []
        self._before: dict[str, float | None] = {}  # what each forced name goes back to

    def scan(self) -> None:
        """Let each trip act or reset, as its conditions say."""
        trips = self._profile.simulation.trips
        awaited = {
            n: c for n, trip in trips.items() if (c := trip.resets_when if n in self.acting else trip.when)
        }
        for name, has_come in zip(awaited, self._process.are_true(*awaited.values()), strict=True):
            if has_come and name in self.acting:
                self._release(name)
            elif has_come:
                self._act(name)
        self.hold()

    def press(self, name: str) -> None:
        """By its button, whatever its condition says."""
        self._act(name)
        self.hold()

    def _act(self, name: str) -> None:
        self.acting.append(name)
        forced = self._profile.simulation.trips[name].set
        self._before = {target: self._process.to_put_back(target) for target in forced} | self._before

    def hold(self) -> None:
        for target, value in self._forced().items():
            self._process.set(target, value)

    def _release(self, name: str) -> None:
        self.acting.remove(name)
        for target in self._before.keys() - self._forced().keys():
            if (value := self._before.pop(target)) is not None:
                self._process.set(target, value)

    def _forced(self) -> dict[str, float]:
        trips = self._profile.simulation.trips
        return {target: value for name in self.acting for target, value in trips[name].set.items()}
