"""What a file does not say about itself. Each field is a flag of the commands that read recordings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from profiles.errors import InputError


@dataclass(frozen=True)
class FileOptions:
    header: tuple[str, ...] = ()  # the columns' names, for a file with no header
    columns: Mapping[str, str] = field(default_factory=dict)  # tag: heading
    time_column: str | None = None
    time_unit: Literal["ms", "s", "min", "h", "d"] | None = None  # of times written as numbers
    period_s: float | None = None  # between rows, for a file with no times
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    zone: str | None = None  # of times written without one
    decimal: Literal["point", "comma"] | None = None
    quality_codes: Literal["da", "ua"] | None = None
    duplicates: Literal["first", "last"] | None = None  # which of two values for one moment counts
    stored_on_change: bool = False  # a value holds until the next sample
    sheet: str | None = None
    encoding: str = "utf-8-sig"


class FileError(InputError):
    """A fault in the file being read. `read_recording` adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
