"""The advisor's side of the API as an MCP server. It holds an advisor's token and has no other right."""

import asyncio
import json
from collections.abc import Awaitable
from importlib.metadata import version
from itertools import takewhile
from typing import Any, get_args

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from console.api import mcp_tools
from console.api.mcp_schemas import as_meant
from console.client.client import Client, StationError
from console.records.views import ClosedState, ProposalView
from profiles.errors import first_complaint, nearest

INSTRUCTIONS = (
    "You advise the operators of a plant. You never move it: you propose, a gate judges, and a person "
    "executes. Read `context`. `way_forward` searches for the best move. "
    "Try a move with `dry_run`, citing the action's `evidence`, and send the best "
    "with `act`, with the alternatives that you considered. `follow` it until it is finished. If the cause "
    "is unclear or an instrument is out, `observe` or `ask_human`. Where one move is not enough, send a "
    "`plan`. Once the hazard has cleared, send `stop_success` naming it, and put back what is `off_normal` "
    "with `act` and `restore`. Do not repeat what is `declined`, and heed a supervisor's `instruction`."
)
MAX_EVENTS = 50
MAX_RECEIPTS = 20
# Hosts give up on a server that is slow to start or to list its tools.
PATIENCE_S = 3.0
# The facts that say how a decision ended.
_ENDINGS = {
    *get_args(ClosedState),
    *("confirmed", "not_confirmed", "unknown", "settled", "effect", "procedure_stopped"),
}
# What an agent needs of a decision's view. It has the record already.
_SHOWN = {
    *(
        "fact",
        "title",
        "outcome",
        "first_failed_tier",
        "failed",
        "not_evaluated",
        "warnings",
        "score",
        "rank",
    ),
    *("state", "effect", "repeat_of", "seen_by", "alternatives", "step", "answer", "readings", "synthetic"),
    *("undo_by_s", "undo_in_s", "undo_due", "steps", "due_in_s"),
}

Reply = dict[str, Any]


class _Tools:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._offer: mcp_tools.ToolOffer | None = None  # the latest that the station gave
        self._listed: object = None  # the actions in the host's list of tools
        self.changes = InMemorySubscriptionBus()

    async def _read_offer(self) -> None:
        """No tool works until this has, so none ever works with a person's token."""
        await self._client.require_advisor()
        capabilities = await self._client.capabilities()
        actions = (*capabilities.actions, *capabilities.unavailable)
        cited = sorted({name for action in actions for name in action.evidence})
        is_few = 0 < len(cited) <= mcp_tools.MAX_NAMED_TAGS
        self._offer = mcp_tools.ToolOffer(
            capabilities, await self._client.instruments(cited) if is_few else ()
        )

    async def listed(self, _: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        try:
            await _if_station_answers(self._read_offer())
        except StationError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        self._listed = ()
        if self._offer:
            self._listed = (
                [each.name for each in self._offer.capabilities.actions],
                {each.name: each.code for each in self._offer.capabilities.unavailable},
            )
        return types.ListToolsResult(tools=mcp_tools.tools(self._offer))

    async def called(
        self, request: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in mcp_tools.ARGUMENTS:
            return _failure(f"There is no tool {call.name!r:.60}.{nearest(call.name, mcp_tools.ARGUMENTS)}")
        shape = mcp_tools.ARGUMENTS[call.name]
        try:
            if self._offer is None:
                await self._read_offer()
            given = as_meant(call.arguments or {}, mcp_tools.accepted(call.name, self._offer))
            if shape is None:
                reply = await self._decide(call.name, given)
            else:
                reply = await self._serve(request, shape.model_validate(given))
        except ValidationError as error:
            return _failure(first_complaint(error.errors()))
        except StationError as error:
            return _failure(str(error))
        text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=reply)

    async def _decide(self, name: str, given: Reply) -> Reply:
        if name == "dry_run":
            return (await self._client.dry_run({**given, "decision": "act"})).model_dump(mode="json")
        view = await self._client.proposal(await self._client.propose({**given, "decision": name}))
        if name == "wait" and view.outcome == "eligible":
            view = await self._client.proposal(view.fact, wait_s=mcp_tools.LONGEST_HOLD_S)
        return _brief(view)

    async def _serve(self, request: ServerRequestContext[Any], arguments: mcp_tools.Arguments) -> Reply:
        match arguments:
            case mcp_tools.Follow(fact=fact, wait_s=wait_s):
                return _brief(await self._client.proposal(fact, wait_s=wait_s))
            case mcp_tools.Withdraw(fact=fact, reason=reason):
                return {"fact": await self._client.verb(fact, "withdraw", reason)}
            case mcp_tools.Events(after=after, wait_s=wait_s):
                facts = await self._client.facts(after, limit=MAX_EVENTS, wait_s=wait_s)
                return {"facts": [fact.model_dump(mode="json", exclude={"data"}) for fact in facts]}
            case mcp_tools.FindWay():
                return (await self._client.way_forward()).model_dump(mode="json", exclude_none=True)
            case mcp_tools.NonActions():
                receipts = await self._client.non_actions(limit=MAX_RECEIPTS)
                return {"receipts": [receipt.model_dump(mode="json") for receipt in receipts]}
        context = await self._client.context()
        offered = [*context.actions], {name: each.blocked for name, each in context.unavailable.items()}
        if self._listed not in (None, offered):
            self._listed = offered
            # Older clients are told on the session, and newer ones through what they subscribed to.
            await request.session.send_tool_list_changed()
            await self.changes.publish(ToolsListChanged())
        return context.model_dump(mode="json")


def _brief(view: ProposalView) -> Reply:
    return {**view.model_dump(mode="json", include=_SHOWN), "why": _why(view), "finished": view.finished}


def _why(view: ProposalView) -> str | None:
    """The journal's words on how the decision ended: of a procedure, on how its latest step did."""
    if view.live or view.state == "sent":
        return None
    since_sending = takewhile(lambda fact: fact.kind != "intent", reversed(view.timeline))
    return " ".join(reversed([fact.summary for fact in since_sending if fact.kind in _ENDINGS])) or None


async def _if_station_answers(asking: Awaitable[None]) -> None:
    """A station that is down or slow is no fault here: each call of a tool tries it again, and says so."""
    try:
        await asyncio.wait_for(asking, PATIENCE_S)
    except TimeoutError:
        pass
    except StationError as error:
        if not error.passing:
            raise


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def create_server(client: Client) -> Server[Any]:
    # The SDK's low-level server, because the tools and their schemas change with the plant.
    tools = _Tools(client)
    return Server(
        "plantgate",
        version=version("plantgate"),
        instructions=INSTRUCTIONS,
        on_list_tools=tools.listed,
        on_call_tool=tools.called,
        on_subscriptions_listen=ListenHandler(tools.changes),
    )


async def serve_stdio(client: Client) -> None:
    await _if_station_answers(client.require_advisor())  # a wrong token is best reported at the start
    server = create_server(client)
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, options)
