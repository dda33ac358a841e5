"""From a tag list and recordings to the text of a profile that can judge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from console.engineering.identify.tag_list import TagList
from plant_adapters.files import Recording
from plant_adapters.tracks import plausible
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.identification.equations import Stated, Table, stated
from simulators.identification.experience import experience
from simulators.identification.history import Run, on_grid
from simulators.identification.learning import Identification, learn


@dataclass(frozen=True)
class Identified:
    tag_list: TagList
    found: Identification
    stated: Stated
    experience: Table

    def edited(self, text: str) -> str:
        return self.tag_list.with_model(text, self.stated, self.experience)


def identify(tag_list: TagList, runs: Sequence[Run], progress: Callable[[str], None]) -> Identified:
    profile = tag_list.profile
    if missing := [
        name for name in tag_list.outputs if not any(len(run[name][0]) for run in runs if name in run)
    ]:
        raise InputError(
            f"The readings have no good value of {', '.join(missing)}, which a limit or target names. If the"
            " heading differs from the tag's name, give it with --column TAG=HEADING."
        )
    if missing := [name for name in profile.actuators if not any(name in run for run in runs)]:
        raise InputError(
            f"The readings have no column for {', '.join(missing)}. Every actuator is an input of the"
            " model, so"
            " export its history too, or give its heading with --column TAG=HEADING."
        )
    found = learn(profile, on_grid(profile, runs, tag_list.outputs), tag_list.outputs, progress)
    return Identified(tag_list, found, stated(profile, found), experience(profile, found))


def run_of(profile: Profile, recording: Recording) -> Run:
    """Instruments' good samples, and every value of the actuators, since each holds until the next."""
    run = {}
    for name, track in recording.tracks.items():
        low, high = plausible(profile.tags[name])
        if name in profile.actuators:
            is_good = (track.statuses == 0) & (low <= track.values) & (track.values <= high)
            run[name] = track.at_s, np.where(is_good, track.values, np.nan)
        else:
            times_s, values = recording.series(name)
            is_good = (low <= values) & (values <= high)
            run[name] = times_s[is_good], values[is_good]
    return run
