"""The profile and cases that `profile new` writes."""

import json
from pathlib import Path

from console.records.base import printable
from profiles.errors import InputError


def write_starter(path: Path) -> tuple[Path, Path]:
    """Never replaces a file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write, such as {path / 'oven.toml'}.")
    profile = path if path.suffix.casefold() == ".toml" else path.with_name(f"{path.name}.toml")
    targets = {profile: "profile.toml", cases_beside(profile): "cases.toml"}
    for target in filter(Path.exists, targets):
        raise InputError(f"{target} exists already. Choose another name.")
    name = json.dumps(printable(profile.stem)[:80], ensure_ascii=False)
    for target, template in targets.items():
        text = Path(__file__).with_name(template).read_text(encoding="utf-8")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("x", encoding="utf-8") as file:
                file.write(text.replace('name = "starter"', f"name = {name}"))
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    return profile, cases_beside(profile)


def cases_beside(profile: Path) -> Path:
    return profile.with_suffix(".cases.toml")
