"""A file's samples, held as arrays and handed out as scans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plant_adapters.interface import Quality, Sample, Scan

Floats = NDArray[np.float64]

SAMPLES_AT_ONCE = 50_000


class Status(NamedTuple):
    quality: Quality
    detail: str


@dataclass(frozen=True, slots=True)
class Track:
    """One tag's samples, oldest first, with one for each moment."""

    at_s: Floats
    values: Floats  # NaN where the cell held no value
    statuses: NDArray[np.int32]  # places in `Recording.statuses`; 0 is good
    is_new: NDArray[np.bool_]
    sampled_s: Floats | None  # NaN where the file does not say


@dataclass(frozen=True)
class Recording:
    start_s: float
    end_s: float  # the latest time in the file: "now"
    tracks: Mapping[str, Track]  # a tag that the file lacks has none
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

    def scans(self, since_s: float | None = None) -> Iterator[Scan]:
        """A scan for each moment from `since_s` on, ending at `end_s`.

        Each tag's last sample from before `since_s` comes first, at its own time, so that actuators keep
        their values and ages are right.
        """
        names, tracks = list(self.tracks), list(self.tracks.values())
        cut_s = self.start_s if since_s is None else since_s
        firsts = [max(0, int(np.searchsorted(track.at_s, cut_s, "right")) - 1) for track in tracks]
        last_s = None
        for last_s, samples in groupby(self._samples(names, tracks, firsts), key=lambda sample: sample.at_s):
            yield Scan(last_s, list(samples))
        if last_s != self.end_s:
            yield Scan(self.end_s)

    def _samples(self, names: list[str], tracks: list[Track], firsts: list[int]) -> Iterator[Sample]:
        if not tracks:
            return
        parts = [
            (
                np.full(len(track.at_s) - first, number),
                track.at_s[first:],
                track.values[first:],
                track.statuses[first:],
                track.is_new[first:],
                (np.full(len(track.at_s), np.nan) if track.sampled_s is None else track.sampled_s)[first:],
            )
            for number, (track, first) in enumerate(zip(tracks, firsts, strict=True))
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(columns[1], kind="stable")
        for start in range(0, len(order), SAMPLES_AT_ONCE):
            chunk = (column[order[start : start + SAMPLES_AT_ONCE]].tolist() for column in columns)
            for number, at_s, value, status, is_new, sampled_s in zip(*chunk, strict=True):
                quality, detail = self.statuses[status]
                yield Sample(names[number], _known(value), at_s, quality, is_new, _known(sampled_s), detail)


def _known(number: float) -> float | None:
    return number if number == number else None
