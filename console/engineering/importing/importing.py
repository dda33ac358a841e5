"""Tells what kind of file has been given, and imports it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from console.engineering.editing import Edit, edit_profile
from console.engineering.identify.tag_list import TagList
from console.engineering.importing.alarm_drafts import AlarmDrafts, parse_with_or_without_model
from console.engineering.importing.alarm_lists import alarm_list_score
from console.engineering.importing.linear import import_linear
from console.engineering.importing.state_space import read_state_space
from console.engineering.importing.step_responses import read_step_responses, step_response_score
from console.engineering.importing.surrogate import import_fmu
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.tables import Listing, read_lists
from plant_adapters.files.workbooks import WORKBOOKS
from profiles.documents import Document
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.fmu.supervision import limits_in_words
from simulators.identification.history import Run

TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)


@dataclass(frozen=True)
class ProfileImport:
    path: Path  # of the profile
    edit: Edit
    text: str
    records: Iterator[Mapping[str, object]]
    has_model: bool

    def apply(self, *, write: bool) -> Profile:
        return edit_profile(self.path, self.edit, write=write, parse=parse_with_or_without_model)


def import_file(
    path: Path,
    source: Path,
    options: FileOptions,
    read_runs: Callable[[Profile], Sequence[Run]] | None = None,
    tell: Callable[[str], None] = lambda _: None,
    progress: Callable[[str], None] = lambda _: None,
) -> ProfileImport:
    """It changes no file. `read_runs` gives recordings to measure the model's error on."""
    suffix = source.suffix.casefold()
    if suffix not in (".fmu", ".json", *TABLES):
        raise InputError(
            f"{source} cannot be imported. Give an FMU (.fmu), a state-space model (.json), or step responses"
            " or an alarm list (.csv or a workbook)."
        )
    try:
        listings = _listings(source, options) if suffix in TABLES else []
        if alarm_lists := [listing for listing in listings if alarm_list_score(listing.header)]:
            if read_runs:
                raise FileError("It is an alarm list, which takes no --readings.")
            profile = parse_with_or_without_model(Document.read(path), path.resolve().parent)
            drafts = AlarmDrafts.read(alarm_lists, profile, options)
            return ProfileImport(path, drafts.edited, drafts.text(), drafts.records(), has_model=False)
        tag_list = TagList.read(path)
        runs = read_runs(tag_list.profile) if read_runs else ()
        if suffix == ".fmu":
            tell(limits_in_words(tag_list.profile.simulation))
            imported = import_fmu(tag_list, source, runs, progress)
        elif listings:
            model = read_step_responses(listings[0], tag_list, options, progress)
            imported = import_linear(tag_list, model, runs, progress)
        else:
            imported = import_linear(tag_list, read_state_space(source), runs, progress)
    except FileError as error:
        raise InputError(f"{source}{f':{error.line}' if error.line else ''}: {error}") from None
    edit = partial(imported.edited, tag_list)
    return ProfileImport(path, edit, imported.text(), imported.records(), has_model=True)


def _listings(source: Path, options: FileOptions) -> list[Listing]:
    """An alarm list may go on over several sheets."""
    found = read_lists(
        source, options, lambda header: alarm_list_score(header) or step_response_score(header)
    )
    if not found:
        raise FileError(
            "No row has the headings of step responses (time, and OUTPUT/INPUT for each pair) or of an alarm"
            " list (tag, kind, limit, delay, text). To learn from readings, use `profile identify`."
        )
    if len(found) > 1 and not all(alarm_list_score(listing.header) for listing in found):
        sheets = ", ".join(listing.sheet for listing in found)
        raise FileError(f"The sheets {sheets} could each be imported. Choose one with --sheet.")
    return found
