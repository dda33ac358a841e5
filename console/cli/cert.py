"""plantgate cert"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from plant_adapters.opcua.certificates import Certificate
    from profiles.schema.profile import Profile

app = typer.Typer(
    help="Make our OPC UA certificate, and trust a server's.", rich_markup_mode=None, no_args_is_help=True
)

ProfilePath = Annotated[str, typer.Argument(metavar="PROFILE", help="Its [connection] names the files.")]
USUAL_FILES = {
    "certificate": "pki/plantgate.der",
    "private_key": "pki/plantgate-key.pem",
    "server_certificate": "pki/server.der",
}


@app.command()
def make(
    profile: ProfilePath,
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long it is valid.")] = 1825,
) -> None:
    """Make our application certificate and its private key. Never replaces one."""
    from console.cli.output import say
    from plant_adapters.opcua.certificates import make_certificate

    loaded = _own_profile(profile)
    certificate, key = _file(loaded, "certificate"), _file(loaded, "private_key")
    _show(make_certificate(certificate, key, days))
    say(f"\nAdd {certificate} to the server's trusted certificates. Keep {key} private.")
    _remind(loaded, "certificate", "private_key")


@app.command()
def trust(
    profile: ProfilePath,
    fingerprint: Annotated[
        str | None,
        typer.Option(
            metavar="HEX", help="Its SHA-256 or SHA-1, as the controller shows it. Skips the question."
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="A certificate exported from the controller."),
    ] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Instead of the profile's.")] = None,
) -> None:
    """Fetch the server's certificate and trust it, once you have checked that it is the right one."""
    import asyncio

    from console.cli.output import say
    from plant_adapters.opcua import certificates
    from plant_adapters.opcua.access import located, pin_for
    from plant_adapters.opcua.discovery import discover
    from plant_adapters.opcua.endpoints import urls_of
    from profiles.errors import InputError

    loaded = _own_profile(profile)
    connection = loaded.connection
    url, *others = urls_of(connection, endpoint)
    if others and not (file and not isinstance(connection.server_certificate, tuple)):
        raise InputError(
            f"The profile names {len(others) + 1} servers. Trust each in turn, with --endpoint URL."
        )
    if file:
        theirs = certificates.read_server_certificate(file)
    else:
        secure = connection.model_copy(
            update={"security": "sign_and_encrypt"} if connection.security == "none" else {}
        )
        theirs = asyncio.run(discover(url, secure)).chain[0]
    _show(theirs)
    if fingerprint is not None or not file:
        _confirm(theirs, fingerprint)
    store = None if connection.server_certificate else connection.trust_store
    name = f"{certificates.fingerprint(theirs)[:16]}.der"
    pin = pin_for(connection, url) or USUAL_FILES["server_certificate"]
    path = located(loaded.folder, store) / name if store else located(loaded.folder, pin)
    is_shared = len(connection.endpoints) > 1 and not isinstance(connection.server_certificate, tuple)
    if is_shared and not store and path.exists() and certificates.read_server_certificate(path) != theirs:
        raise InputError(
            f"{path} may be another server's. List one file for each endpoint in `server_certificate`, "
            "or move it away if the servers share one."
        )
    certificates.replace_certificate(path, theirs)
    say(f"\nTrusted, and saved as {path}.")
    if not store:
        _remind(loaded, "server_certificate")


@app.command()
def show(file: Annotated[Path, typer.Argument(metavar="FILE", help="A certificate, PEM or DER.")]) -> None:
    """Print a certificate's subject, expiry and fingerprints."""
    from plant_adapters.opcua.certificates import read_server_certificate

    _show(read_server_certificate(file))


def _show(certificate: "Certificate") -> None:
    from console.cli.output import say_lines
    from plant_adapters.opcua.certificates import describe

    say_lines(describe(certificate))


def _confirm(theirs: "Certificate", typed: str | None) -> None:
    """Anyone on the network could have sent it, so a person compares it with the controller's own display."""
    from console.cli.output import tell
    from plant_adapters.opcua.certificates import fingerprint, thumbprint
    from profiles.errors import InputError

    if typed is not None:
        if "".join(filter(str.isalnum, typed)).lower() not in (fingerprint(theirs), thumbprint(theirs)):
            tell("Not trusted: that is not this certificate's fingerprint.")
            raise typer.Exit(1)
    elif not sys.stdin.isatty():
        raise InputError("Not trusted yet. Compare it with the controller's, and give --fingerprint HEX.")
    elif not typer.confirm("\nDoes the controller itself show this fingerprint?"):
        tell("Not trusted.")
        raise typer.Exit(1)


def _own_profile(name: str) -> "Profile":
    from profiles.errors import InputError
    from profiles.loading import BUNDLED, load_profile

    profile = load_profile(name)
    if profile.folder == BUNDLED.resolve():
        raise InputError(f"{name} is a bundled profile. Certificates belong beside a profile of your own.")
    return profile


def _file(profile: "Profile", key: str) -> Path:
    from plant_adapters.opcua.access import located

    return located(profile.folder, getattr(profile.connection, key) or USUAL_FILES[key])


def _remind(profile: "Profile", *keys: str) -> None:
    from console.cli.output import say

    lines = [f'{key} = "{USUAL_FILES[key]}"' for key in keys if not getattr(profile.connection, key)]
    if profile.connection.security == "none":
        lines.insert(0, 'security = "sign_and_encrypt"')
    if lines:
        say("\n".join(["\nIn the profile's [connection], set:", *lines]))
