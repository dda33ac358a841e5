"""Numbers and times as people type them into forms."""

import math
import re
from datetime import datetime, timedelta

from console.records.views import ActuatorBounds
from profiles.durations import parse_duration
from profiles.errors import InputError

STEPS_IN_RANGE = 40  # or more, since a step is rounded down to 1, 2 or 5 times a power of ten
_CLOCK = re.compile(r"(?:(?:at|until)\s+)?(\d{1,2}):(\d\d)(?::(\d\d))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)


def typed_number(text: str, bounds: ActuatorBounds) -> float:
    """A number with or without its unit, and with a decimal point or comma."""
    digits = text.strip().replace("−", "-")
    if bounds.unit and digits.casefold().endswith(bounds.unit.casefold()):
        digits = digits[: -len(bounds.unit)].strip()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", digits):
        raise InputError(f"{digits} could be thousands or decimals. Write {bounds.name} without a comma.")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"{bounds.name} takes a number{bounds.unit and ' in '}{bounds.unit}, not {text!r:.30}."
        )
    return value


def nudged(text: str, bounds: ActuatorBounds, steps: float) -> str:
    """The typed number, or else the present one, moved by round steps within what is allowed."""
    low, high = bounds.min or 0.0, bounds.max or 0.0
    try:
        value = typed_number(text, bounds)
    except InputError:
        value = bounds.now if isinstance(bounds.now, int | float) else low
    rough = (high - low) / STEPS_IN_RANGE or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = abs(steps) * max(size * power for size in (1, 2, 5) if size * power <= rough * (1 + 1e-9))
    place = round(value / step, 6)
    moved = step * (math.floor(place) + 1 if steps > 0 else math.ceil(place) - 1)
    return f"{min(max(moved, low), high) + 0.0:.10g}"


def seconds_to_clock_time(text: str, now: datetime | None = None) -> float | None:
    """Until the console's clock next shows a time such as "14:30". None if the text is not of that form."""
    if (found := _CLOCK.fullmatch(text.strip())) is None:
        return None
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if minute > 59 or second > 59 or hour not in (range(1, 13) if found[4] else range(24)):
        raise InputError(f"{text.strip()} is not a time of day. Give one from 00:00 to 23:59.")
    if found[4]:
        hour = hour % 12 + 12 * (found[4].lower() == "p")
    now = now or datetime.now().astimezone()
    # With no zone attached, the next day's time takes that day's offset, also when the clocks change.
    today = now.astimezone().replace(hour=hour, minute=minute, second=second, microsecond=0, tzinfo=None)
    waits_s = ((today + timedelta(days)).timestamp() - now.timestamp() for days in (0, 1))
    return next(wait_s for wait_s in waits_s if wait_s > 0)


def seconds_until(text: str, now: datetime | None = None) -> float:
    """A duration such as "2h", or the wait until a clock time such as "14:30"."""
    if (wait_s := seconds_to_clock_time(text, now)) is not None:
        return wait_s
    try:
        return parse_duration(text.strip())
    except ValueError:
        raise InputError(
            f"Give a duration such as 30min or 8h, or a clock time such as 14:30, not {text!r:.30}."
        ) from None
