"""Reads a table of step responses: a column of times, and one headed OUTPUT/INPUT for each pair."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import polars as pl

from console.engineering.identify.tag_list import TagList
from console.engineering.importing.linear import on_its_tags
from plant_adapters.files.numbers import numbers, tidy
from plant_adapters.files.options import FileError, FileOptions
from plant_adapters.files.tables import Listing
from plant_adapters.files.vocabulary import BRACKETS
from profiles.durations import SECONDS_PER_UNIT
from profiles.schema.profile import Profile
from simulators.linear.step_fit import fitted
from simulators.linear.systems import LinearModel, StateSpace
from simulators.twin.rollout import Floats

FEWEST_ROWS, MAX_PAIRS = 5, 1200
WORST_MISFIT = 0.15  # RMS, as a share of the peak
NOT_A_CHANGE = 20  # times an instrument's range, for an actuator's whole range
TIMES = ("time", "t", "seconds", "time_s")


def step_response_score(header: Sequence[str]) -> int:
    has_time = any(_bare(heading)[0].casefold() in TIMES for heading in header)
    return has_time * sum(_bare(heading)[0].count("/") == 1 for heading in header)


def read_step_responses(
    listing: Listing, tag_list: TagList, options: FileOptions, progress: Callable[[str], None]
) -> LinearModel:
    time, pairs = _columns(listing.header)
    outputs, inputs = (tuple(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
    table, lines = _table(listing, [time, *pairs.values()], options), np.array(list(listing.rows))
    unit = options.time_unit or _bare(listing.header[time])[1].casefold() or "s"
    if unit not in SECONDS_PER_UNIT:
        raise FileError(f"'{unit:.40}' is not a unit of time. Give the times in seconds.")
    times_s = table[:, 0] * SECONDS_PER_UNIT[unit]
    if (wrong := ~(np.diff(times_s, prepend=-np.inf) > 0)).any():
        raise FileError("Each row needs a time, later than that of the row before.", int(lines[wrong][0]))
    responses = {}
    for pair, column in zip(pairs, table.T[1:], strict=True):
        # One response may be shorter than another, but none may have a gap.
        length = len(column) - int(np.argmax(~np.isnan(column[::-1])))
        if (gaps := np.isnan(column[:length])).any():
            raise FileError(
                f"{'/'.join(pair)} has an empty cell. For no effect, write 0.", int(lines[:length][gaps][0])
            )
        if (rows := times_s[:length] >= 0).sum() < FEWEST_ROWS:
            raise FileError(
                f"{'/'.join(pair)} needs at least {FEWEST_ROWS} rows from time 0, when the step is made."
            )
        responses[pair] = times_s[:length][rows], column[:length][rows]
    model = LinearModel((), inputs, outputs, {})
    return model._replace(
        parts=_fitted_parts(tag_list.profile, responses, on_its_tags(tag_list, model), progress)
    )


def _fitted_parts(
    profile: Profile,
    responses: dict[tuple[str, str], tuple[Floats, Floats]],
    wanted: LinearModel,
    progress: Callable[[str], None],
) -> tuple[StateSpace, ...]:
    pairs = list(product(wanted.outputs, wanted.inputs))
    if missing := ["/".join(pair) for pair in pairs if pair not in responses]:
        raise FileError(
            f"It has no column for {', '.join(missing):.200}. An effect that is not given is not known. Where"
            " there is none, add a column of zeros."
        )
    parts = []
    for output, name in pairs:
        times_s, response = responses[output, name]
        if not (peak := np.abs(response).max()):
            continue
        is_huge = peak * profile.tags[name].span > NOT_A_CHANGE * profile.tags[output].span
        if is_huge and abs(response[0]) > peak / 2:
            raise FileError(
                f"{output}/{name} starts at {response[0]:g}, which looks like a reading. Give the change in"
                f" {output} for a step of +1 in {name}."
            )
        progress(f"Fitting {output}/{name}")
        parts.append(part := fitted(times_s, response, name, output))
        if part.misfit > WORST_MISFIT:
            raise FileError(
                f"No stable or integrating response fits {output}/{name}: the best is off by"
                f" {part.misfit:.0%} of its peak. Check the column, or smooth it."
            )
    return tuple(parts)


def _columns(header: Sequence[str]) -> tuple[int, dict[tuple[str, str], int]]:
    names = [_bare(heading)[0] for heading in header]
    time = next(place for place, name in enumerate(names) if name.casefold() in TIMES)
    pairs: dict[tuple[str, str], int] = {}
    for place, name in ((place, name) for place, name in enumerate(names) if name and place != time):
        output, _, moved = (part.strip() for part in name.partition("/"))
        if not (output and moved):
            raise FileError(f"The heading '{name:.60}' is not of the form OUTPUT/INPUT.")
        if pairs.setdefault((output, moved), place) != place:
            raise FileError(f"Two columns are headed {output}/{moved}. Remove one.")
    if len(pairs) > MAX_PAIRS:
        raise FileError(f"It has more than the limit of {MAX_PAIRS:,} pairs. Split it into units.")
    return time, pairs


def _table(listing: Listing, places: list[int], options: FileOptions) -> Floats:
    """[row, column], with NaN for an empty cell. All cells together show which decimal mark is in use."""
    cells = tidy(
        pl.Series([row[place] for row in listing.rows.values() for place in places], dtype=pl.String)
    )
    values = numbers(cells, options.decimal).to_numpy()
    if (wrong := ~(np.abs(values) < 1e30) & cells.is_not_null().to_numpy()).any():
        row, column = divmod(first := int(wrong.argmax()), len(places))
        message = f"'{cells[first]:.40}' under {listing.header[places[column]]:.60} is not a finite number."
        raise FileError(message, list(listing.rows)[row])
    if not len(values):
        raise FileError("It has no rows below its headings.")
    return values.reshape(-1, len(places))


def _bare(heading: str) -> tuple[str, str]:
    """Its name, and any unit in brackets after that."""
    found = BRACKETS.fullmatch(heading := heading.strip())
    return (found[1], found[2]) if found else (heading, "")
