"""plantgate activate"""

from typing import Annotated

import typer

from console.cli.advise import Url
from console.cli.secrets import FromStdin, read_password


def command(
    profile: Annotated[str, typer.Argument(help="The new version: a path, or a bundled name.")],
    user: Annotated[str, typer.Option(help="An engineer's account.")],
    reason: Annotated[str, typer.Option(help="Why, for the journal.")],
    url: Url = None,
    password_stdin: FromStdin = False,
) -> None:
    """Put a new version of the profile in force on a running station."""
    import asyncio

    from console.cli.output import say, tell
    from console.client.client import DEFAULT_URL, Client
    from console.engineering.lint import refuse_lint_errors
    from profiles.documents import Document
    from profiles.loading import find_profile, parse_profile
    from simulators.twin.model import Model

    path = find_profile(profile)
    document = Document.read(path)
    checked = parse_profile(document, path.resolve().parent)
    refuse_lint_errors(Model(checked, on_compile=tell))
    client = Client(url or DEFAULT_URL)
    password = read_password(password_stdin)

    async def activate() -> int:
        async with client.visit(user, password):
            return await client.activate(document.text, reason)

    fact = asyncio.run(activate())
    say(f"{checked.name} {checked.version} is in force (fact {fact}). Standing approvals have lapsed.")
