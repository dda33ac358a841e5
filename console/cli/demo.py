"""plantgate demo"""

from typing import Annotated

import typer

from console.cli.arguments import ProfileName


def command(
    profile: ProfileName = "reactor",
    seed: Annotated[int, typer.Option(min=0, help="Fixes the hidden parameters and the noise.")] = 0,
    backstage: Annotated[bool, typer.Option("--backstage", hidden=True)] = False,
) -> None:
    """Open the console on a simulated plant in trouble, with a station and a hasty advisor."""
    if backstage:
        from console.cli.stage.backstage import run_backstage

        run_backstage(profile, seed)
    else:
        from console.cli.stage.front import run_demo

        run_demo(profile, seed)
