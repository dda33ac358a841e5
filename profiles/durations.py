"""Durations as people write them ("90s", "1h 30min") and read them."""

import re

SECONDS_PER_UNIT = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
MAX_DURATION_S = 3660 * 86400.0
MAX_DURATION_CHARACTERS = 60

_PART = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?|\.[0-9]+)\s*([a-z]+)\s*")


def parse_duration(text: object) -> float:
    """Seconds. A bare number is refused: it could mean seconds or the model's time unit."""
    problem = ValueError(
        f'{text!r:.70} is not a duration. Give a number and a unit, such as "10s" or "5min".'
    )
    if not isinstance(text, str) or not 0 < len(text) <= MAX_DURATION_CHARACTERS:
        raise problem
    folded, position, seconds = text.casefold(), 0, 0.0
    while position < len(folded):
        part = _PART.match(folded, position)
        if part is None or part[2] not in SECONDS_PER_UNIT:
            raise problem
        seconds += float(part[1]) * SECONDS_PER_UNIT[part[2]]
        position = part.end()
    if seconds > MAX_DURATION_S:
        raise ValueError(f"{text!r} is longer than the limit of ten years.")
    return seconds


def time_unit_for(horizon_s: float) -> str:
    """The `time_unit` of a model that is written for people to review."""
    return "h" if horizon_s > 6 * 3600 else "min" if horizon_s > 600 else "s"


def spoken(seconds: float) -> str:
    """A duration for a message or a screen, in the unit that a person would choose."""
    if seconds < 120:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 2 if seconds < 1 else 1):g} s"
    for below, unit in ((7200, "min"), (172800, "h")):
        if seconds < below:
            return f"{round(seconds / SECONDS_PER_UNIT[unit], 1):g} {unit}"
    return f"{round(seconds / 86400, 1):g} d"
