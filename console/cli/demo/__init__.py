"""plantgate demo"""

from typing import Annotated

import typer

from console.cli.arguments import ProfileName


def command(
    profile: ProfileName = "reactor",
    seed: Annotated[int, typer.Option(min=0, help="Fixes the hidden parameters and the noise.")] = 0,
    child: Annotated[bool, typer.Option("--child", hidden=True)] = False,
) -> None:
    """Open the console on a simulated plant in trouble, with a station and a hasty advisor."""
    if child:
        from console.cli.demo.simulation import run_simulation

        run_simulation(profile, seed)
    else:
        from console.cli.demo.session import run_demo

        run_demo(profile, seed)
