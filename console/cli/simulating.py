"""The work of `plantgate simulate`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from console.cli.file_flags import recording_of
from console.cli.output import say, tell
from plant_adapters.interface import Scan
from profiles.documents import Document
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.loading import find_profile, load_profile
from profiles.references import awaits_a_model
from profiles.schema.profile import Profile
from profiles.schema.simulation import Story
from profiles.stories import load_story, parse_fault
from simulators.plant.faults import describe
from simulators.plant.fmu_plant import FmuModel
from simulators.plant.recorded import RecordedPlant, Row
from simulators.plant.server import PlantServer
from simulators.plant.signals import Signal, Status
from simulators.plant.stories import plant_for
from simulators.twin.model import Model

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions

OPC_UA_PORT = 4840
REPORT_EVERY_S = 0.25


def profile_of(name: str, *, needs_model: bool) -> Profile:
    """With an FMU as the plant, a tag list will do."""
    path = find_profile(name)
    if needs_model or not awaits_a_model(Document.read(path).parse(Profile)):
        return load_profile(path)
    from console.engineering.identify.tag_list import TagList

    return TagList.read(path).profile


def port_of(profile: Profile) -> int:
    endpoint = profile.connection.endpoints[0]
    try:
        return urlsplit(endpoint).port or OPC_UA_PORT
    except ValueError:
        raise InputError(f"The profile's endpoint {endpoint} has no usable port. Give --port.") from None


def mention_security(profile: Profile) -> None:
    if profile.connection.security != "none":
        tell('The simulated plant has no security. Give the station a profile with security = "none".')


def story_of(profile: Profile, path: Path | None, typed: Sequence[str]) -> Story:
    story = load_story(path, profile) if path else Story()
    return story.model_copy(update={"faults": (*story.faults, *(parse_fault(t, profile) for t in typed))})


async def simulate(
    profile: Profile, story: Story, seed: int, port: int, speed: float, fmu: Path | None = None
) -> None:
    model = FmuModel(profile, fmu, tell) if fmu else Model(profile, tell)
    plant = plant_for(model, story, seed)
    async with PlantServer(plant, port=port, speed=speed) as server:
        say(f"Simulating {profile.name} at {server.endpoint}, speed {speed:g}. Ctrl-C stops it.")
        told: list[str] = []
        while True:
            news = [describe(fault, profile) for fault in plant.faults]
            news += [f"the trip {name} acts" for name in plant.tripped]
            if plant.has_failed:
                why = f"the FMU has stopped ({model.fmu.failure})" if isinstance(model, FmuModel) else ""
                news.append(f"{why or 'the equations give no result'}, so readings are bad")
            for event in (event for event in news if event not in told):
                tell(f"After {spoken(plant.now_s)}: {event}.")
            told = news
            await server.run_for(REPORT_EVERY_S)


async def play(profile: Profile, path: Path, options: "FileOptions", port: int, speed: float) -> None:
    recording = recording_of(path, profile, options)
    plant = RecordedPlant(profile, _rows(recording.scans()))
    async with PlantServer(plant, port=port, speed=speed) as server:
        length = spoken(recording.end_s - recording.start_s)
        say(f"Playing {length} of {profile.name} at {server.endpoint}, speed {speed:g}. Ctrl-C stops it.")
        while not plant.has_ended:
            await server.run_for(REPORT_EVERY_S)
        tell("The recording has ended. Its instruments will go stale.")
        await server.run_for(None)


def _rows(scans: Iterable[Scan]) -> Iterator[Row]:
    stamps_s: dict[str, float] = {}
    for scan in scans:
        signals = {}
        for sample in scan.samples:
            if sample.is_new or sample.tag not in stamps_s:
                stamps_s[sample.tag] = sample.at_s
            value = math.nan if sample.value is None else sample.value
            status: Status = "bad" if sample.value is None else sample.quality.value
            signals[sample.tag] = Signal(value, stamps_s[sample.tag], status, sample.sampled_s)
        yield scan.at_s, signals
