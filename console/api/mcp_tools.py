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
from console.records.views import Capabilities, Capability, InstrumentView, UnavailableAction
from profiles.schema.fields import Setting

# Hosts commonly give up on a call after a minute.
LONGEST_HOLD_S = 45.0
# A longer wait is cut short, since the schema does not give the limit.
Hold = Annotated[float, Field(ge=0), AfterValidator(lambda seconds: min(seconds, LONGEST_HOLD_S))]


class Arguments(Record):
    model_config = ConfigDict(extra="forbid")


class ReadContext(Arguments):
    """Start here: the goal, hazards, readings, actions with their bounds, what you tried, your budget."""


class FindWay(Arguments):
    """Search for the best rescue, return to normal or move to a target. Send its `proposal` yourself."""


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
    "way_forward": FindWay,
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
_GROUNDS = ("hazard", "cause", "objective", "restore", "evidence")
_LISTED = {
    "act": ("id", *_GROUNDS, "observed", "confidence", "alternatives"),
    **dict.fromkeys(("dry_run", "plan", "run_procedure"), _GROUNDS),
    "wait": ("hazard", "alternatives"),
    "ask_human": ("hazard",),
    **dict.fromkeys(("stop_success", "stop_partial", "stop_blocked"), ("hazard", "objective")),
    **dict.fromkeys(("follow", "events"), ("wait_s",)),
}
_PROPOSES = {"act": "action", "plan": "action", "dry_run": "action", "run_procedure": "procedure"}
# Some hosts let a model fill in only the keys that a schema names, so `set` and `observed` name their tags.
# More names than this would crowd out the model's context.
MAX_NAMED_TAGS = 24


@dataclass(frozen=True)
class ToolOffer:
    """What the station lets this advisor use, and a reading of each instrument that it may have to cite."""

    capabilities: Capabilities
    evidence: Sequence[InstrumentView]

    @property
    def actions(self) -> tuple[Capability, ...]:
        return (*self.capabilities.actions, *self.capabilities.unavailable)

    def of_kind(self, kind: str) -> list[Capability]:
        return [each for each in self.actions if each.kind == kind]

    @cached_property
    def names(self) -> dict[str, Schema]:
        """What the plant adds to the schema of each argument, wherever that argument stands.

        What is blocked for now stays in, because some hosts read the list of tools only once.
        """
        actuators = sorted((b for action in self.actions for b in action.actuators), key=attrgetter("name"))
        tags = {
            "set": {b.name: _setting(b.choices[0] if b.choices else 0.0) for b in actuators},
            "observed": {tag.name: _setting(tag.value) for tag in self.evidence if tag.value is not None},
        }
        choices = {kind: sorted(each.name for each in self.of_kind(kind)) for kind in _PROPOSES.values()}
        return {
            **{key: {"properties": each} for key, each in tags.items() if each},
            **{key: {"enum": each} for key, each in choices.items() if each},
        }


def tools(offer: ToolOffer | None) -> list[Tool]:
    """Without an offer, because the station has not answered yet, every tool is listed with no names."""
    return [
        _tool(name, offer)
        for name in ARGUMENTS
        if offer is None or name not in _PROPOSES or offer.of_kind(_PROPOSES[name])
    ]


def accepted(name: str, offer: ToolOffer | None) -> Schema:
    """The schema of all that a tool accepts, listed or not."""
    return _with_names(_schema(name), offer.names if offer else {})


@cache
def _schema(name: str) -> Schema:
    full = (ARGUMENTS[name] or KINDS["act" if name == "dry_run" else name]).model_json_schema()
    full["properties"].pop("decision", None)
    return plain_schema(full, full.get("$defs", {}))


def _tool(name: str, offer: ToolOffer | None) -> Tool:
    names = offer.names if offer else {}
    few = {key: each for key, each in names.items() if len(each.get("properties", ())) <= MAX_NAMED_TAGS}
    schema = _with_names(_schema(name), few)
    listed = (*schema.get("required", ()), *_LISTED.get(name, ()))
    schema["properties"] = {key: each for key, each in schema["properties"].items() if key in listed}
    own = schema.pop("description")
    description = DRY_RUN if name == "dry_run" else own
    if offer and name in _PROPOSES:
        description += _availability(offer.of_kind(_PROPOSES[name]))
    hints = ToolAnnotations(read_only_hint=name in READS, destructive_hint=False, open_world_hint=False)
    return Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _with_names(schema: Schema, names: Mapping[str, Schema]) -> Schema:
    copy = dict(schema)
    if "items" in schema:
        copy["items"] = _with_names(schema["items"], names)
    if "properties" in schema:
        copy["properties"] = {
            key: _with_names(each, names) | names.get(key, {}) for key, each in schema["properties"].items()
        }
    return copy


def _setting(example: Setting) -> Schema:
    return {"type": {bool: "boolean", str: "string"}.get(type(example), "number")}


def _availability(offered: Sequence[Capability]) -> str:
    usable = ", ".join(each.name for each in offered if not isinstance(each, UnavailableAction))
    blocked = ", ".join(
        f"{each.name} ({each.code})" for each in offered if isinstance(each, UnavailableAction)
    )
    return f" Usable now: {usable or 'none'}." + (f" Blocked for now: {blocked}." if blocked else "")
