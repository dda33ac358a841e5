"""The tools that an agent is offered. They follow its capabilities, and none approves, executes or writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from typing import Annotated

from mcp.types import Tool, ToolAnnotations
from pydantic import AfterValidator, ConfigDict, Field

from console.api.mcp_schemas import Schema, plain_schema
from console.records.base import Record
from console.records.decisions import KINDS, Words
from console.records.views import Capabilities, Capability, InstrumentView, Unavailable
from profiles.schema.fields import Setting

# Hosts commonly give up on a call after a minute.
LONGEST_HOLD_S = 45.0
# A longer wait is cut short, since the schema does not give the limit.
Hold = Annotated[float, Field(ge=0), AfterValidator(lambda seconds: min(seconds, LONGEST_HOLD_S))]


class Arguments(Record):
    model_config = ConfigDict(extra="forbid")


class ReadContext(Arguments):
    """Start here: the goal, hazards, readings, actions with their bounds, what you tried, your budget."""


class Follow(Arguments):
    """The verdict and state of one of your decisions. With `wait_s`, returns as soon as it is finished."""

    fact: int = Field(ge=1)
    wait_s: Hold = 0


class Events(Arguments):
    """What has happened since a fact, such as the context's `head`. Waits up to `wait_s` for the first."""

    after: int = Field(ge=0)
    wait_s: Hold = 0


class NonActions(Arguments):
    """The latest receipts for what was not done: why not, and when to look again."""


class Withdraw(Arguments):
    """Take back one of your own live decisions."""

    fact: int = Field(ge=1)
    reason: Words


READS: dict[str, type[Arguments]] = {
    "context": ReadContext,
    "follow": Follow,
    "events": Events,
    "non_actions": NonActions,
}
# Every tool, with its arguments unless it takes a decision. T0 checks those, and says how to repair them.
ARGUMENTS: dict[str, type[Arguments] | None] = {
    **READS,
    **dict.fromkeys(("dry_run", *KINDS)),
    "withdraw": Withdraw,
}
DRY_RUN = "Try a move without showing it to anyone: its verdict, the values that would pass, and the best."


# The optional arguments that each tool lists. It accepts every field of its decision, but a model's
# context is small, and so is the use of `confidence` on a `replan`.
_GROUNDS = ("hazard", "cause", "objective", "evidence")
_LISTED = {
    "act": ("id", *_GROUNDS, "observed", "confidence", "alternatives"),
    "dry_run": _GROUNDS,
    "run_procedure": ("id", *_GROUNDS),
    "wait": ("hazard", "alternatives"),
    "ask_human": ("hazard",),
    **dict.fromkeys(("stop_success", "stop_partial", "stop_blocked"), ("hazard", "objective")),
    **dict.fromkeys(("follow", "events"), ("wait_s",)),
}
_CHOOSES = {"act": "action", "dry_run": "action", "run_procedure": "procedure"}
# Some hosts let a model fill in only the keys that a schema names, so `set` and `observed` name their tags.
# More names than this would crowd out the model's context.
MAX_NAMED_TAGS = 24


@dataclass(frozen=True)
class Offer:
    """What the station lets this advisor use, and a reading of each instrument that it may have to cite."""

    capabilities: Capabilities
    evidence: Sequence[InstrumentView]

    @property
    def actions(self) -> tuple[Capability, ...]:
        return (*self.capabilities.actions, *self.capabilities.unavailable)

    @cached_property
    def tags(self) -> dict[str, dict[str, Schema]]:
        """The schema of each tag's value, under `set` and under `observed`."""
        actuators = (bounds for action in self.actions for bounds in action.actuators)
        return {
            "set": {
                b.name: _setting(b.choices[0] if b.choices else 0.0)
                for b in sorted(actuators, key=attrgetter("name"))
            },
            "observed": {tag.name: _setting(tag.value) for tag in self.evidence if tag.value is not None},
        }


def tools(offer: Offer | None) -> list[Tool]:
    """Without an offer, because the station has not answered yet, every tool is listed with no names."""
    listed = [_tool(name, offer) for name in ARGUMENTS]
    if offer is None:
        return listed
    chosen = []
    for tool in listed:
        if (key := _CHOOSES.get(tool.name)) is None:
            chosen.append(tool)
        elif offered := [each for each in offer.actions if each.kind == key]:
            chosen.append(_choosing(tool, key, offered))
    return chosen


def accepted(name: str, offer: Offer | None) -> Schema:
    """The schema of all that a tool accepts, listed or not."""
    return _with_tags(_schema(name), offer.tags if offer else {})


@cache
def _schema(name: str) -> Schema:
    full = (ARGUMENTS[name] or KINDS["act" if name == "dry_run" else name]).model_json_schema()
    full["properties"].pop("decision", None)
    return plain_schema(full, full.get("$defs", {}))


def _tool(name: str, offer: Offer | None) -> Tool:
    few = {key: tags for key, tags in offer.tags.items() if len(tags) <= MAX_NAMED_TAGS} if offer else {}
    schema = _with_tags(_schema(name), few)
    listed = (*schema.get("required", ()), *_LISTED.get(name, ()))
    schema["properties"] = {key: schema["properties"][key] for key in listed}
    description = schema.pop("description")
    hints = ToolAnnotations(read_only_hint=name in READS, destructive_hint=False, open_world_hint=False)
    return Tool(
        name=name,
        description=DRY_RUN if name == "dry_run" else description,
        input_schema=schema,
        annotations=hints,
    )


def _with_tags(schema: Schema, tags: Mapping[str, Mapping[str, Schema]], key: str = "") -> Schema:
    """A copy in which `set` and `observed` name their tags."""
    copy = dict(schema)
    if "items" in schema:
        copy["items"] = _with_tags(schema["items"], tags)
    if "properties" in schema:
        copy["properties"] = {name: _with_tags(s, tags, name) for name, s in schema["properties"].items()}
    elif tags.get(key):
        copy["properties"] = tags[key]
    return copy


def _setting(example: Setting) -> Schema:
    return {"type": {bool: "boolean", str: "string"}.get(type(example), "number")}


def _choosing(tool: Tool, key: str, offered: Sequence[Capability]) -> Tool:
    """What is blocked for now stays in the schema, because some hosts read the list of tools only once."""
    usable = [each.name for each in offered if not isinstance(each, Unavailable)]
    blocked = [f"{each.name} ({each.code})" for each in offered if isinstance(each, Unavailable)]
    description = f"{tool.description} Usable now: {', '.join(usable) or 'none'}."
    if blocked:
        description += f" Blocked for now: {', '.join(blocked)}."
    choice = {"type": "string", "enum": sorted(each.name for each in offered)}
    schema = {**tool.input_schema, "properties": {**tool.input_schema["properties"], key: choice}}
    return tool.model_copy(update={"description": description, "input_schema": schema})
