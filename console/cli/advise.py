"""plantgate advise"""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson
from console.cli.secrets import TokenFile, read_token

if TYPE_CHECKING:
    from console.client.client import Client

Url = Annotated[str | None, typer.Argument(help="The station; by default the one on this machine.")]


class Manner(StrEnum):
    sound = "sound"
    hasty = "hasty"


def command(
    url: Url = None,
    manner: Annotated[
        Manner, typer.Option(help="`hasty` checks nothing first; it is for training.")
    ] = Manner.sound,
    token_file: TokenFile = None,
    as_json: AsJson = False,
) -> None:
    """Run the built-in, rule-based advisor, and print each decision."""
    from console.advisors.hasty import HastyAdvisor
    from console.advisors.sound import SoundAdvisor
    from console.cli.output import say, tell
    from console.cli.running import run_until_signalled

    async def advise() -> None:
        async with advisor_client(url, token_file) as client:
            await client.require_advisor()

            async def report(fact: int) -> None:
                view = await client.proposal(fact)
                line = f"{fact}: {view.title} ({view.outcome.replace('_', ' ')})".replace("\n", " ")
                say(json.dumps(view.model_dump(mode="json", exclude={"timeline"})) if as_json else line)

            tell(f"Advising {client.url}. Press Ctrl+C to stop.")
            advisor = HastyAdvisor(client) if manner is Manner.hasty else SoundAdvisor(client)
            await advisor.run(report, tell)

    run_until_signalled(advise())


def advisor_client(url: str | None, token_file: Path | None) -> "Client":
    from console.client.client import DEFAULT_URL, Client

    return Client(url or DEFAULT_URL, read_token(token_file))
