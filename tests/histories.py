"""Tag lists and histories for `profile identify`, and the commands' work without their start-up."""

import numpy as np

from console.engineering.editing import edit_profile
from console.engineering.identify.identifying import identify, run_of
from console.engineering.identify.summary import IdentificationSummary
from console.engineering.identify.tag_list import TagList
from console.engineering.validation.replaying import replay
from console.engineering.validation.scores import Scores
from plant_adapters.files import FileOptions, read_recording
from profiles.loading import load_profile
from simulators.twin.model import Model


def tag_list(instruments, actuators, limits, *, horizon_s, step_s, risk=0.05):
    """Each of the first three maps a tag to its low and high. One action, `move`, sets every actuator."""
    first, (low, high) = next(iter(limits.items()))
    lines = [
        'format = 1\nname = "Unit"\nversion = "1"',
        f'[consequence]\nhorizon = "{horizon_s}s"\nrisk = {risk}',
    ]
    lines += [
        f'[instruments.{name}]\nrange = [{ends[0]}, {ends[1]}]\nmax_age = "{3 * step_s}s"'
        for name, ends in instruments.items()
    ]
    lines += [f"[actuators.{name}]\nrange = [{ends[0]}, {ends[1]}]" for name, ends in actuators.items()]
    lines += [f'[envelope.{name}]\nof = "{name}"\nmin = {a}\nmax = {b}' for name, (a, b) in limits.items()]
    names = list(actuators)
    actions = {"move": names} | {f"set_{name}": [name] for name in names}
    lines.append(
        f'[targets.aim]\nof = "{first}"\nvalue = {(low + high) / 2}\ntolerance = {(high - low) / 20}\n'
        f"responses = {list(actions)}"
    )
    lines += [
        f'[actions.{name}]\nactuators = {own}\nauthority = "operator"\nreversible = true'
        for name, own in actions.items()
    ]
    return "\n\n".join(lines) + "\n"


def write_readings(path, columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, fmt="%.10g", delimiter=",", header=",".join(columns), comments="")
    path.write_text(path.read_text(encoding="utf-8").replace("nan", ""), encoding="utf-8")
    return path


def recording(path, profile):
    return read_recording(path, profile, FileOptions())


def learnt(folder, text, *files):
    """The path of the identified profile, and the summary."""
    path = folder / "unit.toml"
    path.write_text(text, encoding="utf-8")
    tags = TagList.read(path)
    identified = identify(
        tags, [run_of(tags.profile, recording(f, tags.profile)) for f in files], lambda _: None
    )
    return path, IdentificationSummary(edit_profile(path, identified.edited), identified.found)


def validated(path, *files):
    """The last line of `profile validate --json`."""
    profile = load_profile(path)
    played = replay(Model(profile), [recording(file, profile) for file in files], lambda _: None)
    return list(Scores(profile, played).records())[-1]
