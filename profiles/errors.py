"""The error that any part raises for input that a person can put right."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic_core import ErrorDetails


class InputError(Exception):
    """Unusable input. The message says what is wrong and what to do; commands exit 2 with it."""


class TemporaryError(InputError):
    """A fault that may pass by itself, such as a busy port or a full disk. Trying again later may work."""


def complaint(detail: ErrorDetails) -> str:
    """What pydantic found wrong with one value, as a sentence. It does not repeat the value."""
    words = detail["msg"].removeprefix("Value error, ").replace("tuple", "list").rstrip(".")
    return words if words.endswith("?") else f"{words}."


def first_complaint(details: Sequence[ErrorDetails]) -> str:
    """For a request, with the name of the field at fault."""
    first = details[0]
    name = ".".join(str(part) for part in first["loc"] if part != "query")
    if first["type"] in ("missing", "string_pattern_mismatch"):
        return f"`{name}` is missing or empty."
    return f"`{name}` cannot be used: {complaint(first)}"


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str:
    """A sentence, with a leading space, that offers the closest valid spelling or lists the choices."""
    by_folded = {choice.casefold(): choice for choice in valid}
    close = get_close_matches(name[:80].casefold(), by_folded, n=1, cutoff=cutoff)
    if close:
        return f" Did you mean '{by_folded[close[0]]}'?"
    choices = list(by_folded.values())
    if not choices:
        return " None is declared."
    return f" Choose from: {', '.join(choices[:15])}{', …' if len(choices) > 15 else ''}."
