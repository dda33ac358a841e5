"""The tools that an agent is offered. They follow its capabilities, and none approves, executes or writes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from mcp.types import Tool, ToolAnnotations
from pydantic import ConfigDict, Field

from console.records.base import Record
from console.records.decisions import KINDS, Words
from console.records.views import Capabilities, Capability, Unavailable

# Hosts commonly give up on a call after a minute.
LONGEST_HOLD_S = 45.0


class Arguments(Record):
    model_config = ConfigDict(extra="forbid")


class ReadContext(Arguments):
    """Start here: the goal, hazards, readings, actions with their bounds, what you tried, your budget."""


class Follow(Arguments):
    """The verdict and state of one of your decisions. With `wait_s`, returns as soon as it is finished."""

    fact: int = Field(ge=1)
    wait_s: float = Field(0, ge=0, le=LONGEST_HOLD_S)


class Events(Arguments):
    """What has happened since a fact, such as the context's `head`. Waits up to `wait_s` for the first."""

    after: int = Field(ge=0)
    wait_s: float = Field(0, ge=0, le=LONGEST_HOLD_S)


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
    "withdraw": Withdraw,
    **dict.fromkeys((*KINDS, "dry_run")),
}
DRY_RUN = "Try a move without showing it to anyone: its verdict, the values that would pass, and the best."


def tools(capabilities: Capabilities) -> list[Tool]:
    offered = (*capabilities.actions, *capabilities.unavailable)
    actions = [each for each in offered if each.kind == "action"]
    procedures = [each for each in offered if each.kind == "procedure"]
    listed = [_tool(name, shape, read_only=True) for name, shape in READS.items()]
    if actions:
        dry_run = _tool("act", KINDS["act"]).model_copy(update={"name": "dry_run", "description": DRY_RUN})
        listed += [
            _choosing(dry_run, "action", actions),
            _choosing(_tool("act", KINDS["act"]), "action", actions),
        ]
    if procedures:
        listed.append(_choosing(_tool("run_procedure", KINDS["run_procedure"]), "procedure", procedures))
    listed += [_tool(name, shape) for name, shape in KINDS.items() if name not in ("act", "run_procedure")]
    return [*listed, _tool("withdraw", Withdraw)]


@cache
def _tool(name: str, shape: type[Record], *, read_only: bool = False) -> Tool:
    schema: dict[str, Any] = shape.model_json_schema()
    schema["properties"].pop("decision", None)
    hints = ToolAnnotations(read_only_hint=read_only, destructive_hint=False, open_world_hint=False)
    return Tool(name=name, description=schema.pop("description"), input_schema=schema, annotations=hints)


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
