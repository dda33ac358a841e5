"""Measures an imported model's error on recordings.

The model is run through the recordings, and what it leaves unexplained is identified as any instrument would
be. That gives a correction, and the error that remains by lead time and by the size of the moves.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from console.engineering.editing import edit_profile
from console.engineering.identify.tag_list import TagList
from console.engineering.importing.imported import Imported, for_learning
from profiles.durations import spoken
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.identification.equations import Stated, Table, stated
from simulators.identification.excitation import has_moved
from simulators.identification.experience import experience
from simulators.identification.gains import NEGLIGIBLE
from simulators.identification.history import GriddedHistory, Run, filled, on_grid
from simulators.identification.learning import LEAST_NOISE, learn
from simulators.identification.response import rounded
from simulators.twin.model import Model

GROUPS = ("parameters", "disturbances", "equations", "states")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class MeasuredError:
    residual: Stated
    outputs: tuple[str, ...]
    moved_by: dict[str, float]  # the inputs that showed their effect, each with the range that it covered
    unseen: dict[str, float]  # by output: the sd of an effect that is too small to have been kept
    wandering: dict[str, tuple[Table, float]]  # by measured input: a disturbance, and the instrument's noise
    corrections: dict[str, dict[str, float]]  # by output and input: to the effect of +1, at the horizon
    experience: Table
    remarks: list[str]

    def added_to(self, base: Stated) -> Stated:
        """Each output's equation gains its residual, whose names are all marked so that none clashes."""
        own = self.residual
        names = {name: f"{name[:54]}_residual" for group in GROUPS for name in own.model.get(group, {})}
        names |= {
            keys["drives"]: base.tags[tag]["drives"] for tag, keys in own.tags.items() if "drives" in keys
        }

        def renamed(entry: Any) -> Any:
            if isinstance(entry, dict):
                return {key: renamed(value) if key == "rate" else value for key, value in entry.items()}
            return (
                _NAME.sub(lambda found: names.get(found[0], found[0]), entry)
                if isinstance(entry, str)
                else entry
            )

        model, tags = dict(base.model), dict(base.tags)
        for group in GROUPS:
            added = {names[name]: renamed(entry) for name, entry in own.model.get(group, {}).items()}
            model[group] = model.get(group, {}) | added
        for name in self.outputs:
            model["equations"][base.tags[name]["measures"]] += f" + {names[own.tags[name]['measures']]}"
            tags[name] = own.tags[name] | {"measures": base.tags[name]["measures"]}
        for name, (disturbance, noise) in self.wandering.items():
            model["disturbances"][symbol := base.tags[name]["drives"]] = disturbance
            tags[name] = {"measures": symbol, "noise": noise}
        return Stated(model, tags)


def measure_error(
    tag_list: TagList, imported: Imported, runs: Sequence[Run], progress: Callable[[str], None]
) -> MeasuredError:
    profile = edit_profile(tag_list.path, lambda text: imported.edited(tag_list, text), write=False)
    model, inputs = Model(profile), list(profile.inputs.values())
    recorded = {name for run in runs for name, (times_s, _) in run.items() if len(times_s)}
    if missing := [name for name in (*inputs, *tag_list.outputs) if name not in recorded]:
        raise InputError(
            f"The readings have no good value of {', '.join(dict.fromkeys(missing))}, so the model's error"
            " cannot be measured. If a heading differs from the tag's name, give"
            " it with --column TAG=HEADING."
        )
    outputs = tuple(name for name in model.instruments if name in recorded and name not in inputs)
    history = _unexplained(
        model, on_grid(for_learning(tag_list, inputs, outputs).profile, runs, outputs), outputs
    )
    moved = [name for name in inputs if has_moved(history, name, profile.tags[name].span)]
    learning = for_learning(tag_list, moved, outputs).profile
    found = learn(learning, history, outputs, progress)
    remarks = [
        f"Measured on {spoken(len(history) * history.step_s)} of readings, the error of {name} is"
        f" {learnt.scale * learnt.calibration.rmse:.3g} (RMSE over the horizon, on parts held"
        " out of the fit)."
        for name, learnt in found.instruments.items()
    ]
    together = {*found.ties, *(other for tie in found.ties.values() for other in tie.weights)}
    moved = [name for name in moved if name not in (*found.unshown, *together)]
    remarks += [
        f"The readings do not show the effect of {name} by itself." for name in inputs if name not in moved
    ]
    return MeasuredError(
        stated(learning, found),
        outputs,
        {name: float(np.ptp(filled(history.readings[name]))) for name in moved},
        {name: NEGLIGIBLE / 2 * learnt.scale for name, learnt in found.instruments.items()},
        {
            name: _wandering(history, profile, name)
            for name in inputs
            if name in profile.instruments and not profile.tags[name].choices
        },
        {
            output: {
                name: float(learnt.responses[name][-1]) * learnt.scale / found.sources[name].scale
                for name in moved
                if name in learnt.responses
            }
            for output, learnt in found.instruments.items()
        },
        {key: value for key, value in experience(learning, found).items() if key in ("history", "tail")},
        remarks,
    )


def _wandering(history: GriddedHistory, profile: Profile, name: str) -> tuple[Table, float]:
    """The error was measured with this input known, so a forecast must also allow for its going on moving."""
    values, instrument, ahead = filled(history.readings[name]), profile.instruments[name], history.horizon
    stretch = np.cumsum(history.starts)
    changes = (values[ahead:] - values[:-ahead])[stretch[ahead:] == stretch[:-ahead]]
    # A second difference of white noise has six times its variance.
    noise = max(float(np.median(np.abs(np.diff(values, 2)))) / 0.6745 / 6**0.5, LEAST_NOISE * instrument.span)
    drift = max(float(np.mean(changes**2)) - 2 * noise**2, noise**2 / 4) / (
        ahead * history.step_s / profile.model.unit_s
    )
    sd = max(2 * float(values.std()), 0.05 * instrument.span)
    return {
        "value": rounded(float(values.mean())),
        "sd": rounded(sd, 3),
        "drift": rounded(drift**0.5, 3),
    }, rounded(noise, 3)


def _unexplained(model: Model, history: GriddedHistory, outputs: Sequence[str]) -> GriddedHistory:
    """Each stretch of the model's run starts at rest under its first inputs."""
    held = np.transpose([filled(history.held[model.profile.inputs[name]]) for name in model.inputs])
    ends = np.transpose([filled(history.readings[model.profile.inputs[name]]) for name in model.inputs])
    parts = []
    for first, end in pairwise([*np.flatnonzero(history.starts), len(history)]):
        inputs = dict(zip(model.inputs, held[first].tolist(), strict=True))
        start = model.advance(model.start(inputs), inputs, 3 * history.horizon * history.step_s)
        # An instant at the end of each step lets an input that acts at once show in that step's reading.
        times_s = history.step_s * (np.arange(1.0, end - first + 1)[:, None] + [-1e-6, 0.0]).ravel()
        schedule = np.stack([held[first:end], ends[first:end]], axis=1).reshape(len(times_s), -1)
        parts.append(model.simulate(start, times_s, schedule, function="measures")[1::2, :, 0])
    forecasts = dict(zip(model.instruments, np.concatenate(parts).T, strict=True))
    if not all(np.isfinite(forecasts[name]).all() for name in outputs):
        raise InputError("The model diverges on the recorded inputs. Check their units.")
    readings = {name: history.readings[name] - forecasts[name] for name in outputs}
    return replace(history, readings={**history.readings, **readings})
