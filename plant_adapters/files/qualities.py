"""Quality as files give it: words, OPC Classic (DA) numbers, or OPC UA status codes."""

import re
from collections.abc import Iterable

from plant_adapters.files.options import FileError
from plant_adapters.interface import Quality

_DA_STALE, _DA_OVERRIDDEN = 0x44, 0xD8
_UA_STALE, _UA_OVERRIDDEN = (0x408F, 0x4090), 0x0096
_NUMBER = re.compile(r"(0x[0-9a-f]{1,8})|(-?[0-9]{1,10})(?:[.,]0*)?")

# The first that matches counts. A word that none matches is bad.
_WORDS = (
    (r"bad|not(good|ok|valid)", Quality.BAD),
    (r"stale|last(usable|known)", Quality.STALE),
    (r"uncertain|suspect|questionable|doubtful|overrid|substitut|manual|forced|simulat", Quality.SUSPECT),
    (r"good|^(ok|valid|normal|g)$", Quality.GOOD),
)


def qualities(spellings: Iterable[str], codes: str | None) -> dict[str, Quality]:
    """What each of a file's quality cells means."""
    numbered = {text: _number(text) for text in spellings}
    found = {number for number in numbered.values() if number is not None}
    codes = codes or _family(found)
    return {
        text: _word(text) if number is None else _ua(number) if codes == "ua" else _da(number)
        for text, number in numbered.items()
    }


def _number(text: str) -> int | None:
    found = _NUMBER.fullmatch(text.casefold())
    return None if found is None else (int(found[1], 16) if found[1] else int(found[2])) & 0xFFFFFFFF


def _family(found: set[int]) -> str:
    # A historian's DA numbers may carry flags in their high bits, above a low byte that is not bad.
    ua = {number for number in found if number >= 1 << 30 or (number > 0xFFFF and number & 0xC0 == 0)}
    da = {number for number in found - ua if number & 0xFF >= 4}
    if bool(ua) == bool(da) and found:
        raise FileError(
            "Quality 0 is bad in OPC Classic and good in OPC UA, and the file does not show which it uses."
            " Give --quality-codes da or --quality-codes ua."
        )
    return "ua" if ua else "da"


def _da(number: int) -> Quality:
    status = number & 0xFC
    if status >= 0xC0:
        return Quality.SUSPECT if status == _DA_OVERRIDDEN else Quality.GOOD
    if status >> 6 == 1:
        return Quality.STALE if status == _DA_STALE else Quality.SUSPECT
    return Quality.BAD


def _ua(number: int) -> Quality:
    status = number >> 16
    if status >> 14 == 0:
        return Quality.SUSPECT if status == _UA_OVERRIDDEN else Quality.GOOD
    if status >> 14 == 1:
        return Quality.STALE if status in _UA_STALE else Quality.SUSPECT
    return Quality.BAD


def _word(text: str) -> Quality:
    letters = re.sub(r"[^a-z]", "", text.casefold())
    return next((quality for pattern, quality in _WORDS if re.search(pattern, letters)), Quality.BAD)
