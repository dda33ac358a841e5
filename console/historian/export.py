"""The record as a table with one row a sample, which `check` and `profile fit` read as it is."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from console.historian.frames import QUALITIES, StoredFrame
from console.historian.segments import Segment, SegmentHeading
from plant_adapters.interface import Quality

FRAMES_A_TABLE = 200
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"


def tables(found: Sequence[Segment], tags: Collection[str], since_s: float) -> Iterator[pl.DataFrame]:
    """Oldest first. With no `tags`, all of them."""
    # Times of day are counted back from the latest file's, so that a clock that was set leaves them in order.
    latest = next((segment.heading for segment in reversed(found) if segment.heading), None)
    shift_s = latest.wall_less_plant_s if latest and not latest.synthetic else 0.0
    for segment in found:
        frames = (frame for frame in segment.frames() if frame.at_s >= since_s)
        while segment.heading and (some := list(islice(frames, FRAMES_A_TABLE))):
            table = _table(segment.heading, some, shift_s)
            yield table.filter(pl.col("tag").is_in(list(tags))) if tags else table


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
            shown = shown.scatter(np.flatnonzero((columns == column) & (values == number)), label)
    return pl.DataFrame(
        {
            "time": _times(times_s + shift_s),
            "tag": pl.Series(list(heading.tags)).gather(columns),
            "value": shown,
            "unit": pl.Series([tag.unit or None for tag in heading.tags.values()], dtype=pl.String).gather(columns),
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
