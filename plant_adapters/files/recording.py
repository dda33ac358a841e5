"""A file's samples, held as arrays and handed out as scans."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plant_adapters.interface import Quality, Sample, Scan

Floats = NDArray[np.float64]

SAMPLES_AT_ONCE = 50_000


class Status(NamedTuple):
    quality: Quality
    detail: str


@dataclass(frozen=True, slots=True)
class RecordedTrack:
    """One tag's samples, oldest first, with one for each moment."""

    at_s: Floats
    values: Floats  # NaN where the cell held no value
    statuses: NDArray[np.int32]  # places in `Recording.statuses`; 0 is good
    is_new: NDArray[np.bool_]
    sampled_s: Floats | None  # NaN where the file does not say

    def at(self, rows: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        sampled_s = np.full(len(rows), np.nan) if self.sampled_s is None else self.sampled_s[rows]
        return self.at_s[rows], self.values[rows], self.statuses[rows], self.is_new[rows], sampled_s

    def standing_at(self, at_s: float) -> NDArray[np.intp]:
        """The earlier rows that still matter: the last change of value, the last good one, and the last."""
        count = int(np.searchsorted(self.at_s, at_s))
        valued = np.flatnonzero(~np.isnan(self.values[:count]))
        changes = valued[np.diff(self.values[valued], prepend=np.inf) != 0]
        good = np.flatnonzero(self.statuses[:count] == 0)
        return np.unique(np.concatenate([changes[-1:], good[-1:], np.arange(count)[-1:]]))


@dataclass(frozen=True)
class Recording:
    start_s: float
    end_s: float  # the latest time in the file: "now"
    tracks: Mapping[str, RecordedTrack]  # a tag that the file lacks has none
    statuses: Sequence[Status]
    notes: Sequence[str] = ()  # what a person should know about how the file was read

    def series(self, tag: str) -> tuple[Floats, Floats]:
        """Times and values of a tag's good, new samples. A late value stands at its time of sampling."""
        if tag not in self.tracks:
            return np.empty(0), np.empty(0)
        track = self.tracks[tag]
        taken_s = track.at_s if track.sampled_s is None else np.fmin(track.sampled_s, track.at_s)
        good = (track.statuses == 0) & track.is_new
        return taken_s[good], track.values[good]

    def scans(self, since_s: float | None = None, until_s: float | None = None) -> Iterator[Scan]:
        """A scan for each moment from `since_s` to `until_s`; by default, of the whole file.

        A first scan proves again what came before `since_s`, so that actuators keep their values, and ages
        and times without change are right.
        """
        since_s = self.start_s if since_s is None else max(since_s, self.start_s)
        until_s = self.end_s if until_s is None else until_s
        rows = {
            name: np.arange(
                np.searchsorted(track.at_s, since_s), np.searchsorted(track.at_s, until_s, "right")
            )
            for name, track in self.tracks.items()
        }
        if since_s > self.start_s:
            earlier = {name: track.standing_at(since_s) for name, track in self.tracks.items()}
            yield Scan(since_s, [sample._replace(is_new=False) for sample in self.samples(earlier)])
        last_s = None
        for last_s, samples in groupby(self.samples(rows), key=attrgetter("at_s")):
            yield Scan(last_s, list(samples))
        if last_s != until_s:
            yield Scan(until_s)

    def samples(self, rows: Mapping[str, NDArray[np.intp]]) -> Iterator[Sample]:
        """These rows of these tags, oldest first."""
        names = list(rows)
        parts = [
            (np.full(len(own), n), *self.tracks[name].at(own)) for n, (name, own) in enumerate(rows.items())
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(columns[1], kind="stable") if columns else np.empty(0, np.intp)
        for start in range(0, len(order), SAMPLES_AT_ONCE):
            chunk = (column[order[start : start + SAMPLES_AT_ONCE]].tolist() for column in columns)
            for number, at_s, value, status, is_new, sampled_s in zip(*chunk, strict=True):
                quality, detail = self.statuses[status]
                yield Sample(names[number], _known(value), at_s, quality, is_new, _known(sampled_s), detail)


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number
