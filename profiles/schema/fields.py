"""The base class and field types that every section shares."""

import keyword
import re
import unicodedata
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
)

from profiles.durations import parse_duration


class Section(BaseModel):
    """A table of a TOML file. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.\-]{0,63}", text):
        raise ValueError(f"{text!r:.70} cannot be a name. Use up to 64 letters, digits, '_', '.' and '-'.")
    return text


def _symbol(text: str) -> str:
    readable = text.isidentifier() and len(text) <= 64 and unicodedata.is_normalized("NFKC", text)
    if not readable or keyword.iskeyword(text) or text in ("true", "false"):
        raise ValueError(
            f"{text!r:.70} cannot be used in equations. Use letters, digits and '_', start with a letter, "
            "and avoid words such as 'in', 'if' and 'lambda'."
        )
    return text


def _text(text: str) -> str:
    if any(unicodedata.category(c) == "Cc" and c not in "\n\t" for c in text):
        raise ValueError("The text holds a control character. Remove it.")
    return text


def _setting(value: object) -> object:
    if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e300):
        return value
    raise ValueError(f"{value!r:.40} is not a finite number, true or false, or a label.")


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] < bounds[1]:
        raise ValueError("Write it as [low, high], with low below high.")
    return bounds


def _longer_than_zero(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("The duration must be longer than zero.")
    return seconds


Name = Annotated[str, AfterValidator(_name)]
Symbol = Annotated[str, AfterValidator(_symbol)]
Text = Annotated[str, Field(max_length=2000), AfterValidator(_text)]
Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(strict=True)]
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
NonNegative = Annotated[float, Field(strict=True, ge=0)]
Risk = Annotated[float, Field(strict=True, ge=1e-9, le=0.5)]
Span = Annotated[tuple[Number, Number], AfterValidator(_ascending)]
# A tag's value as people write it: a number, true or false, or an enumeration's label.
Setting = Annotated[bool | float | str, BeforeValidator(_setting)]

# Written as text with a unit, held as seconds.
Delay = Annotated[
    float,
    BeforeValidator(parse_duration),
    PlainSerializer(lambda seconds: f"{seconds!r}s", return_type=str),
    WithJsonSchema({"type": "string", "examples": ["10s", "5min"]}),
]
Duration = Annotated[Delay, AfterValidator(_longer_than_zero)]
