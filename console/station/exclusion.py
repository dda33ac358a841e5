"""Keeps a second station on this machine from writing to the same actuators.

Each writing station leaves a list of what it writes in a folder that all users share, and holds a lock
beside it. The system releases the lock however the process ends, so a list without one is left over.
"""

import json
import os
import tempfile
import uuid
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from profiles.errors import InputError

_EVERYONE = 0o666
TURN_AWAITED_S = 10.0


def claim_actuators(
    data: Path, servers: Collection[str], targets: Mapping[str, str], held: ExitStack
) -> tuple[str, ...]:
    """`targets` are what each actuator writes, and `servers` name the equipment. Gives any notices."""
    notices = []
    for folder in _shared_folders() if servers else ():
        try:
            folder.mkdir(exist_ok=True)
            with suppress(PermissionError):  # another user made it
                folder.chmod(0o777)
            with FileLock(folder / "turn", TURN_AWAITED_S, mode=_EVERYONE):
                for other in folder.glob("*.json"):
                    _refuse_overlap(other, servers, targets)
                _announce(folder / f"{uuid.uuid4().hex}.json", data, servers, targets, held)
        except OSError as error:
            why = error.strerror or "it is busy"
            notices.append(
                f"A second writing station may go unnoticed, since {folder} cannot be used: {why}."
            )
    return tuple(notices)


def _shared_folders() -> list[Path]:
    """A service may have a temporary folder of its own, so the system's folder for locks is used as well."""
    roots = (os.environ.get("PROGRAMDATA", "/run/lock"), tempfile.gettempdir())
    return list(
        dict.fromkeys(Path(root).resolve() / "plantgate-writers" for root in roots if Path(root).is_dir())
    )


def _refuse_overlap(path: Path, servers: Collection[str], targets: Mapping[str, str]) -> None:
    with suppress(Timeout):
        FileLock(path.with_suffix(".lock"), 0, mode=_EVERYONE).acquire().lock.release()
        _remove(path)
        return
    with suppress(FileNotFoundError, ValueError):
        data, process, its_servers, its_targets = json.loads(path.read_bytes())
        taken = set(its_targets) if set(servers).intersection(its_servers) else set()
        if shared := [name for name, target in targets.items() if target in taken]:
            raise InputError(
                f"Another station on this machine (process {process}, data in {data}) may already write to "
                f"{', '.join(shared[:5])} on this plant. Stop it, or start this one without --allow-writes."
            )


def _announce(
    path: Path, data: Path, servers: Collection[str], targets: Mapping[str, str], held: ExitStack
) -> None:
    held.callback(_remove, path)
    held.enter_context(FileLock(path.with_suffix(".lock"), mode=_EVERYONE, thread_local=False))
    path.write_text(
        json.dumps([str(data.resolve()), os.getpid(), list(servers), list(targets.values())]), "utf-8"
    )
    path.chmod(0o644)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.with_suffix(".lock").unlink(missing_ok=True)
