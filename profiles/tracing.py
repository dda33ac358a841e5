"""Turns a Python function into ordinary states and equations, for a model too big to type."""

from collections.abc import Callable, Collection
from importlib.metadata import entry_points
from typing import Any

from profiles.errors import nearest

ENTRY_POINT_GROUP = "plantgate.models"


def _operator(symbol: str, *, reflected: bool = False) -> Callable[["Term", "Term | float"], "Term"]:
    def apply(this: "Term", other: "Term | float") -> "Term":
        left, right = (other, this) if reflected else (this, other)
        return Term(f"({_text(left)} {symbol} {_text(right)})")

    return apply


class Term:
    """A symbolic value: arithmetic on it builds an expression."""

    def __init__(self, text: str) -> None:
        self.text = text

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__ = _operator("**")

    def __neg__(self) -> "Term":
        return Term(f"(-{self.text})")

    def __bool__(self) -> bool:
        raise TypeError("A traced model cannot branch on a value. Use min, max or clip.")


def _text(value: Term | float) -> str:
    return value.text if isinstance(value, Term) else f"({float(value)!r})"


def call(function: str, *arguments: Term | float) -> Term:
    """One of the expression language's functions: `call("sqrt", level)`."""
    return Term(f"{function}({', '.join(map(_text, arguments))})")


class ModelBuilder:
    """What a model function receives. `model["alpha"]` reads any name in the model."""

    def __init__(self, parameters: Collection[str] = ()) -> None:
        self.parameters = parameters  # the names that the profile declares, for a model with optional parts
        self.equations: dict[str, str] = {}
        self.states: dict[str, dict[str, Any]] = {}

    def __getitem__(self, name: str) -> Term:
        return Term(name)

    def equation(self, name: str, term: Term | float) -> Term:
        self.equations[name] = _text(term)
        return Term(name)

    def state(self, name: str, rate: Term | float, **known: float) -> Term:
        """`known` takes a state's keys: value, sd, min, max and drift."""
        self.states[name] = {"rate": _text(rate), **known}
        return Term(name)


def expand(table: dict[str, Any]) -> dict[str, Any]:
    """The `[model]` table with its function's states and equations added. The file's own keys win."""
    found = entry_points(group=ENTRY_POINT_GROUP)
    name = table["function"]
    matches = {point.value: point for point in found.select(name=name)}
    if len(matches) != 1:
        count = "More than one" if matches else "No"
        raise ValueError(f"{count} installed model function is called '{name}'.{nearest(name, found.names)}")
    parameters = table.get("parameters")
    builder = ModelBuilder(parameters if isinstance(parameters, dict) else ())
    try:
        matches.popitem()[1].load()(builder)
    except Exception as error:
        raise ValueError(f"The model function '{name}' failed: {error}") from error
    states, equations = table.get("states", {}), table.get("equations", {})
    if not (isinstance(states, dict) and isinstance(equations, dict)):
        return table
    merged = {
        key: {**builder.states.get(key, {}), **given} if isinstance(given, dict) else given
        for key, given in states.items()
    }
    return {**table, "states": builder.states | merged, "equations": builder.equations | equations}
