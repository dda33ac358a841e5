"""plantgate serve"""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_PORT = 8750
SHORTEST_RECORD_S = 3600.0


def command(
    profile: Annotated[str, typer.Argument(help="A profile's path, or a bundled name.")],
    data: Annotated[Path, typer.Option(help="The folder for the journal and the accounts.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    endpoint: Annotated[str | None, typer.Option(help="The OPC UA server, if not the profile's.")] = None,
    allow_writes: Annotated[
        bool, typer.Option("--allow-writes", help="Without this, nothing is ever written to equipment.")
    ] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Off loopback it needs TLS.")
    ] = "127.0.0.1",
    tls_certificate: Annotated[Path | None, typer.Option(help="The API's certificate, as PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key, if in another file.")] = None,
    keep_readings: Annotated[
        str, typer.Option(metavar="DURATION", help="Recorded readings older than this are deleted.")
    ] = "30d",
    readings_gb: Annotated[
        float,
        typer.Option(min=0.001, max=1e6, help="The most that recorded readings may take, in gigabytes."),
    ] = 2.0,
) -> None:
    """Run the station: watch a plant, judge proposals and serve the API."""
    from console.api.listener import listening
    from console.cli.output import fail, tell
    from console.cli.running import run_until_signalled
    from console.historian.recorder import Retention
    from profiles.durations import parse_duration
    from profiles.errors import InputError, TemporaryError
    from profiles.loading import load_profile

    loaded = load_profile(profile)
    try:
        retention = Retention(parse_duration(keep_readings), round(readings_gb * 1e9))
    except ValueError as error:
        raise InputError(f"--keep-readings: {error}") from None
    if retention.age_s < SHORTEST_RECORD_S:
        raise InputError(
            "--keep-readings must be 1h or more: a restart and a new profile start from the record."
        )
    try:
        with listening(host, port, tls_certificate, tls_key) as listener:
            from console.cli.serving import serve

            run_until_signalled(
                serve(loaded, data, listener, endpoint, allow_writes=allow_writes, retention=retention)
            )
    except TemporaryError as error:
        fail(str(error), 1)  # a service manager gives up on 2, which means that a person must act
    tell("The station has stopped.")
