"""The arguments and outputs of the simulated server's methods."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asyncua import ua

from profiles.schema.tags import Actuator
from simulators.plant.variables import Slot, slot_for, widest


class ServedInput(NamedTuple):
    slots: list[Slot]
    is_array: bool

    @property
    def kind(self) -> Any:
        return widest([slot.kind for slot in self.slots])

    @property
    def argument(self) -> Any:
        rank, lengths = (1, [len(self.slots)]) if self.is_array else (-1, [])
        return ua.Argument(self.slots[0].name, ua.NodeId(self.kind.value), rank, lengths)

    def taken(self, variant: Any) -> dict[str, float]:
        """Raises ValueError for another type or length."""
        if (variant.VariantType, bool(variant.is_array)) != (self.kind, self.is_array):
            raise ValueError
        held = variant.Value or [] if self.is_array else [variant.Value]
        return {slot.name: slot.value(each) for slot, each in zip(self.slots, held, strict=True)}


def inputs_of(callers: Mapping[str, Actuator]) -> list[ServedInput]:
    """Actuators that follow one another with each `index` from 0 make an array."""
    runs: list[dict[int | None, Slot]] = []
    for name, actuator in callers.items():
        if not actuator.momentary:
            if not runs or None in (actuator.index, *runs[-1]) or actuator.index in runs[-1]:
                runs.append({})
            runs[-1][actuator.index] = slot_for("tag", name, actuator, actuator.raw_range)
    inputs = []
    for run in runs:
        if len(run) > 1 and run.keys() == set(range(len(run))):
            inputs.append(ServedInput([run[index] for index in range(len(run))], is_array=True))
        else:
            inputs += [ServedInput([slot], is_array=False) for slot in run.values()]
    return inputs


def outputs_of(callers: Sequence[Actuator]) -> dict[str, Any]:
    """The Variants, by name, with which a call that worked is answered."""
    stated = {each.success.output: each.success.values[0] for each in callers if each.success}
    count = max((output + 1 for output in stated if isinstance(output, int)), default=0)
    placed = {f"Output{place}": stated.get(place, 0.0) for place in range(min(count, 100))}
    named = {output: value for output, value in stated.items() if isinstance(output, str)}
    return {name: ua.Variant(value) for name, value in (placed | named).items()}
