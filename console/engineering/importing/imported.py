"""A model that is ready to go into a profile, with what the engineer is told about it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from console.engineering.identify.tag_list import TagList
from profiles.schema.tags import Actuator
from simulators.identification.equations import Stated, Table


@dataclass(frozen=True)
class Imported:
    stated: Stated
    experience: Table
    tables: str = ""
    figures: Sequence[Mapping[str, object]] = ()  # the same, for --json
    remarks: Sequence[str] = ()

    def edited(self, tag_list: TagList, text: str) -> str:
        return tag_list.with_model(text, self.stated, self.experience)

    def text(self) -> str:
        return "\n\n".join([self.tables, "\n".join(self.remarks)])

    def records(self) -> Iterator[Mapping[str, object]]:
        yield from self.figures
        yield {"remarks": list(self.remarks)}


def for_learning(tag_list: TagList, inputs: Collection[str], outputs: Collection[str]) -> TagList:
    """With these tags alone. Identification's inputs are actuators, so measured inputs become actuators."""
    profile = tag_list.profile
    keys = {"type", "values", "unit", "range", "initial"}
    actuators = {
        name: profile.actuators.get(name)
        or Actuator.model_validate(profile.tags[name].model_dump(include=keys, exclude_none=True))
        for name in inputs
    }
    fields = {name: getattr(profile, name) for name in type(profile).model_fields}
    fields |= {"actuators": actuators, "instruments": {name: profile.instruments[name] for name in outputs}}
    limited = tuple(name for name in tag_list.outputs if name in outputs)
    return replace(tag_list, profile=type(profile).model_construct(**fields), outputs=limited)
