"""Checks that run the model: targets against limits, horizons, and the calm plant."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from console.engineering.lint.flaws import Flaw, Lint
from console.engineering.lint.linear import Function, Linearised, ratio
from console.engineering.situations import Situation, simulate
from console.gate.hazard import hazard_in_words, not_ruled_out
from console.judging.evaluator import Judge
from console.records.snapshot import Move, Snapshot
from profiles.documents import Key
from profiles.durations import spoken
from profiles.rules import holds
from profiles.schema.profile import Profile
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

NOISE_SDS = 3
TIME_CONSTANTS_TO_SETTLE = 5  # to within 1 %
TIME_CONSTANTS_ADVISED = 6
TIME_CONSTANTS_AT_LEAST = 2  # below this a seventh of the response is never seen: an error


def check_behaviour(model: Model) -> Iterator[Flaw]:
    calm = _Calm(model)
    yield from (flaw for _, flaw in calm.targets_on_limits())
    yield from calm.horizons()
    yield from _calm_plant(model, simulate(model, Situation()))


def limits_reached_by_targets(model: Model) -> frozenset[str]:
    """The limits behind TARGET_ON_LIMIT."""
    return frozenset(limit for limit, _ in _Calm(model).targets_on_limits())


class _Calm:
    def __init__(self, model: Model) -> None:
        plant = SimulatedPlant(model, spread=0.0)
        self._model, self._profile, self._inputs = model, model.profile, plant.inputs
        self._readings = plant.truth()
        self._near = Linearised(model, plant.inputs, plant.values)

    def targets_on_limits(self) -> Iterator[tuple[str, Flaw]]:
        limits = {
            name: slope
            for (name, limit), slope in zip(self._profile.envelope.items(), self._near.limits, strict=True)
            if limit.applies_when is None or holds(limit.applies_when, self._readings) is not False
        }
        for row, (name, target) in enumerate(self._profile.targets.items()):
            aim, slope = self._goal(1, name), self._near.targets[row]
            noise = NOISE_SDS * self._noise_sd(slope)
            edges = [target.value + side * (target.tolerance + noise) for side in (-1, 0, 1)]
            for limit, limit_slope in limits.items():
                if self._profile.envelope[limit].of == target.of or self._same_at_rest(limit, name):
                    reached = edges
                elif ratio(limit_slope, slope) is not None:
                    reached = [
                        self._goal(0, limit)(self._near.moved(row, aim, edge)).item() for edge in edges
                    ]
                else:
                    continue
                yield from ((limit, flaw) for flaw in _on_limit(self._profile, name, limit, reached, noise))

    def horizons(self) -> Iterator[Flaw]:
        if self._profile.experience and self._profile.experience.history:
            return  # its slowest modes are its error's, and `identify` reports slow responses
        slowest: dict[Key, tuple[float, str]] = {}
        for row, (name, limit) in enumerate(self._profile.envelope.items()):
            key: Key = ("envelope", name, "horizon") if limit.horizon else ("consequence", "horizon")
            constant_s = self._near.slowest_s(row, self._profile.horizon_s(name))
            slowest[key] = max(slowest.get(key, (0.0, name)), (constant_s, name))
        for key, (constant_s, name) in slowest.items():
            horizon_s = self._profile.horizon_s(name)
            if horizon_s < TIME_CONSTANTS_TO_SETTLE * constant_s:
                yield Flaw(
                    Lint.HORIZON_TOO_SHORT,
                    key,
                    f"The horizon of {spoken(horizon_s)} ends before {name} settles: its slowest time"
                    f" constant is {spoken(constant_s)}. A move that breaks the limit later would pass.",
                    f'Set horizon = "{_at_least(TIME_CONSTANTS_ADVISED * constant_s)}" or more.',
                    # A learnt model is as slow as the plant was found to be, and T4 runs on past the horizon.
                    is_error=horizon_s < TIME_CONSTANTS_AT_LEAST * constant_s
                    and not self._profile.experience,
                )

    def _goal(self, group: int, name: str) -> Function:
        """A limit (group 0) or a target (group 1)."""
        return lambda batch: self._model.goals(batch, self._inputs)[group][name]

    def _noise_sd(self, slope: Floats) -> float:
        """That of the best instrument that reads this quantity, in the quantity's unit."""
        instruments = (self._profile.instruments[name] for name in self._model.instruments)
        gains = ((i, ratio(slope, row)) for i, row in zip(instruments, self._near.measures, strict=True))
        return min((abs(gain) * math.hypot(i.noise_sd, i.bias) for i, gain in gains if gain), default=0.0)

    def _same_at_rest(self, limit: str, target: str) -> bool:
        """As a temperature and its lagging sensor are, whatever the parameters."""
        first, second = self._at_rest[0][limit], self._at_rest[1][target]
        return bool(np.abs(first - second).max() < 0.01 * np.ptp(first))

    @cached_property
    def _at_rest(self) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """The limits and targets of a few plants near the calm one, once they have settled."""
        model = self._model
        batch = np.clip(self._near.nearby, model.low[:, None], model.high[:, None])
        return model.goals(
            model.advance(batch, self._inputs, 2 * self._profile.consequence.horizon), self._inputs
        )


def _on_limit(
    profile: Profile, name: str, limit_name: str, reached: list[float], noise: float
) -> Iterator[Flaw]:
    target, limit = profile.targets[name], profile.envelope[limit_name]
    for bound, sign in ((limit.min, -1), (limit.max, 1)):
        if bound is not None and any(sign * (value - bound) >= -1e-9 * abs(bound) for value in reached):
            with_noise = f", with {noise:.3g} of noise," if noise else ""
            yield Flaw(
                Lint.TARGET_ON_LIMIT,
                ("targets", name, "value"),
                f"The band of {name}, {target.value:g} ± {target.tolerance:g}{with_noise} reaches the"
                f" {f'{bound:g} {limit.unit}'.strip()} limit of {limit_name}, so good moves will be blocked.",
                "Move the target away from the limit, or narrow its `tolerance`. If the limit is a"
                " specification and not a matter of safety, keep only the target.",
                is_error=sign * (reached[1] - bound) >= 0,
            )


def _at_least(seconds: float) -> str:
    unit, unit_s = ("h", 3600) if seconds > 6 * 3600 else ("min", 60) if seconds > 120 else ("s", 1)
    return f"{math.ceil(seconds / unit_s - 1e-3)}{unit}"


def _calm_plant(model: Model, snapshot: Snapshot) -> Iterator[Flaw]:
    profile = model.profile
    guessed = [tag for tag in profile.inputs.values() if profile.tags[tag].initial is None]
    advice = f"Give `initial` for {', '.join(guessed)}." if guessed else "Give each tag its calm `initial`."
    for name in not_ruled_out(profile, snapshot):
        message = f"On the calm plant, {hazard_in_words(profile, snapshot, name)}."
        yield Flaw(
            Lint.HAZARD_WHEN_CALM, ("hazards", name, "when"), message, f"{advice} Or correct the rule."
        )
    evaluator = Judge(profile, model).evaluator_for(snapshot)
    consequence = evaluator.outlook(Move(action="", values={}))
    if consequence is None:
        why = evaluator.model_problem or "The model diverges, or takes too many steps."
        message = f"T4 cannot judge the calm plant. {why}"
        fix = f"{advice} Check each rate for a wrong sign, and bound what it divides by with `min`."
        yield Flaw(Lint.CALM_PLANT_FAILS, ("model",), message, fix, is_error=not guessed)
        return
    for outlook in (o for o in consequence.limits if o.with_action.outside):
        yield Flaw(
            Lint.CALM_PLANT_FAILS,
            ("envelope", outlook.limit, outlook.kind),
            f"Left alone, the calm plant goes past {outlook.limit} ({outlook.kind} {outlook.bound:g}) in"
            f" {outlook.with_action.outside} of {consequence.members} runs."
            f" The worst reaches {outlook.with_action.worst:.4g}.",
            f"{advice} Narrow the model's `sd` and `drift` with `profile fit`, or correct the limit.",
            is_error=outlook.status == "breached" and not guessed and not profile.experience,
        )
