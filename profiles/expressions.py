"""The one parser for rules and equations: Python's grammar, cut down to an allow-list and never evaluated."""

import ast
import math
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic_core import core_schema

from profiles.errors import nearest

MAX_CHARACTERS = 4000
MAX_DEPTH = 120

# Name: fewest and most arguments.
FUNCTIONS = {
    **dict.fromkeys(("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh", "sign"), (1, 1)),
    "min": (2, 32),
    "max": (2, 32),
    "clip": (3, 3),
    "delay": (2, 2),
}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd),
    *(ast.And, ast.Or, ast.Not, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.Load),
)
_STRUCTURES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Name)
_HINTS: dict[type[ast.AST], str] = {
    ast.BitXor: "Write a power as **, not ^.",
    ast.BitAnd: "Write 'and', not &.",
    ast.BitOr: "Write 'or', not |.",
    ast.Tuple: "Write decimals with a point, not a comma.",
}
_TRUTHS = {"true": 1.0, "false": 0.0}
CONSTANTS = {"pi": math.pi}  # unless the profile gives the name another meaning


class Expression:
    """A parsed expression.

    In `tree`, every constant is a float (true is 1.0) except an enumeration's label, which `bind`
    replaces with its number. A profile that has loaded has bound all of its expressions.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"The expression is longer than {MAX_CHARACTERS} characters. Name its parts.")
        self.text = " ".join(text.split())
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else "it is too deeply nested"
            raise ValueError(f"Cannot read {self.text!r:.90}: {reason}.") from None
        _check(tree, depth=0)
        self.tree: ast.expr = _Literals(_TRUTHS, {}).visit(tree)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The variables that it reads, each once."""
        nodes = list(ast.walk(self.tree))
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        return tuple(dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name) and id(n) not in called))

    @cached_property
    def terms(self) -> tuple["Expression", ...]:
        """The parts that `and` joins."""
        if isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, ast.And):
            return tuple(term for part in self.tree.values for term in Expression(ast.unparse(part)).terms)
        return (self,)

    @property
    def is_condition(self) -> bool:
        """Whether its outermost operation gives true or false."""
        negation = isinstance(self.tree, ast.UnaryOp) and isinstance(self.tree.op, ast.Not)
        return negation or isinstance(self.tree, ast.Compare | ast.BoolOp)

    def calls(self, function: str) -> bool:
        return any(isinstance(n, ast.Call) and ast.unparse(n.func) == function for n in ast.walk(self.tree))

    def bind(self, known: Mapping[str, object], labels: Mapping[str, Mapping[str, int]]) -> None:
        """Turn constants and enumeration labels into numbers, and refuse any name that is not known."""
        constants = {name: value for name, value in CONSTANTS.items() if name not in known}
        self.tree = _Literals(constants, labels).visit(self.tree)
        self.__dict__.pop("names", None)
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                raise ValueError(f"The text {node.value!r:.40} can only be compared with an enumeration.")
        for name in self.names:
            if name not in known:
                raise ValueError(f"'{name}' is not known here.{nearest(name, known)}")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            _from_field,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "string", "maxLength": MAX_CHARACTERS}


def _from_field(value: object) -> Expression:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Expression):
        raise ValueError("Write the expression as text, in quotes.")
    return Expression(str(value))


def _check(node: ast.AST, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"The expression nests more than {MAX_DEPTH} deep. Name its parts.")
    if isinstance(node, ast.Constant):
        _check_constant(node.value)
    elif isinstance(node, ast.Call):
        _check_call(node)
    elif not isinstance(node, _STRUCTURES + _OPERATORS):
        general = "Use numbers, names, + - * / **, comparisons, and, or, not, if … else, and functions."
        raise ValueError(
            f"The expression holds something that is not allowed. {_HINTS.get(type(node), general)}"
        )
    for child in ast.iter_child_nodes(node):
        _check(child, depth + 1)


def _check_constant(value: object) -> None:
    if not isinstance(value, str) and not (isinstance(value, int | float) and abs(value) < 1e300):
        raise ValueError("The expression holds a constant that is not a finite number.")


def _check_call(node: ast.Call) -> None:
    name = node.func.id if isinstance(node.func, ast.Name) else ""
    if name not in FUNCTIONS:
        raise ValueError(f"'{name or 'That'}' is not a function.{nearest(name, FUNCTIONS)}")
    fewest, most = FUNCTIONS[name]
    if node.keywords or not fewest <= len(node.args) <= most:
        count = str(fewest) if fewest == most else f"{fewest} to {most}"
        raise ValueError(f"{name}() takes {count} plain argument{'s' if most > 1 else ''}.")


class _Literals(ast.NodeTransformer):
    """Replaces named constants, and labels compared with an enumeration, by floats."""

    def __init__(self, constants: Mapping[str, float], labels: Mapping[str, Mapping[str, int]]) -> None:
        self._constants = constants
        self._labels = labels

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(float(node.value)) if isinstance(node.value, int) else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._constants[node.id]) if node.id in self._constants else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = [node.left, *node.comparators]
        for tag in [o.id for o in operands if isinstance(o, ast.Name) and o.id in self._labels]:
            operands = [self._label(operand, tag) for operand in operands]
        node.left, *node.comparators = operands
        return self.generic_visit(node)

    def _label(self, operand: ast.expr, tag: str) -> ast.expr:
        if not (isinstance(operand, ast.Constant) and isinstance(operand.value, str)):
            return operand
        labels = self._labels[tag]
        if operand.value not in labels:
            raise ValueError(f"{tag} has no value {operand.value!r:.40}.{nearest(operand.value, labels)}")
        return ast.Constant(float(labels[operand.value]))
