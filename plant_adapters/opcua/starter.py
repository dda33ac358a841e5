"""Writes a starting profile for tags that a server was found to have."""

import keyword
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import tomlkit

from plant_adapters.opcua.access import located
from plant_adapters.opcua.browsing import ServerTag
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import FORMAT, parse_profile
from profiles.schema.connection import Connection
from profiles.schema.parts import Address

PLACEHOLDER_RANGE = 1000.0
_FILES = (
    "certificate",
    "private_key",
    "server_certificate",
    "trust_store",
    "password_file",
    "user_certificate",
    "user_key",
)


def write_starter(
    path: Path,
    connection: Connection,
    folder: Path,
    tags: Sequence[ServerTag],
    actuators: Collection[Address],
) -> None:
    """Tags that are not `actuators` become instruments. The connection's files start from `folder`."""
    lines = [
        "# A starting point. Check each range and unit, then add the model, limits, hazards and actions.",
        f"format = {FORMAT}",
        _line("name", _plain(path.stem)[:80] or "unit"),
        'version = "0.1.0"',
        "",
        *_connection(connection, folder, path.resolve().parent),
    ]
    for name, tag in zip(_names([tag.path for tag in tags]), tags, strict=True):
        group = "actuators" if tag.address in actuators else "instruments"
        lines += ["", f"[{group}.{tomlkit.key(name).as_string()}]", *_keys(tag)]
    text = "\n".join(lines) + "\n"
    parse_profile(Document(str(path), text))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} already exists. Choose another name.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _connection(connection: Connection, old_folder: Path, new_folder: Path) -> Iterator[str]:
    yield "[connection]"
    keys = connection.model_dump(exclude_defaults=True)
    for key, value in ({"endpoint": connection.endpoint, "security": connection.security} | keys).items():
        if key in _FILES:
            names = [
                _moved(name, old_folder, new_folder)
                for name in ([value] if isinstance(value, str) else value)
            ]
            value = names[0] if isinstance(value, str) else names
        yield _line(key, value)
    if connection.heartbeat is None:
        yield '# heartbeat = { node = "…", within = "5s" }   # a counter; it shows a stopped controller'


def _moved(name: str, old_folder: Path, new_folder: Path) -> str:
    if name.startswith("~") or Path(name).is_absolute():
        return name
    path = located(old_folder, name).resolve()
    # Windows has no relative path from one drive to another.
    return os.path.relpath(path, new_folder) if path.drive == new_folder.drive else str(path)


def _keys(tag: ServerTag) -> Iterator[str]:
    if description := _plain(tag.description):
        yield _line("description", description[:200])
    yield _line("node", tag.node)
    for key, part in {"index": tag.index, "member": tag.member, "bit": tag.bit}.items():
        if part is not None:
            yield _line(key, part)
    if tag.type != "number":
        yield _line("type", tag.type)
    if tag.type == "enumeration":
        labels = {_plain(label)[:200] or str(number): number for label, number in tag.values.items()}
        yield _line("values", labels)
    if tag.type != "number":
        return
    if unit := _plain(tag.unit):
        yield _line("unit", unit[:40])
    if tag.range:
        yield _line("range", list(tag.range))
    else:
        size = 10.0 ** math.ceil(math.log10(min(max(PLACEHOLDER_RANGE, 2 * abs(tag.value or 0)), 1e290)))
        yield f"{_line('range', [-size, size])}   # a placeholder: the server states no range"


def _line(key: str, value: object) -> str:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return f"{key} = {inline.as_string()}"
    return tomlkit.dumps({key: value}).rstrip("\n")


def _plain(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _names(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Distinct names that rules can use: the end of each path, with its parent where two would clash."""
    short = Counter(_identifier(path[-1:]) for path in paths)
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for path in paths:
        name = stem = _identifier(path[-1:] if short[_identifier(path[-1:])] == 1 else path[-2:])
        while name in names:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem] + 1}"
        names[name] = None
    return list(names)


def _identifier(parts: Sequence[str]) -> str:
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", "_".join(parts))).strip("_")[-54:]
    if not f"_{name}".isidentifier():
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
    reserved = keyword.iskeyword(name) or name in ("true", "false")
    return name if name.isidentifier() and not reserved else f"T_{name}"
