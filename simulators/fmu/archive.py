"""Unpacks an FMU, having first refused any archive that is too large or would write outside its folder."""

import lzma
import stat
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from profiles.errors import InputError

MAX_BYTES = 1_000_000_000  # packed or unpacked
MAX_FILES = 50_000
# Programs and tables shrink some tenfold. Only padding shrinks this much.
MAX_RATIO, RATIO_FROM_BYTES = 200, 100_000_000
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class FmuError(InputError):
    """The FMU cannot be used. Its child process, if it had one, has ended."""


def unpack(path: Path, folder: Path) -> None:
    try:
        if not path.is_file():
            raise FmuError(f"Cannot read {path}: it is not a file.")
        if (packed := path.stat().st_size) > MAX_BYTES:
            raise FmuError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check(path, members, packed)
            # zipfile reads no more of a member than the size that was just checked.
            archive.extractall(folder, [m for m in members if not m.filename.startswith("sources/")])
    except OSError as error:
        raise FmuError(f"Cannot unpack {path}: {error.strerror or error}.") from None
    except _UNREADABLE:
        raise FmuError(
            f"{path} is not an FMU: it is not a whole, unencrypted ZIP archive. Export it again."
        ) from None


def _check(path: Path, members: list[zipfile.ZipInfo], packed: int) -> None:
    if len(members) > MAX_FILES:
        raise FmuError(f"{path} holds more than the limit of {MAX_FILES:,} files.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > min(MAX_BYTES, max(RATIO_FROM_BYTES, MAX_RATIO * packed)):
        raise FmuError(
            f"{path} is too large: it would unpack to {unpacked // 10**6:,} MB. The limit is"
            f" {MAX_BYTES // 10**6} MB, and {MAX_RATIO} times the archive's own size."
        )
    for member in members:
        # Windows' rules are the stricter: they know drives, and both kinds of slash.
        name = PureWindowsPath(member.filename)
        if name.anchor or ".." in name.parts or ":" in member.filename:
            raise FmuError(f"{path} is unsafe: the path {member.filename!r:.100} leads outside the archive.")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise FmuError(
                f"{path} is unsafe: {member.filename!r:.100} is a link. Export it with plain files."
            )
    if "modelDescription.xml" not in (member.filename for member in members):
        raise FmuError(f"{path} is not an FMU: it has no modelDescription.xml at its top level.")
