"""plantgate simulate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import ProfileName, TrueFmu
from console.cli.file_flags import with_file_flags
from profiles.errors import InputError

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions

MAX_SPEED = 10_000


@with_file_flags
def command(
    profile: ProfileName,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default the profile's; 0 takes a free one.")
    ] = None,
    speed: Annotated[float, typer.Option(help="Plant seconds in a real second.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the hidden parameters and the noise.")] = 0,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND[:TARGET][=VALUE][@TIME]",
            help="Such as stale:FI102@2min or change:supply=0.25. Repeatable.",
        ),
    ] = None,
    faults: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of [[faults]].")] = None,
    readings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Play this recording back instead.")
    ] = None,
    fmu: TrueFmu = None,
    *,
    file_options: "FileOptions",
) -> None:
    """Serve a profile's plant, simulated, as an OPC UA server on loopback."""
    if not 0 < speed <= MAX_SPEED:
        raise InputError(f"--speed must be above 0 and at most {MAX_SPEED}.")
    if readings and (fault or faults):
        raise InputError("A recording is played as it is. Give --readings or faults, not both.")
    if readings and fmu:
        raise InputError("A recording is played as it is. Give --readings or --fmu, not both.")

    from console.cli import simulating
    from console.cli.output import tell
    from console.cli.running import run_until_signalled

    loaded = simulating.profile_of(profile, needs_model=not fmu)
    chosen = simulating.port_of(loaded) if port is None else port
    simulating.mention_security(loaded)
    if readings:
        run_until_signalled(simulating.play(loaded, readings, file_options, chosen, speed))
    else:
        story = simulating.story_of(loaded, faults, fault or ())
        run_until_signalled(simulating.simulate(loaded, story, seed, chosen, speed, fmu))
    tell("The plant has stopped.")
