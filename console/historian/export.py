"""The record as a table with one row a sample, which `check` and `profile fit` read as it is."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from console.historian.frames import QUALITIES, StoredFrame
from console.historian.segments import SegmentHeading, segments
from console.records.base import spreadsheet_text
from plant_adapters.interface import Quality
from profiles.errors import InputError, nearest

CELLS_A_TABLE = 200_000
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"


class Export:
    def __init__(self, data: Path, tags: Collection[str] = (), last_s: float | None = None) -> None:
        """With no `tags`, all of them. Raises InputError if there is nothing to export."""
        latest = next((segment for segment in reversed(segments(data)) if segment.heading), None)
        if latest is None or latest.heading is None:
            raise InputError(
                f"There are no recorded readings in {data}. Give the folder that `plantgate serve` uses."
            )
        end_s = max((frame.at_s for frame in latest.frames()), default=latest.start_s) if last_s else 0.0
        self._tags, self._since_s = list(tags), end_s - (last_s or math.inf)
        self._segments = segments(data, self._since_s)
        self.synthetic = latest.heading.synthetic
        # Times of day are counted back from the latest, so that a clock that was set leaves them in order.
        self._shift_s = 0.0 if self.synthetic else latest.heading.wall_less_plant_s
        known = {name for each in self._segments if tags and each.heading for name in each.heading.tags}
        if unknown := [name for name in tags if name not in known]:
            raise InputError(f"{unknown[0]!r:.80} is not in the record.{nearest(unknown[0], known)}")

    @property
    def damaged(self) -> list[Path]:
        return [segment.path for segment in self._segments if segment.is_damaged]

    def write(self, file: TextIO) -> int:
        """Oldest first. Gives the number of samples."""
        samples = 0
        for number, table in enumerate(self._tables()):
            file.write(table.write_csv(include_header=not number, datetime_format=TIME_FORMAT))
            samples += len(table)
        return samples

    def _tables(self) -> Iterator[pl.DataFrame]:
        for segment in self._segments:
            frames = (frame for frame in segment.frames() if frame.at_s >= self._since_s)
            while (heading := segment.heading) and (
                some := list(islice(frames, 1 + CELLS_A_TABLE // len(heading.tags)))
            ):
                table = _table(heading, some, self._shift_s)
                yield table.filter(pl.col("tag").is_in(self._tags)) if self._tags else table


def _table(heading: SegmentHeading, frames: Sequence[StoredFrame], shift_s: float) -> pl.DataFrame:
    numbers = {name: column for column, name in enumerate(heading.tags)}
    columns, values, times_s, sampled_s = (
        np.concatenate([getattr(frame, part) for frame in frames])
        for part in ("columns", "values", "times_s", "sampled_s")
    )
    qualities = np.concatenate([_qualities(frame, numbers) for frame in frames])
    shown = pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True).cast(pl.String)
    for column, tag in enumerate(heading.tags.values()):
        for label, number in ({"false": 0, "true": 1} if tag.type == "boolean" else tag.values).items():
            shown = shown.scatter(
                np.flatnonzero((columns == column) & (values == number)), spreadsheet_text(label)
            )
    return pl.DataFrame(
        {
            "time": _times(times_s + shift_s),
            "tag": pl.Series(list(heading.tags)).gather(columns),
            "value": shown,
            "unit": pl.Series(
                [spreadsheet_text(tag.unit) or None for tag in heading.tags.values()], dtype=pl.String
            ).gather(columns),
            "quality": pl.Series([quality.value for quality in QUALITIES]).gather(qualities),
            "sampled_at": _times(sampled_s + shift_s),
        }
    )


def _qualities(frame: StoredFrame, numbers: dict[str, int]) -> np.typing.NDArray[np.uint64]:
    """A file cannot show a person's flag or a stopped controller, so they go into its samples' quality."""
    qualities = frame.qualities
    if flagged := [numbers[tag] for tag in frame.heading.get("flags", ()) if tag in numbers]:
        qualities = np.maximum(qualities, np.isin(frame.columns, flagged) * _code(Quality.SUSPECT))
    return np.maximum(qualities, _code(Quality.STALE)) if frame.distrusted is None else qualities


def _code(quality: Quality) -> np.uint64:
    return np.uint64(QUALITIES.index(quality))


def _times(epoch_s: np.typing.NDArray[np.float64]) -> pl.Series:
    return pl.Series(np.round(epoch_s * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
