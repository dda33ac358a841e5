"""Turns each tag's cells into its track: values, qualities, and one sample for each moment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plant_adapters.files.numbers import numbers
from plant_adapters.files.options import FileOptions
from plant_adapters.files.qualities import Column, qualities
from plant_adapters.files.recording import Floats, RecordedTrack, Status
from plant_adapters.interface import Quality
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument, Tag

MAX_DETAILS = 1000
MAX_DETAIL_CHARACTERS = 40

_TRUTHS = {
    **dict.fromkeys(("true", "on", "yes"), 1.0),
    **dict.fromkeys(("false", "off", "no"), 0.0),
}
_SEVERITY = {Quality.GOOD: 0, Quality.SUSPECT: 1, Quality.STALE: 2, Quality.BAD: 3}

Codes = NDArray[np.int32]


@dataclass(frozen=True)
class Cells:
    """One tag's rows, in the file's order."""

    at_s: Floats
    values: pl.Series
    marks: Sequence[tuple[Column, pl.Series]]  # each column that gives their quality
    sampled_s: Floats | None


class TrackBuilder:
    def __init__(self, profile: Profile, options: FileOptions, notes: list[str]) -> None:
        self._profile, self._options, self._notes = profile, options, notes
        self._codes = {Status(Quality.GOOD, ""): 0}
        self._conflicted: list[str] = []

    @property
    def statuses(self) -> list[Status]:
        return list(self._codes)

    def build(self, cells: Mapping[str, Cells]) -> dict[str, RecordedTrack]:
        # One decimal mark holds for the whole file.
        text = pl.concat([own.values for own in cells.values()])
        figures, filled = numbers(text, self._options.decimal).to_numpy(), text.is_not_null().to_numpy()
        ends = np.cumsum([len(own.at_s) for own in cells.values()])[:-1]
        qualified = self._qualified(cells)
        parts = zip(cells.items(), np.split(figures, ends), np.split(filled, ends), strict=True)
        tracks = {
            name: self._track(name, own, own_figures, own_filled, qualified.get(name))
            for (name, own), own_figures, own_filled in parts
        }
        if self._conflicted:
            self._notes.append(
                f"Different values share a time for {listed(self._conflicted)}, so those samples count as"
                " suspect. Choose with --duplicates first or --duplicates last."
            )
        return {name: track for name, track in tracks.items() if len(track.at_s)}

    def _code(self, quality: Quality, detail: str) -> int:
        said = quality is not Quality.GOOD and len(self._codes) < MAX_DETAILS
        status = Status(quality, detail[:MAX_DETAIL_CHARACTERS] if said else "")
        return self._codes.setdefault(status, len(self._codes))

    def _qualified(self, cells: Mapping[str, Cells]) -> dict[str, Codes]:
        """The statuses of the tags that have qualities. Where several columns speak, the worst counts."""
        by_word = defaultdict(list)
        for name, own in cells.items():
            for column, marks in own.marks:
                by_word[column.word].append((name, column, marks))
        worst: dict[str, Codes] = {}
        for word, parts in by_word.items():
            text, column = pl.concat(marks for _, _, marks in parts), parts[0][1]
            # Beside its OPCQuality, Wonderware has a Quality with codes of its own.
            family = (
                "wonderware" if word == "quality" and "opcquality" in by_word else self._options.quality_codes
            )
            meanings = qualities(column, text.drop_nulls().unique().sort().to_list(), family)
            codes = {
                cell: self._code(quality, f"{word} {cell}".strip()) for cell, quality in meanings.items()
            }
            statuses = text.replace_strict(codes, default=0).to_numpy().astype(np.int32)
            ends, severity = np.cumsum([len(marks) for _, _, marks in parts])[:-1], self._severities()
            for (name, _, _), own_statuses in zip(parts, np.split(statuses, ends), strict=True):
                if (known := worst.get(name)) is not None:
                    own_statuses = np.where(severity[own_statuses] > severity[known], own_statuses, known)
                worst[name] = own_statuses
        return worst

    def _severities(self) -> NDArray[np.intp]:
        return np.array([_SEVERITY[status.quality] for status in self._codes])

    def _track(
        self, name: str, cells: Cells, figures: Floats, filled: NDArray[np.bool_], statuses: Codes | None
    ) -> RecordedTrack:
        tag = self._profile.tags[name]
        values = _discrete(tag, cells.values, figures) if tag.choices else figures
        values = np.where(np.isfinite(values), values, np.nan)
        statuses = np.zeros(len(values), np.int32) if statuses is None else statuses
        if len(wordy := np.flatnonzero(np.isnan(values) & filled)):
            words = cells.values.gather(wordy).to_list()
            codes = {word: self._code(Quality.BAD, word) for word in dict.fromkeys(words)}
            statuses[wordy] = [codes[word] for word in words]
        rows = np.flatnonzero(~np.isnan(values) | (statuses != 0))
        steps_s = np.diff(cells.at_s[rows])
        if np.all(steps_s < 0):
            rows = rows[::-1]
        elif not np.all(steps_s > 0):
            rows = self._one_for_each_moment(name, rows, cells.at_s, values, statuses)
        sampled_s = None if cells.sampled_s is None else cells.sampled_s[rows]
        at_s, values, statuses = cells.at_s[rows], values[rows], statuses[rows]
        return RecordedTrack(at_s, values, statuses, _is_new(tag, values, statuses, sampled_s), sampled_s)

    def _one_for_each_moment(
        self, name: str, rows: NDArray[np.intp], at_s: Floats, values: Floats, statuses: Codes
    ) -> NDArray[np.intp]:
        """The rows to keep, oldest first. Where rows share a time, the worst quality counts."""
        choice = self._options.duplicates
        severity = self._severities()[statuses[rows]]
        preference = {"first": -rows, "last": rows, None: values[rows]}[choice]
        rows = rows[np.lexsort((preference, severity, at_s[rows]))]
        lasts = np.flatnonzero(np.diff(at_s[rows], append=np.inf))
        kept, rivals = rows[lasts], rows[np.append(0, lasts[:-1] + 1)]
        conflicts = kept[(statuses[kept] == 0) & (values[kept] != values[rivals])]
        if len(conflicts) and choice is None:
            statuses[conflicts] = self._code(Quality.SUSPECT, "two values for one time")
            self._conflicted.append(name)
        return kept


def listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _discrete(tag: Tag, cells: pl.Series, figures: Floats) -> Floats:
    labels = _TRUTHS if tag.type == "boolean" else {k.lower(): float(v) for k, v in tag.values.items()}
    named = cells.str.to_lowercase().replace_strict(labels, default=None, return_dtype=pl.Float64).to_numpy()
    numbered = np.where(np.isin(figures, tag.choices), figures, np.nan)
    return np.where(np.isnan(named), numbered, named)


def _is_new(tag: Tag, values: Floats, statuses: Codes, sampled_s: Floats | None) -> NDArray[np.bool_]:
    """An export repeats a slow analyser's last result on every row, and it must be used only once."""
    is_new = np.ones(len(values), np.bool_)
    if sampled_s is not None or (isinstance(tag, Instrument) and (tag.period or tag.sampled_at)):
        is_new[1:] = (np.diff(values) != 0) | (np.diff(statuses) != 0)
        if sampled_s is not None:
            is_new[1:] |= np.abs(np.diff(sampled_s)) > 0
    return is_new
