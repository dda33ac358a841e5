"""plantgate browse"""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from plant_adapters.opcua.access import Access
    from plant_adapters.opcua.browsing import ServerTag, TagListing

WIDEST_COLUMN = 60


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="The server, as opc.tcp://HOST:PORT.")],
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Only tags whose name, path or node fits, as 'TI*'. Repeatable."
        ),
    ] = None,
    actuator: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Tags to write into the profile as actuators. Repeatable."),
    ] = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a starting profile for the listed tags.")
    ] = None,
    under: Annotated[str | None, typer.Option(metavar="NODE", help="Look only below this node.")] = None,
    connection: Annotated[
        str | None,
        typer.Option(metavar="PROFILE", help="Take certificates and the user from it. Needed off loopback."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each tag.")] = False,
) -> None:
    """List a server's tags with type, unit and range, and write a starting profile for the chosen ones."""
    import asyncio
    import json

    from console.cli.output import say, tell
    from console.records.base import printable
    from plant_adapters.opcua.access import load_access, pin_for
    from plant_adapters.opcua.endpoints import parse_endpoint, urls_of
    from plant_adapters.opcua.starter import write_starter
    from profiles.errors import InputError
    from profiles.loading import load_profile
    from profiles.schema.connection import Connection

    endpoint = parse_endpoint(url)
    if not endpoint.loopback and connection is None:
        raise InputError(
            f"{endpoint.url} is not on this machine, so it needs certificates and a user. "
            "Name a profile that has them, with --connection PROFILE."
        )
    source = load_profile(connection) if connection else None
    settings = source.connection if source else Connection(security="none")
    folder = source.folder if source else Path()
    found, gaps = asyncio.run(_browse(load_access(settings, folder, endpoint.url), under))
    if endpoint.url not in urls_of(settings):
        alone = {"endpoint": endpoint.url, "server_certificate": pin_for(settings, endpoint.url)}
        settings = settings.model_copy(update=alone)
    for gap in gaps:
        tell(printable(gap))
    moved = {tag.address for tag in _fitting(found, actuator or [])}
    chosen = moved | {tag.address for tag in (_fitting(found, match) if match else found)}
    tags = [tag for tag in found if tag.address in chosen]
    if as_json:
        for tag in tags:
            say(json.dumps({"name": tag.path[-1]} | vars(tag) | {"path": "/".join(tag.path)}))
    else:
        say(_table(tags))
    if write:
        usable = [tag for tag in tags if tag.type]
        write_starter(write, settings, folder, usable, moved)
        left_out = f", leaving out {len(tags) - len(usable)} of other types" if usable != tags else ""
        tell(f"Wrote {len(usable)} tags to {write}{left_out}. Next: plantgate doctor {write}")
    if gaps:
        tell("The list is not complete.")
        raise typer.Exit(1)


async def _browse(access: "Access", under: str | None) -> "TagListing":
    from plant_adapters.opcua.browsing import browse
    from plant_adapters.opcua.session import Session

    async with Session.open(access) as session:
        return await browse(session, under)


def _fitting(tags: list["ServerTag"], patterns: list[str]) -> list["ServerTag"]:
    """A pattern that fits nothing is a slip, which would otherwise leave a tag out unnoticed."""
    from profiles.errors import InputError, nearest

    fitting = []
    for pattern in patterns:
        found = [tag for tag in tags if _fits(tag, pattern.casefold())]
        if not found:
            hint = nearest(pattern, [tag.path[-1] for tag in tags]) if tags else ""
            raise InputError(f"No tag on the server fits {pattern!r}.{hint}")
        fitting += found
    return fitting


def _fits(tag: "ServerTag", pattern: str) -> bool:
    names = [name.casefold() for name in (tag.path[-1], "/".join(tag.path), tag.node)]
    names += [re.sub(r"\[\d+\]$", "", name) for name in names[:2]]  # an array's name takes in its elements
    # Brackets around a number are an index here, though a pattern would read them as a choice of digits.
    literal = re.sub(r"\[(\d+|\*)\]", r"[[]\1]", pattern)
    return pattern in names or any(fnmatchcase(name, each) for name in names for each in (pattern, literal))


def _table(tags: list["ServerTag"]) -> str:
    from console.records.base import printable

    rows = [("TAG", "TYPE", "VALUE", "UNIT", "RANGE", "ACCESS", "NODE")]
    for tag in tags:
        span = f"{tag.range[0]:g} to {tag.range[1]:g}" if tag.range else ", ".join(tag.values)
        value = (tag.text or "") if tag.value is None else f"{tag.value:g}"
        parts = {"index": tag.index, "member": tag.member, "bit": tag.bit}
        node = f'"{tag.node}"' if tag.node != tag.node.rstrip() else tag.node
        node += "".join(f"  {key} = {part}" for key, part in parts.items() if part is not None)
        access = "write" if tag.writable else "read"
        rows.append(("/".join(tag.path), tag.data_type, value, tag.unit, span, access, node))
    cells = [[printable(cell) or "-" for cell in row] for row in rows]
    widths = [min(WIDEST_COLUMN, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
