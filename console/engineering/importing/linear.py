"""Imports a linear model, with the default uncertainty or with one measured on recordings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from console.engineering.identify.tag_list import TagList
from console.engineering.importing.imported import Imported
from console.engineering.importing.measured_error import MeasuredError, measure_error
from console.engineering.tables import table
from profiles.durations import spoken
from profiles.errors import InputError, nearest
from profiles.schema.profile import Profile
from simulators.identification.calibration import LEAST_GAIN_ERROR
from simulators.identification.history import Run
from simulators.linear.equations import (
    DISTURBANCE_SD,
    DRIFT,
    GAIN_SD,
    NEVER,
    SPEED_SD,
    Uncertainty,
    stated_linear,
)
from simulators.linear.systems import LinearModel

MEMORY_IN_HORIZONS = 4
FASTEST_GROWTH = 6.0  # e-foldings in a horizon


def import_linear(
    tag_list: TagList, model: LinearModel, runs: Sequence[Run], progress: Callable[[str], None]
) -> Imported:
    profile, horizon_s = tag_list.profile, max(tag_list.profile.horizons_s)
    remarks = [
        f"{n} is not an instrument, so it is left out." for n in model.outputs if n not in profile.tags
    ]
    model = on_its_tags(tag_list, model)
    growth = horizon_s * max((part.growth_per_s for part in model.parts), default=0.0)
    if growth > (1 / NEVER if runs else FASTEST_GROWTH):
        raise InputError(
            f"The model is unstable, and doubles every {spoken(0.693 * horizon_s / growth)}, so"
            " it cannot be run"
            f" through {'a recording' if runs else 'the horizon'}. Check `dt` and `time_unit`,"
            " or export it with"
            " the loop that stabilises it closed."
        )
    remarks += ["The model is unstable: left alone, its outputs run away."] * (growth > 1 / NEVER)
    stated = stated_linear(profile, model, Uncertainty())
    experience = {"memory": f"{MEMORY_IN_HORIZONS * horizon_s:g}s"}
    effects, uncertainty = _effects(profile, model), Uncertainty()
    if runs:
        measured = measure_error(tag_list, Imported(stated, experience), runs, progress)
        uncertainty = Uncertainty(dict(_gain_sds(measured, effects)), measured.outputs)
        stated = measured.added_to(stated_linear(profile, model, uncertainty))
        experience |= measured.experience
        remarks += [*measured.remarks, *_corrections(measured, effects)]
    remarks += _remarks(profile, model, uncertainty)
    rows = [(name, *(f"{effect:+.3g}" for effect in own.values())) for name, own in effects.items()]
    text = (
        f"The change in each instrument {spoken(horizon_s)} after a step of +1 in each input, by the model as"
        f" given:\n\n{table(('Instrument', *model.inputs), rows)}"
    )
    records = [{"instrument": name, "effects": own} for name, own in effects.items()]
    return Imported(stated, experience, text, records, remarks)


def on_its_tags(tag_list: TagList, model: LinearModel) -> LinearModel:
    """Without the outputs that the profile has no tag for."""
    profile = tag_list.profile
    for name in model.inputs:
        if name not in profile.tags:
            raise InputError(f"The model's input '{name:.70}' is not a tag.{nearest(name, profile.tags)}")
    for name in model.outputs:
        if name in profile.actuators or name in model.inputs:
            raise InputError(f"{name} is an output of the model, so it cannot be an actuator or an input.")
    for name in (name for name in tag_list.outputs if name not in (*model.outputs, *model.inputs)):
        spare = [output for output in model.outputs if output not in profile.tags]
        hint = f" Its outputs that are no tags are {', '.join(spare):.200}." * bool(spare)
        raise InputError(f"A limit or target names {name}, which the model lacks.{hint}")
    for name, actuator in profile.actuators.items():
        if name not in model.inputs and not actuator.affects_no_limit:
            raise InputError(
                f"The actuator {name} is not an input of the model, so its effect is not known. Add it to the"
                " model, or say why it is harmless in its `affects_no_limit`."
            )
    for name, value in model.operating_point.items():
        if (tag := profile.tags.get(name)) and not tag.accepts(value):
            raise InputError(
                f"The operating point has {name} at {value:g}, outside {tag.allowed}. Check its unit."
            )
    parts = []
    for part in model.parts:
        if rows := [row for row, name in enumerate(part.outputs) if name in profile.tags]:
            parts.append(
                replace(part, c=part.c[rows], d=part.d[rows], outputs=tuple(part.outputs[r] for r in rows))
            )
    return model._replace(parts=tuple(parts), outputs=tuple(n for n in model.outputs if n in profile.tags))


def _effects(profile: Profile, model: LinearModel) -> dict[str, dict[str, float]]:
    """By output and input, at the horizon."""
    effects = {name: dict.fromkeys(model.inputs, 0.0) for name in model.outputs}
    for part in model.parts:
        if (since_s := max(profile.horizons_s) - part.dead_time_s) > 0:
            for (row, column), effect in np.ndenumerate(part.step_responses(since_s, 2)[1]):
                effects[part.outputs[row]][part.inputs[column]] += float(effect)
    return effects


def _gain_sds(measured: MeasuredError, effects: dict[str, dict[str, float]]) -> Iterator[tuple[str, float]]:
    """An error of gain that the recordings show is in the measured error. This is what they could hide."""
    for name, moved_by in measured.moved_by.items():
        hidden = [
            measured.unseen.get(output, np.inf) / abs(own[name] * moved_by)
            for output, own in effects.items()
            if own[name]
        ]
        yield name, float(np.clip(max(hidden, default=0.0), LEAST_GAIN_ERROR, GAIN_SD))


def _corrections(measured: MeasuredError, effects: dict[str, dict[str, float]]) -> Iterator[str]:
    """Those that are larger than the default uncertainty, and than the recordings could hide."""
    for output, own in measured.corrections.items():
        for name, correction in own.items():
            given, least = effects[output][name], 4 * measured.unseen[output] / measured.moved_by[name]
            if abs(correction) > max(GAIN_SD * abs(given), least):
                yield (
                    f"In the readings, the effect of {name} on {output} is {given + correction:+.3g}, and not"
                    f" {given:+.3g}. The profile is corrected for that. Check the site's model."
                )


def _unsettled(profile: Profile, model: LinearModel) -> list[str]:
    found: dict[str, None] = {}
    for part in model.parts:
        responses = part.step_responses(max(max(profile.horizons_s) - part.dead_time_s, 0.0) / 20, 41)
        is_moving = np.ptp(responses[20:], axis=0) > 0.01 * np.abs(responses).max(axis=0)
        found |= {name: None for name, own in zip(part.outputs, is_moving, strict=True) if own.any()}
    return list(found)


def _remarks(profile: Profile, model: LinearModel, uncertainty: Uncertainty) -> Iterator[str]:
    for part in (part for part in model.parts if part.misfit > 0.01):
        yield (
            f"The fit of {part.outputs[0]}/{part.inputs[0]} is off by {part.misfit:.1%} of"
            " its peak, which counts as error."
        )
    if slow := _unsettled(profile, model):
        yield (
            f"The horizon ends before {', '.join(slow)} can settle, so a move may pass with a time to undo it"
            " by. `profile lint` says what horizon would do."
        )
    if usual := [name for name in model.inputs if name not in uncertainty.gain_sd]:
        yield (
            f"Default uncertainty for {', '.join(usual)}: each gain has a"
            f" standard deviation of {GAIN_SD:.0%},"
            f" and each speed {SPEED_SD:.0%}."
        )
    if usual := [name for name in model.outputs if name not in uncertainty.undisturbed]:
        yield (
            f"Default uncertainty for {', '.join(usual)}: an unmeasured disturbance of"
            f" {2 * DISTURBANCE_SD:.0%} of"
            f" the distance to the nearer limit, which drifts by {2 * DRIFT:.0%} of it in a horizon."
        )
    if not uncertainty.undisturbed:
        yield "These defaults are assumptions. Give --readings to replace them with a measured uncertainty."
    if guessed := [
        n for n in model.inputs if n not in model.operating_point and profile.tags[n].initial is None
    ]:
        yield (
            f"Step responses have no operating point, so {', '.join(guessed)} start at"
            " mid-range. Set each `initial`."
        )
    yield (
        "A linear model is believed over the whole of each actuator's range. Use `max_step`"
        " where it should not be."
    )
