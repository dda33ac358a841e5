"""Finds and reads drills, and checks them against their profiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from profiles.documents import Document, DocumentError, Key, Problem, problems_of
from profiles.errors import InputError, nearest
from profiles.expressions import Expression
from profiles.loading import BUNDLED, bundled_names, load_profile
from profiles.references import fault_problems, unknown_names
from profiles.schema.drill import Drill, DrillFault
from profiles.schema.profile import Profile
from profiles.schema.simulation import Fault
from profiles.stories import on_loopback, start_problems

FORMAT = 1
MAX_SCANS = 200_000
LEVELS = ("easy", "medium", "hard")


@dataclass(frozen=True)
class DrillFile:
    name: str
    drill: Drill
    profile: Profile  # without its site's address, so that a drill has no way to reach real equipment
    document: Document
    fmu: Path | None = None  # the true plant, in place of the profile's model


def bundled_drills() -> list[str]:
    return sorted(path.stem for path in (BUNDLED / "drills").glob("*.toml"))


def load_drills(folder: Path | None = None) -> list[DrillFile]:
    """The bundled drills, or those in a folder, from easy to hard. Profiles may lie beside them."""
    if folder is not None and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths = sorted((folder or BUNDLED / "drills").glob("*.toml"))
    drills = [load_drill(path) for path in paths if "instruments" not in Document.read(path).table()]
    return sorted(drills, key=lambda file: LEVELS.index(file.drill.level))


def load_drill(name_or_path: str | Path, fmu: Path | None = None) -> DrillFile:
    """`fmu` takes the place of the drill's own."""
    path = _find(name_or_path)
    document = Document.read(path)
    table = document.table()
    if isinstance(given := table.get("format"), int) and given > FORMAT:
        message = f"Format {given} is newer than this plantgate, which reads {FORMAT}. Upgrade plantgate."
        raise DocumentError(document, [Problem(("format",), message)])
    drill = document.parse(Drill, table)
    beside = path.parent / drill.profile
    if not beside.is_file() and drill.profile not in bundled_names():
        message = f"{drill.profile!r:.80} is neither a file beside this one nor a bundled profile."
        raise DocumentError(
            document, [Problem(("profile",), message + nearest(beside.name, bundled_names()))]
        )
    profile = on_loopback(load_profile(beside if beside.is_file() else BUNDLED / f"{drill.profile}.toml"))
    if problems := list(_problems(drill, profile)):
        raise DocumentError(document, problems)
    return DrillFile(
        path.stem, drill, profile, document, fmu or (path.parent / drill.fmu if drill.fmu else None)
    )


def _find(name_or_path: str | Path) -> Path:
    path, names = Path(name_or_path), bundled_drills()
    if path.is_file():
        return path
    if str(name_or_path) in names:
        return BUNDLED / "drills" / f"{name_or_path}.toml"
    hint = "" if path.suffix else nearest(path.name, names)
    raise InputError(f"{name_or_path} is neither a file nor a bundled drill.{hint}")


def _problems(drill: Drill, profile: Profile) -> Iterator[Problem]:
    if (drill.opens_after + drill.lasts) / profile.connection.scan > MAX_SCANS:
        yield Problem(("lasts",), f"With `opens_after`, a drill may take at most {MAX_SCANS:,} scans.")
    yield from start_problems(profile, drill.start, ("start",))
    yield from _rule_problems(profile, drill.opens_when, ("opens_when",))
    for number, fault in enumerate(drill.faults):
        yield from _fault_problems(profile, fault, ("faults", number))
    for number, advice in enumerate(drill.advice):
        yield from _rule_problems(profile, advice.when, ("advice", number, "when"))
    for number, order in enumerate(drill.orders):
        key: Key = ("orders", number, "actuator")
        yield from unknown_names(key, [order.actuator], profile.actuators, "an actuator")
    triggers = [trigger.name for trigger in (*drill.faults, *drill.advice) if trigger.name]
    subjects = [*triggers, *profile.actions, *profile.procedures, *profile.tags]
    for number, objective in enumerate(drill.objectives):
        key = ("objectives", number)
        yield from unknown_names((*key, "on"), objective.on, subjects, "a tag, action, fault or advice")
        yield from _rule_problems(profile, objective.always, (*key, "always"))
        yield from _rule_problems(profile, objective.at_end, (*key, "at_end"))


def _fault_problems(profile: Profile, varied: DrillFault, key: Key) -> Iterator[Problem]:
    for target in varied.target or [None]:
        try:
            fault = Fault(kind=varied.kind, target=target, value=varied.value[0] if varied.value else None)
        except ValidationError as error:
            yield from (Problem(key, problem.message) for problem in problems_of(error, Fault))
            return
        yield from fault_problems(profile, fault.model_copy(update={"when": varied.when}), key)


def _rule_problems(profile: Profile, rule: Expression | None, key: Key) -> Iterator[Problem]:
    try:
        if rule is not None:
            profile.bind_rule(rule)
    except ValueError as error:
        yield Problem(key, str(error))
