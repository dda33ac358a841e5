"""Quality as files give it: words, true or false, OPC Classic (DA) numbers, or OPC UA status codes."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from plant_adapters.files.options import FileError
from plant_adapters.files.vocabulary import ColumnKind, fold
from plant_adapters.interface import Quality, quality_of_status

DA_GOOD = 0xC0
_DA_STALE, _DA_OVERRIDDEN = 0x44, 0xD8
_UA_INFO_TYPE = 0x400  # without it, none of the lower bits is set
_WONDERWARE = {0: Quality.GOOD, 133: Quality.GOOD, 16: Quality.SUSPECT}
_NUMBER = re.compile(r"(0x[0-9a-f]{1,8})|([-+]?[0-9]{1,10}(?:[.,][0-9]*)?(?:e[-+]?[0-9]{1,2})?)")

# The first that is found counts. A word that none matches is bad.
_WORDS = (
    (r"bad|invalid|(no|not|non|un)(good|ok|valid)", Quality.BAD),
    (r"stale|last(usable|known)", Quality.STALE),
    (r"uncertain|suspect|questionable|doubtful|overrid|substitut|manual|forced|simulat", Quality.SUSPECT),
    (
        r"^(opc|ua|quality|status|code|data|value|is)*(good|ok|valid|normal|g|gut)"
        r"(non?specific|unspecified|notlimited|(non)?cascade|clamped|raw|quality|data|value|x[a-f]*)*$",
        Quality.GOOD,
    ),
    (r"^good", Quality.SUSPECT),
)
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "ja", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "none", "null", "{}", "[]"), False),
}
_WHEN_TRUE = {
    ColumnKind.IS_BAD: Quality.BAD,
    ColumnKind.IS_SUSPECT: Quality.SUSPECT,
    ColumnKind.IS_STALE: Quality.STALE,
}


class Column(NamedTuple):
    heading: str
    word: str  # columns with one word, such as each tag's quality, use one family of codes
    kind: ColumnKind


def not_understood(heading: str, example: str) -> FileError:
    return FileError(
        f"The column '{heading:.60}' may mark samples as bad, and its '{example:.40}' is not understood."
        " Export it as `quality`, with the words good, suspect and bad, or leave it out if it is no quality."
    )


def is_quality_word(text: str) -> bool:
    """Whether a cell shows by itself that its column holds qualities."""
    return bool(
        re.match(r"(?i)(good|bad|uncertain|questionable|suspect|(in)?valid|ok|stale)(?-i:(?![a-z]))", text)
    )


def code(text: str) -> int | None:
    if not (found := _NUMBER.fullmatch(fold(text))):
        return None
    number = float(int(found[1], 16) if found[1] else found[2].replace(",", "."))
    return int(number) & 0xFFFFFFFF if number.is_integer() else None


def is_code(text: str) -> bool:
    return code(text) is not None or len(text) == 1 or fold(text) in _TRUTHS


def qualities(column: Column, spellings: Collection[str], codes: str | None) -> dict[str, Quality]:
    """What each of a column's cells means. `codes` is the family of numbers, where they do not show it."""
    numbers = {text: code(text) for text in spellings}
    meanings = {text: flag for text in spellings if (flag := _flag(column.kind, text, numbers[text]))}
    rest = [text for text in spellings if text not in meanings]
    words = [text for text in rest if numbers[text] is None]
    for text in words:
        if _NUMBER.fullmatch(text):
            raise not_understood(column.heading, text)
    if column.kind is ColumnKind.STATUS and words == rest and all(_word(text) is None for text in words):
        for text in words:
            raise not_understood(column.heading, text)
    meanings |= {text: _word(text) or Quality.BAD for text in words}
    if coded := {text: number for text in rest if (number := numbers[text]) is not None}:
        family = _family(column, set(coded.values()), codes)
        meanings |= {text: family(number) for text, number in coded.items()}
    return meanings


def _flag(kind: ColumnKind, text: str, number: int | None) -> Quality | None:
    truth = _TRUTHS.get(fold(text)) if number is None else number != 0
    if kind in _WHEN_TRUE and truth is not None:
        return _WHEN_TRUE[kind] if truth else Quality.GOOD
    if kind is ColumnKind.IS_GOOD and truth is not None and number in (None, 0, 1, 0xFFFFFFFF):
        return Quality.GOOD if truth else Quality.BAD
    return None


def _family(column: Column, found: set[int], codes: str | None) -> Callable[[int], Quality]:
    if column.kind is ColumnKind.INTEGRITY or column.kind is ColumnKind.IS_GOOD:
        return lambda number: Quality.GOOD if number == DA_GOOD else Quality.BAD
    if column.kind is ColumnKind.PERCENT_GOOD:
        if found <= {0, 1} and 1 in found:  # it may be a share of one
            raise not_understood(column.heading, "1")
        return _percent_good
    if DA_GOOD in found:
        return _da
    if codes == "wonderware":
        return lambda number: _WONDERWARE.get(number, Quality.BAD)
    if codes:
        return _ua if codes == "ua" else _da
    # A historian's DA numbers may carry flags in their high bits, above a low byte that is not bad.
    ua = {number for number in found if number >= 1 << 30 or (number > 0xFFFF and number & 0xC0 == 0)}
    da = {number for number in found - ua if number & 0xFF >= 8}
    if bool(ua) != bool(da):
        return _ua if ua else _da
    if found != {0}:
        raise not_understood(column.heading, str(max(found)))
    raise FileError(
        f"The column '{column.heading:.60}' holds only 0, which is bad in OPC Classic and good in OPC UA and"
        " IP.21. Give --quality-codes da or --quality-codes ua."
    )


def _percent_good(number: int) -> Quality:
    return Quality.GOOD if number == 100 else Quality.SUSPECT if 0 < number < 100 else Quality.BAD


def _da(number: int) -> Quality:
    status = number & 0xFC
    if status in (DA_GOOD, _DA_OVERRIDDEN):
        return Quality.GOOD if status == DA_GOOD else Quality.SUSPECT
    if status >> 6 == 1:
        return Quality.STALE if status == _DA_STALE else Quality.SUSPECT
    return Quality.BAD


def _ua(number: int) -> Quality:
    is_no_status = number >> 30 == 0 and not number & _UA_INFO_TYPE and number % _UA_INFO_TYPE
    return Quality.BAD if is_no_status else quality_of_status(number)


def _word(text: str) -> Quality | None:
    letters = re.sub(r"[\W\d_]", "", fold(text[:200]))
    return next((quality for pattern, quality in _WORDS if re.search(pattern, letters)), None)
