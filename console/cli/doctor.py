"""plantgate doctor"""

from typing import Annotated

import typer

from console.cli.arguments import ProfileName


def command(
    profile: ProfileName,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Instead of the profile's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each check.")] = False,
) -> None:
    """Check every node, type, right and certificate that a profile needs. Writes nothing to the plant."""
    import asyncio
    import json
    from collections import Counter

    from console.cli.output import say, say_lines
    from plant_adapters.opcua.doctor import examine
    from plant_adapters.opcua.endpoints import urls_of
    from profiles.loading import load_profile

    loaded = load_profile(profile)
    urls_of(loaded.connection, endpoint)  # a malformed address is a mistake in the command, not a finding
    counts: Counter[str] = Counter()

    async def report() -> None:
        async for check in examine(loaded, endpoint):
            counts[check.result] += 1
            line = f"{check.result:8}{check.subject}: {check.message}"
            say_lines([json.dumps(check._asdict()) if as_json else line])

    asyncio.run(report())
    if not as_json:
        say(f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}. Nothing was written.")
    raise typer.Exit(1 if counts["problem"] else 0)
