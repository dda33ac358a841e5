"""Reads stories and faults, and checks them against a profile."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import ValidationError

from profiles.documents import Document, DocumentError, Key, Problem, problems_of
from profiles.errors import InputError
from profiles.loading import BUNDLED
from profiles.references import fault_problems, unknown_names
from profiles.schema.connection import Connection
from profiles.schema.fields import Setting
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault, Story

FAULT_FORM = "KIND[:TARGET][=VALUE][@TIME]"
_FAULT = re.compile(r"(?P<kind>[^:=@]+)(?::(?P<target>[^:=@]+))?(?:=(?P<value>[^=@]+))?(?:@(?P<at>[^@]+))?")


def bundled_story(profile_path: Path) -> Path | None:
    """The story of a bundled profile. A copy of one may have been changed, so it has none."""
    path = BUNDLED / "stories" / profile_path.name
    return path if profile_path.resolve().parent == BUNDLED.resolve() and path.is_file() else None


def load_story(path: Path, profile: Profile) -> Story:
    document = Document.read(path)
    story = document.parse(Story)
    if problems := list(_problems(story, profile)):
        raise DocumentError(document, problems)
    return story


def on_loopback(profile: Profile) -> Profile:
    """The profile without its site's address, certificates and secrets."""
    site = profile.connection
    times = {"heartbeat": site.heartbeat, "scan": site.scan, "timeout": site.timeout}
    return profile.model_copy(update={"connection": Connection(security="none").model_copy(update=times)})


def parse_fault(text: str, profile: Profile) -> Fault:
    """A fault as typed on a command line, such as `change:supply=0.25@2min`."""
    found = _FAULT.fullmatch(text)
    if found is None:
        raise InputError(f"Cannot read the fault {text!r:.80}. Write it as {FAULT_FORM}.")
    given: dict[str, object] = {key: part.strip() for key, part in found.groupdict().items() if part}
    try:
        if found["value"]:
            given["value"] = float(found["value"])
        fault = Fault.model_validate(given)
        problems = list(fault_problems(profile, fault, ()))
    except ValidationError as error:
        problems = problems_of(error, Fault)
    except ValueError:
        problems = [Problem(("value",), f"{found['value']!r:.40} is not a number.")]
    if problems:
        raise InputError(f"Cannot use the fault {text!r:.80}: {problems[0].message}")
    return fault


def start_values(profile: Profile, start: Mapping[str, Setting]) -> dict[str, float]:
    """Raises ValueError for a value that does not suit its tag or quantity."""
    values = {}
    for name, setting in start.items():
        if tag := profile.tags.get(profile.inputs.get(name, name)):
            values[name] = tag.number(setting)
            if not tag.accepts(values[name]):
                raise ValueError(f"It takes {tag.allowed}.")
        elif isinstance(setting, bool | str):
            raise ValueError(f"It takes a number, not {setting!r:.40}.")
        else:
            values[name] = setting
    return values


def start_problems(profile: Profile, start: Mapping[str, Setting], key: Key) -> Iterator[Problem]:
    for name, setting in start.items():
        yield from unknown_names((*key, name), [name], profile.settable, "something that can be set")
        try:
            start_values(profile, {name: setting})
        except ValueError as error:
            yield Problem((*key, name), str(error))


def _problems(story: Story, profile: Profile) -> Iterator[Problem]:
    yield from start_problems(profile, story.start, ("start",))
    for number, fault in enumerate(story.faults):
        yield from fault_problems(profile, fault, ("faults", number))
    if story.loses:
        yield from unknown_names(("loses",), [story.loses], profile.instruments, "an instrument")
    if story.opens_when:
        try:
            profile.bind_rule(story.opens_when)
        except ValueError as error:
            yield Problem(("opens_when",), str(error))
