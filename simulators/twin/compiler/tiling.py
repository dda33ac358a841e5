"""Cuts a long function into small expression trees, so that each distinct tree is compiled only once.

LLVM's time grows faster than the length of a function, and a large plant repeats a few equations many times.
So a long function becomes a table of calls. Each call names a pattern, and the rows and numbers to put in it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from simulators.twin.compiler.graph import Node, walk

# A leaf is ("row",) or ("number",). Anything else is an operation, followed by its arguments' patterns.
Pattern: TypeAlias = tuple["str | Pattern", ...]

_MOST_OPERATIONS = 12  # in one pattern
# Any other tree is taken one operation at a time, which bounds what must be compiled.
_LEAST_USES, _MOST_PATTERNS = 4, 100


class TileRow(NamedTuple):
    of: str  # "given", "state" or "out"
    number: int


class TileCall(NamedTuple):
    pattern: Pattern
    result: TileRow
    operands: list[TileRow | float]  # for the pattern's leaves, from left to right


def tiled(outputs: Sequence[Node], first_spare: int) -> tuple[list[TileCall], int]:
    """The calls in order, and how many `given` rows from `first_spare` on they keep results in."""
    nodes = [node for node in walk(outputs) if node.args]
    trees = _trees(nodes, _inlined(nodes, outputs))
    last_use = {leaf: root for root, (_, leaves) in trees.items() for leaf in leaves}
    places = {node: TileRow("out", row) for row, node in enumerate(outputs) if node.args}

    def operand(node: Node) -> TileRow | float:
        return node.value if node.op == "constant" else places.get(node) or TileRow(node.op, int(node.value))

    calls, free, spare = list[TileCall](), list[TileRow](), 0
    for root, (pattern, leaves) in trees.items():
        operands = list(map(operand, leaves))
        ended = (leaf for leaf in dict.fromkeys(leaves) if leaf.args and last_use[leaf] is root)
        free += [places[leaf] for leaf in ended if places[leaf].of == "given"]
        if root not in places:
            if not free:
                free, spare = [TileRow("given", first_spare + spare)], spare + 1
            places[root] = free.pop()
        calls.append(TileCall(pattern, places[root], operands))
    copied = ((TileRow("out", row), node) for row, node in enumerate(outputs))
    calls += [TileCall(_leaf(node), row, [operand(node)]) for row, node in copied if places.get(node) != row]
    return calls, spare


def _inlined(nodes: list[Node], outputs: Sequence[Node]) -> set[Node]:
    """The operations that lie inside a common pattern, so that their results are never stored."""
    uses = Counter(arg for node in nodes for arg in node.args)
    uses.update(outputs)
    sizes, inlined = dict.fromkeys(nodes, 1), set[Node]()
    for node in nodes:
        for arg in node.args:
            if arg.args and uses[arg] == 1 and sizes[node] + sizes[arg] <= _MOST_OPERATIONS:
                sizes[node] += sizes[arg]
                inlined.add(arg)
    trees = _trees(nodes, inlined)
    counts = Counter(pattern for pattern, _ in trees.values())
    common = {pattern for pattern, count in counts.most_common(_MOST_PATTERNS) if count >= _LEAST_USES}

    def inside(node: Node) -> Iterator[Node]:
        for arg in inlined.intersection(node.args):
            yield from (arg, *inside(arg))

    return {node for root, (pattern, _) in trees.items() if pattern in common for node in inside(root)}


def _trees(nodes: list[Node], inlined: set[Node]) -> dict[Node, tuple[Pattern, list[Node]]]:
    """For each result that is stored, its pattern and that pattern's leaves."""
    trees: dict[Node, tuple[Pattern, list[Node]]] = {}
    for node in nodes:
        parts = [trees.pop(arg) if arg in inlined else (_leaf(arg), [arg]) for arg in node.args]
        trees[node] = (node.op, *(part[0] for part in parts)), [leaf for part in parts for leaf in part[1]]
    return trees


def _leaf(node: Node) -> Pattern:
    return ("number",) if node.op == "constant" else ("row",)
