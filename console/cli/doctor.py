"""plantgate doctor"""

from typing import Annotated

import typer

from console.cli.arguments import ProfileName


def command(
    profile: ProfileName,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Instead of the profile's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each check.")] = False,
) -> None:
    """Check every node, type, right and certificate that a profile needs. Writes nothing to the plant.

    It also times the estimator, to see that this machine can keep up with the scan.
    """
    import asyncio
    import json
    from collections import Counter

    from console.cli.output import say, say_lines, tell
    from plant_adapters.opcua.doctor import examine
    from plant_adapters.opcua.endpoints import urls_of
    from plant_adapters.opcua.node_checks import Check
    from profiles.loading import load_profile

    loaded = load_profile(profile)
    urls_of(loaded.connection, endpoint)  # a malformed address is a mistake in the command, not a finding
    counts: Counter[str] = Counter()

    def show(check: Check) -> None:
        counts[check.result] += 1
        line = f"{check.result:8}{check.subject}: {check.message}"
        say_lines([json.dumps(check._asdict()) if as_json else line])

    async def report() -> None:
        async for check in examine(loaded, endpoint):
            show(check)

    asyncio.run(report())
    if loaded.model.states:
        from console.engineering.keeping_up import check_keeping_up
        from simulators.twin.model import Model

        show(check_keeping_up(Model(loaded, on_compile=tell)))
    if not as_json:
        say(f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}. Nothing was written.")
    raise typer.Exit(1 if counts["problem"] else 0)
