"""Names and sums as equations write them."""

import keyword
import re
from collections.abc import Iterable

from profiles.expressions import CONSTANTS, FUNCTIONS
from simulators.identification.response import rounded


class SymbolTable:
    def __init__(self, tags: Iterable[str]) -> None:
        self._symbols: dict[tuple[str, str], str] = {}
        self._taken = {*tags, *FUNCTIONS, *CONSTANTS, "true", "false"}

    def symbol(self, tag: str, part: str = "", stem: str = "") -> str:
        """A tag's own name where equations can read that, and otherwise a name that nothing else has."""
        if (tag, part) not in self._symbols:
            name = re.sub(r"\W", "_", stem or tag, flags=re.ASCII)[:44] + f"_{part}" * bool(part)
            if (
                tag.isidentifier()
                and not part
                and not keyword.iskeyword(tag)
                and tag not in ("true", "false")
            ):
                name = tag
            else:
                name = first = name if name[0].isalpha() and not keyword.iskeyword(name) else f"tag_{name}"
                count = 1
                while name in self._taken:
                    name = f"{first}_{(count := count + 1)}"
            self._taken.add(name)
            self._symbols[tag, part] = name
        return self._symbols[tag, part]


def short(value: float) -> float:
    return rounded(float(value), 3)


def weighted_sum(parts: Iterable[tuple[float, str]], figures: int = 5) -> str:
    """Weights times names. A part with no name is a constant."""
    text = ""
    for weight, name in parts:
        size = rounded(abs(float(weight)), figures)
        if size:
            text += f" {'-' if weight < 0 else '+'} " + (
                name if size == 1 and name else f"{size!r}{f' * {name}' * bool(name)}"
            )
    return re.sub(r"^ - ", "-", text).removeprefix(" + ") or "0"
