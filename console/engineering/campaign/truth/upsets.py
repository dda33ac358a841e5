"""What can happen to a true plant before a move is judged: upsets, and faults of its instruments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from console.engineering.campaign.truth.plants import TruePlants, Truth
from profiles.durations import spoken
from profiles.schema.tags import Tag

UPSET_SIZES = (1.0, 3.0)  # standard deviations
RAMP_LASTS = (0.2, 1.0)  # shares of the horizon
SMALLEST_JUMP, LARGEST_JUMP = 10.0, 0.15  # in standard deviations of noise, and as a share of range

FaultKind = Literal["shifted", "froze", "went bad", "spiked", "dropped out"]


@dataclass(frozen=True)
class Upset:
    """Values written to tags, or a change in one constant."""

    words: str
    values: Mapping[str, float] = field(default_factory=dict)
    row: int | None = None
    change: float = 0.0
    over_s: float = 0.0

    def applied(self, truth: Truth, plants: TruePlants) -> TruePlants:
        if self.row is None:
            return truth.write(plants, self.values)
        return plants.sent(self.row, plants.scheduled(self.row) + self.change, self.over_s)


class InstrumentFault(NamedTuple):
    """A spike is in the last scan alone, and a drop-out is a short run of bad samples just after a shift."""

    instrument: str
    kind: FaultKind
    size: float = 0.0
    misleads_loop: bool = False

    def words(self, tag: Tag) -> str:
        size = f" by {tag.show(self.size)}" if self.size else ""
        return f"{self.instrument} {self.kind}{size}{' under its loop' if self.misleads_loop else ''}"


def draw_upsets(truth: Truth, plant: TruePlants, random: np.random.Generator) -> list[Upset]:
    """One or two at once: a disturbance's step or ramp, a change that we only watch, or someone's move."""
    profile = truth.profile
    disturbances = [name for name, disturbance in profile.model.disturbances.items() if disturbance.sd]
    watched = [
        name
        for name, instrument in profile.instruments.items()
        if name in truth.program.tags and (instrument.drives or instrument.choices)
    ]
    odds = np.array([2.0 * bool(disturbances), 1.2 * bool(disturbances), 1.0 * bool(watched), 1.5])
    upsets: dict[object, Upset] = {}
    for kind in random.choice(4, size=random.integers(1, 3), p=odds / odds.sum()):
        if kind < 2:
            name, size = (
                str(random.choice(disturbances)),
                random.choice([-1, 1]) * random.uniform(*UPSET_SIZES),
            )
            upsets[name] = change_of(truth, name, size, kind * random.uniform(*RAMP_LASTS) * truth.horizon_s)
            continue
        name = str(random.choice(watched)) if kind == 2 else ""
        values = {name: _any_value(random, profile.tags[name])} if name else any_move(truth, plant, random)
        words = ", ".join(f"{n} went to {profile.tags[n].show(value)}" for n, value in values.items())
        upsets[tuple(values)] = Upset(words, values)
    return list(upsets.values())


def change_of(truth: Truth, constant: str, spreads: float, over_s: float = 0.0) -> Upset:
    change = spreads * truth.profile.model.quantities[constant].sd
    how = f"began to ramp by {change:.3g} over {spoken(over_s)}" if over_s else f"stepped by {change:.3g}"
    return Upset(f"{constant} {how}", {}, truth.program.constant_rows[constant], change, over_s)


def any_move(truth: Truth, plant: TruePlants, random: np.random.Generator) -> dict[str, float]:
    actions = list(truth.profile.actions.values())
    action, values = actions[random.integers(len(actions))], {}
    for name in action.actuators:
        actuator = truth.profile.actuators[name]
        furthest = action.max_step or 0.4 * actuator.span
        moved = float(
            np.clip(truth.demand(plant, name) + random.uniform(-furthest, furthest), *actuator.bounds)
        )
        values[name] = (
            1.0 if actuator.momentary else _any_value(random, actuator) if actuator.choices else moved
        )
    return values


def gauges(truth: Truth) -> list[str]:
    return [name for name in truth.program.measured if not truth.profile.instruments[name].choices]


def draw_failure(truth: Truth, name: str, random: np.random.Generator) -> InstrumentFault:
    """A loop shares half of the freezes: the rest, like bad quality, arise on the way to us."""
    instrument = truth.profile.instruments[name]
    if instrument.period or instrument.sampled_at or not instrument.noise_sd or random.random() < 0.5:
        return InstrumentFault(name, "went bad")
    return InstrumentFault(
        name, "froze", misleads_loop=name in truth.program.looped and random.random() < 0.5
    )


def draw_faults(truth: Truth, random: np.random.Generator) -> list[InstrumentFault]:
    """One or two instruments. One that drives the model never shifts, since nothing could show that."""
    instruments, faults = truth.profile.instruments, []
    names = [*gauges(truth), *(name for name, i in instruments.items() if i.drives and not i.choices)]
    for name in map(str, random.permutation(names)[: random.integers(1, 3)]):
        instrument = instruments[name]
        largest = LARGEST_JUMP * instrument.span
        smallest = min(max(SMALLEST_JUMP * instrument.noise_sd, 0.01 * largest), largest)
        size = float(random.choice([-1, 1]) * np.exp(random.uniform(*np.log([smallest, largest]))))
        if instrument.drives:
            faults.append(InstrumentFault(name, "spiked", size))
        elif instrument.period or instrument.sampled_at or random.random() < 0.5:
            faults.append(draw_failure(truth, name, random))
        else:
            faults.append(InstrumentFault(name, "shifted", size, name in truth.program.looped))
            faults += [InstrumentFault(name, "dropped out")] * (random.random() < 0.3)
    return faults


def _any_value(random: np.random.Generator, tag: Tag) -> float:
    return float(random.choice(tag.choices) if tag.choices else random.uniform(*tag.bounds))
