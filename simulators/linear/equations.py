"""States a linear model as a profile's `[model]`, with an uncertain gain, speed and disturbance."""

import keyword
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import expm, pinv

from profiles.durations import SECONDS_PER_UNIT, time_unit_for
from profiles.expressions import CONSTANTS, FUNCTIONS
from profiles.schema.profile import Profile
from simulators.identification.equations import Stated, Table
from simulators.identification.response import rounded
from simulators.linear.systems import LinearModel, StateSpace
from simulators.twin.rollout import Floats

GAIN_SD, SPEED_SD = 0.1, 0.15
NEVER = 200  # horizons: a slower mode is an integrator
# Shares of an output's band: the disturbance's size, its drift in a horizon, and what is still in motion
# when the readings begin.
DISTURBANCE_SD, DRIFT, IN_MOTION = 0.1, 0.015, 0.05
DISTURBANCE_LAG = 0.1  # of the horizon
UNKNOWN_LEVEL = 0.3  # of the instrument's range
IMBALANCE = 0.4  # of what half of each input's range does to an integrating output
TERMS_IN_A_SUM = 40
_LOOKS = 40


@dataclass(frozen=True)
class Uncertainty:
    """Where it is not the default."""

    gain_sd: Mapping[str, float] = field(default_factory=dict)  # by input; the speed's shrinks alike
    undisturbed: Collection[str] = ()  # outputs whose disturbance is stated elsewhere


def usual_value(profile: Profile, name: str) -> float:
    """A tag's `initial`, or else its target, the middle of its limits, or the middle of its range."""
    tag, (low, high) = profile.tags[name], limits_of(profile, name)
    if tag.initial is not None or name in profile.actuators:
        return tag.start
    targets = (target.value for target in profile.targets.values() if target.of.text == name)
    return next(targets, (low + high) / 2)


def limits_of(profile: Profile, name: str) -> tuple[float, float]:
    """The tightest limits on the instrument alone, or else the ends of its range."""
    limits = [limit for limit in profile.envelope.values() if limit.of.text == name]
    low, high = profile.tags[name].bounds
    lowest = max([low, *(limit.min for limit in limits if limit.min is not None)])
    highest = min([high, *(limit.max for limit in limits if limit.max is not None)])
    return (lowest, highest) if lowest < highest else (low, high)


def band_of(profile: Profile, name: str, usual: float) -> float:
    """Twice the distance from its usual value to the nearer limit, which sizes its default disturbance."""
    low, high = limits_of(profile, name)
    return max(2 * min(usual - low, high - usual), (high - low) / 10)


def stated_linear(profile: Profile, model: LinearModel, uncertainty: Uncertainty) -> Stated:
    writer = _LinearWriter(profile, model, uncertainty)
    for part in model.parts:
        writer.add_part(part)
    for name in model.outputs:
        writer.add_output(name)
    writer.add_idle_inputs()
    return Stated(writer.model, writer.tags)


class _LinearWriter:
    def __init__(self, profile: Profile, model: LinearModel, uncertainty: Uncertainty) -> None:
        self._profile, self._linear, self._uncertainty = profile, model, uncertainty
        self._horizon_s = max(profile.horizons_s)
        unit = time_unit_for(self._horizon_s)
        self._unit_s = SECONDS_PER_UNIT[unit]
        self._horizon = rounded(self._horizon_s / self._unit_s)
        groups = ("parameters", "disturbances", "equations", "states")
        self.model: Table = {"time_unit": unit, **{group: {} for group in groups}}
        self._taken = {*profile.tags, *FUNCTIONS, *CONSTANTS, "true", "false"}
        tags = (*model.inputs, *model.outputs)
        self._symbols = {name: name if _is_symbol(name) else self._fresh(name) for name in tags}
        self._usual = {name: model.operating_point.get(name, usual_value(profile, name)) for name in tags}
        self._bands = {name: band_of(profile, name, self._usual[name]) for name in model.outputs}
        self._effects: dict[str, list[tuple[float, str]]] = {name: [] for name in model.outputs}
        self._ramps = dict.fromkeys(model.outputs, 0.0)  # the most that an integrator adds in a horizon
        self._acting: set[str] = set()
        self.tags: dict[str, Table] = {
            name: {"drives": self._symbols[name], "initial": profile.tags[name].setting(self._usual[name])}
            for name in model.inputs
        }

    def add_part(self, part: StateSpace) -> None:
        is_pair = len(part.inputs) == len(part.outputs) == 1
        stem = f"{part.outputs[0]}_{part.inputs[0]}_" if is_pair else ""
        sds = [math.hypot(self._uncertainty.gain_sd.get(n, GAIN_SD), 2 * part.misfit) for n in part.inputs]
        speed = self._factor(f"{stem}speed", max(sds) * SPEED_SD / GAIN_SD)
        moves = []
        for name, sd in zip(part.inputs, sds, strict=True):
            move = f"({self._sum([(1, self._symbols[name]), (-self._usual[name], '')])})"
            if part.dead_time_s:
                move = f"delay({move}, {rounded(part.dead_time_s / self._unit_s)!r} / {speed})"
            own = stem or f"{name}_"
            gain = self._factor(f"{own}gain", sd)
            moves.append(self._equation(f"{own}move", f"{gain} * {move}"))
        states = [self._fresh(f"{stem}x{row + 1}") for row in range(len(part.a))]
        self._add_states(part, states, moves, speed)
        for name, c, d in zip(part.outputs, part.c, part.d, strict=True):
            effect = self._sum(zip([*c, *d], [*states, *moves], strict=True))
            self._effects[name].append((1, self._equation(f"{stem or f'{name}_'}effect", effect)))

    def _add_states(self, part: StateSpace, states: list[str], moves: list[str], speed: str) -> None:
        if not states:
            return
        tags = [self._profile.tags[name] for name in part.inputs]
        self._acting |= {name for name, column in zip(part.inputs, part.b.T, strict=True) if column.any()}
        starts = [self._start(name) - self._usual[name] for name in part.inputs]
        halves = np.array([tag.span / 2 for tag in tags])
        rest = -pinv(part.a, atol=1 / (NEVER * self._horizon_s), rtol=0) @ part.b
        sds = self._spreads(part, rest * halves)
        for state, a, b, value, sd in zip(states, part.a, part.b, rest @ starts, sds, strict=True):
            rate = self._sum(zip(np.append(a, b) * self._unit_s, [*states, *moves], strict=True))
            rate = f"{speed} * ({rate})"
            self.model["states"][state] = {"value": rounded(float(value), 9), "sd": _short(sd), "rate": rate}
        if part.growth_per_s * self._horizon_s >= 1 / NEVER:
            return
        far = part.step_responses(NEVER / 2 * self._horizon_s, 3)
        ramps = np.abs(far[2] - far[1]) @ halves / (NEVER / 2)
        for name, ramp in zip(part.outputs, ramps.tolist(), strict=True):
            self._ramps[name] += ramp

    def _start(self, name: str) -> float:
        tag = self._profile.tags[name]
        return self._usual[name] if tag.initial is None else tag.start

    def _spreads(self, part: StateSpace, rests: Floats) -> Floats:
        """[state]: a little motion, and for a slow state all that a horizon cannot show of earlier moves."""
        step_s = min(self._horizon_s, 1 / max(part.growth_per_s, 1e-300)) / _LOOKS
        free = replace(part, b=part.a, d=part.c).step_responses(step_s, _LOOKS)  # from each state alone
        bands = np.array([[self._bands[name]] for name in part.outputs])
        shown = np.abs(free / bands).max(axis=(0, 1)) * len(part.a) ** 0.5
        sizes = np.linalg.norm(part.step_states(step_s, _LOOKS), axis=2).max(axis=0)
        sizes *= max(self._profile.tags[name].span for name in part.inputs)
        sizes = np.where(sizes > 0, 0.1 * sizes, np.inf)
        moving = np.minimum(sizes, IN_MOTION / np.where(shown > 0, shown, IN_MOTION))
        slow = np.linalg.norm(expm(part.a * step_s * _LOOKS) @ rests, axis=1)
        slow *= part.growth_per_s * self._horizon_s < 1 / NEVER
        return np.asarray(np.hypot(moving, slow / 2))

    def add_output(self, name: str) -> None:
        parts = [(self._usual[name], ""), *self._effects[name]]
        if name not in self._uncertainty.undisturbed:
            parts += [(1, state) for state in self._disturbance(name)]
        self.model["equations"][self._symbols[name]] = self._sum(parts)
        self.tags[name] = {"measures": self._symbols[name]}

    def _disturbance(self, name: str) -> list[str]:
        """It acts through a lag, so that a jump in a reading still casts doubt on the instrument."""
        band, states, tag = self._bands[name], self.model["states"], self._profile.tags[name]
        source, shown = (
            self._walk(f"{name}_disturbance", DISTURBANCE_SD * band, band),
            self._fresh(f"{name}_disturbed"),
        )
        rate = f"({source} - {shown}) / {rounded(DISTURBANCE_LAG * self._horizon)!r}"
        states[shown] = {"value": 0.0, "sd": _short(DISTURBANCE_SD * band), "rate": rate}
        integrates, is_placed = self._ramps[name] > 1e-3 * band, bool(self._linear.operating_point)
        if is_placed and not integrates:
            return [shown]
        level, rate = self._fresh(f"{name}_level"), "0"
        if integrates:
            sd = math.hypot(DISTURBANCE_SD * band, IMBALANCE * self._ramps[name])
            rate = f"{self._walk(f'{name}_imbalance', sd, band)} / {self._horizon!r}"
        states[level] = {"value": 0.0, "sd": _short(UNKNOWN_LEVEL * tag.span), "rate": rate}
        return [shown, level]

    def add_idle_inputs(self) -> None:
        """One that moves no state of the model still drives one, or T4 would take it as not modelled."""
        for name in (name for name in self._linear.inputs if name not in self._acting):
            state, span = self._fresh(f"{name}_lagged"), self._profile.tags[name].span
            rate = f"({self._symbols[name]} - {state}) / {rounded(DISTURBANCE_LAG * self._horizon)!r}"
            self.model["states"][state] = {"value": self._usual[name], "sd": _short(span), "rate": rate}

    def _walk(self, stem: str, sd: float, band: float) -> str:
        drift = _short(DRIFT * band / self._horizon**0.5)
        self.model["disturbances"][name := self._fresh(stem)] = {
            "value": 0.0,
            "sd": _short(sd),
            "drift": drift,
        }
        return name

    def _factor(self, stem: str, sd: float) -> str:
        self.model["parameters"][name := self._fresh(stem)] = {"value": 1.0, "sd": _short(sd), "min": 0.2}
        return name

    def _equation(self, stem: str, text: str) -> str:
        self.model["equations"][name := self._fresh(stem)] = text
        return name

    def _sum(self, parts: Iterable[tuple[float, str]]) -> str:
        """Weights times names. A long sum is split, since an expression's length is limited."""
        kept = [(float(weight), name) for weight, name in parts if weight]
        if len(kept) > TERMS_IN_A_SUM:
            groups = (kept[at : at + TERMS_IN_A_SUM] for at in range(0, len(kept), TERMS_IN_A_SUM))
            return self._sum((1, self._equation("sum", self._sum(group))) for group in groups)
        terms = (name if w == 1 and name else f"{w:.12g}{f' * {name}' * bool(name)}" for w, name in kept)
        return " + ".join(terms).replace("+ -", "- ") or "0"

    def _fresh(self, stem: str) -> str:
        name = first = re.sub(r"^(?![a-zA-Z])", "tag_", re.sub(r"\W", "_", stem[-52:], flags=re.ASCII))
        count = 1
        while name in self._taken or not _is_symbol(name):
            name = f"{first}_{(count := count + 1)}"
        self._taken.add(name)
        return name


def _is_symbol(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in ("true", "false")


def _short(value: float) -> float:
    return rounded(float(value), 3)
