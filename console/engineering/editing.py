"""Changes a profile's file in one step, keeping its line ends, and only to a profile that loads."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import tomlkit

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.schema.profile import Profile

Edit = Callable[[str], str]  # on text whose lines end in "\n"


def edit_profile(
    path: Path, edit: Edit, *, write: bool = True, parse: Callable[[Document, Path], Profile] = parse_profile
) -> Profile:
    """The profile after the edit. Without `write`, the file stays as it is."""
    try:
        original = path.read_bytes().decode()
        mark, line_end = original[: original.startswith("\ufeff")], "\r\n" if "\r\n" in original else "\n"
        text = edit(original.removeprefix(mark).replace("\r\n", "\n"))
        profile = parse(Document(str(path), text), path.resolve().parent)
        if write:
            _replace(path.resolve(), (mark + text.replace("\n", line_end)).encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from None
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"Cannot edit {path}: {error}. It is unchanged.") from None
    return profile


def _replace(path: Path, content: bytes) -> None:
    # Beside the file: on Windows a draft in a private folder would stay private after the move.
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
