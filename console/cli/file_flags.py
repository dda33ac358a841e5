"""The flags of every command that reads a recording: what a file does not say about itself."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from console.cli.output import tell
from profiles.errors import InputError

if TYPE_CHECKING:
    from plant_adapters.files import FileOptions, Recording
    from profiles.schema.profile import Profile


def _options(
    column: Annotated[
        list[str] | None, Option(metavar="TAG=HEADING", help="The heading of a tag's column. Repeatable.")
    ] = None,
    header: Annotated[
        str | None, Option(metavar="NAMES", help="For a file with no header: time,TAG,TAG,...")
    ] = None,
    time_column: Annotated[str | None, Option(metavar="HEADING", help="The column of times.")] = None,
    time_unit: Annotated[
        Literal["ms", "s", "min", "h", "d"] | None, Option(help="The unit of times written as numbers.")
    ] = None,
    period: Annotated[
        str | None, Option(metavar="DURATION", help="For a file with no times: the time between rows.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of day, month and year.")
    ] = None,
    zone: Annotated[
        str | None, Option(metavar="NAME", help="The zone of times that give none, such as Europe/Berlin.")
    ] = None,
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None,
    quality_codes: Annotated[
        Literal["da", "ua"] | None, Option(help="Whether quality numbers are OPC Classic's or OPC UA's.")
    ] = None,
    duplicates: Annotated[
        Literal["first", "last"] | None, Option(help="Which of two values for one time counts.")
    ] = None,
    stored_on_change: Annotated[
        bool,
        Option("--stored-on-change", help="Each value holds until the next, as in a compressed history."),
    ] = False,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="The text encoding.")] = "utf-8-sig",
) -> "FileOptions":
    from plant_adapters.files import FileOptions
    from profiles.durations import parse_duration

    try:
        period_s = None if period is None else parse_duration(period)
    except ValueError as error:
        raise InputError(f"--period: {error}") from None
    if period_s == 0:
        raise InputError("--period must be longer than zero.")
    return FileOptions(
        header=tuple(header.split(",")) if header else (),
        columns=headings_by_tag(column or ()),
        time_column=time_column,
        time_unit=time_unit,
        period_s=period_s,
        date_order=date_order,
        zone=zone,
        decimal=decimal,
        quality_codes=quality_codes,
        duplicates=duplicates,
        stored_on_change=stored_on_change,
        sheet=sheet,
        encoding=encoding,
    )


def headings_by_tag(pairs: Sequence[str]) -> dict[str, str]:
    headings = {}
    for pair in pairs:
        tag, _, heading = (part.strip() for part in pair.partition("="))
        if not (tag and heading):
            raise InputError(f"'{pair}' should be TAG=HEADING, as in --column 'TI101=Tank temperature'.")
        headings[tag] = heading
    return headings


def with_file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags above, and passes them to it as its keyword argument `file_options`."""
    flags = inspect.signature(_options).parameters
    own = [p for name, p in inspect.signature(command).parameters.items() if name != "file_options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *flags.values())]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        file_options = _options(**{name: arguments.pop(name) for name in flags})
        command(**arguments, file_options=file_options)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def recording_of(path: Path, profile: "Profile", options: "FileOptions") -> "Recording":
    """Reads a recording, and tells the user what they should know about how it was read."""
    from plant_adapters.files import read_recording

    recording = read_recording(path, profile, options)
    for note in recording.notes:
        tell(f"{path}: {note}")
    return recording
