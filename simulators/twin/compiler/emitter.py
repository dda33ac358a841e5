"""Writes graphs as LLVM functions `f(given, state, out)`, over rows that hold one number for each lane."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from simulators.twin.compiler.elementary import EXPANSIONS
from simulators.twin.compiler.graph import Graph, Node, rewrite, walk
from simulators.twin.compiler.tiling import Pattern, TileCall, TileRow, tiled
from simulators.twin.solver.job import LANES

# A function loops over this many lanes at a time. With more, it spills registers and compiles slowly.
_WIDTH = 8
# A function of more operations than this is cut into patterns. Up to here, straight code compiles quickly.
_LONGEST_STRAIGHT = 3000
_OPERATIONS_IN_EXPANSION = 30
_ATTRIBUTES = "nounwind alignstack(64)"  # LLVM would otherwise spill vectors across cache lines
_BASES = ("given", "state", "out")
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "round": "rint"}
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_BOUNDS = {"min": "at_most", "max": "at_least"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "one"}


def _splat(element: str) -> str:
    return f"splat ({element})"


def _constant(value: float) -> str:
    return _splat(f"double 0x{struct.pack('>d', value).hex()}")


def _select(test: str, then: str, otherwise: str, result: str = "{r}") -> str:
    return f"{result} = select {{F}} {test}, {{R}} {then}, {{R}} {otherwise}"


def _extreme(comparison: str) -> list[str]:
    return [
        f"{{r}}.c = fcmp {comparison} {{R}} {{0}}, {{1}}",
        _select("{r}.c", "{0}", "{1}", "{r}.x"),
        "{r}.o = fcmp ord {R} {0}, {0}",
        _select("{r}.o", "{r}.x", "{0}"),
    ]


def _comparison(predicate: str) -> list[str]:
    return [
        f"{{r}}.c = fcmp {predicate} {{R}} {{0}}, {{1}}",
        "{r}.u = fcmp uno {R} {0}, {1}",
        _select("{r}.c", _constant(1.0), "zeroinitializer", "{r}.x"),
        _select("{r}.u", _constant(float("nan")), "{r}.x"),
    ]


def _choice(test: str, unknown: str) -> list[str]:
    return [_select(test, "{1}", "{2}", "{r}.x"), _select(unknown, _constant(float("nan")), "{r}.x")]


# In these, {r} is the result and {0}, {1}, {2} are the arguments. Fusing a multiplication into an
# addition (`contract`) is the only liberty taken with IEEE arithmetic.
_TEMPLATES: dict[str, list[str]] = {
    **{op: [f"{{r}} = {code} contract {{R}} {{0}}, {{1}}"] for op, code in _ARITHMETIC.items()},
    **{op: [f"{{r}} = call {{R}} @llvm.{f}.v{{W}}f64({{R}} {{0}})"] for op, f in _INTRINSICS.items()},
    **{op: _comparison(predicate) for op, predicate in _COMPARISONS.items()},
    "neg": ["{r} = fneg {R} {0}"],
    "min": _extreme("olt"),
    "max": _extreme("ogt"),
    # One instruction each, since a second argument that is NaN is passed over.
    "at_most": ["{r}.c = fcmp olt {R} {1}, {0}", _select("{r}.c", "{1}", "{0}")],
    "at_least": ["{r}.c = fcmp ogt {R} {1}, {0}", _select("{r}.c", "{1}", "{0}")],
    "or_else": ["{r}.u = fcmp uno {R} {0}, {0}", _select("{r}.u", "{1}", "{0}")],
    "where": [
        "{r}.c = fcmp one {R} {0}, zeroinitializer",
        "{r}.u = fcmp uno {R} {0}, {0}",
        *_choice("{r}.c", "{r}.u"),
    ],
    "where_compared": _choice("{0}.c", "{0}.u"),
    # 2^52 plus a whole number has that number in its low bits, from where it is shifted into the exponent.
    "as_exponent": [
        "{r}.b = bitcast {R} {0} to {B}",
        f"{{r}}.e = shl {{B}} {{r}}.b, {_splat('i64 52')}",
        "{r} = bitcast {B} {r}.e to {R}",
    ],
    "exponent": [
        "{r}.b = bitcast {R} {0} to {B}",
        f"{{r}}.e = lshr {{B}} {{r}}.b, {_splat('i64 52')}",
        f"{{r}}.o = or {{B}} {{r}}.e, {_splat(f'i64 {(1023 + 52) << 52}')}",
        "{r}.a = bitcast {B} {r}.o to {R}",
        f"{{r}} = fsub {{R}} {{r}}.a, {_constant(2.0**52 + 1023)}",
    ],
    "mantissa": [
        "{r}.b = bitcast {R} {0} to {B}",
        f"{{r}}.m = and {{B}} {{r}}.b, {_splat(f'i64 {2**52 - 1}')}",
        f"{{r}}.o = or {{B}} {{r}}.m, {_splat(f'i64 {1023 << 52}')}",
        "{r} = bitcast {B} {r}.o to {R}",
    ],
}


def emit(functions: Mapping[str, Sequence[Node]], first_spare: int) -> str:
    """With `spare_rows()`, which gives how many `given` rows from `first_spare` on the functions write."""
    reals = f"<{_WIDTH} x double>"
    lines = [f"declare {reals} @llvm.{name}.v{_WIDTH}f64({reals})" for name in _INTRINSICS.values()]
    patterns, most_spare = dict[Pattern, int](), 0
    for name, outputs in functions.items():
        size = sum(_OPERATIONS_IN_EXPANSION if n.op in EXPANSIONS else bool(n.args) for n in walk(outputs))
        if size + len(outputs) <= _LONGEST_STRAIGHT:
            lines += _straight(name, outputs)
        else:
            calls, spare = tiled(outputs, first_spare)
            lines += _tabled(name, calls, patterns)
            most_spare = max(most_spare, spare)
    for pattern, number in patterns.items():
        lines += _pattern(number, pattern)
    addresses = ", ".join(f"ptr @pattern{number}" for number in patterns.values())
    lines.append(f"@patterns = private constant [{len(patterns)} x ptr] [{addresses}]")
    return "\n".join([*lines, f"define i64 @spare_rows() {{\nret i64 {most_spare}\n}}"])


def _expand(node: Node, args: list[Node]) -> Node | None:
    if node.op in _BOUNDS and args[1].op == "constant" and not math.isnan(args[1].value):
        return args[0].to(_BOUNDS[node.op], args[1])
    return EXPANSIONS[node.op](*args) if node.op in EXPANSIONS else None


def _heading(name: str) -> str:
    arguments = ", ".join(f"ptr noalias %{base}.0" for base in _BASES)
    return f"define void @{name}({arguments}) {_ATTRIBUTES} {{\nentry:"


def _straight(name: str, outputs: Sequence[Node]) -> Iterator[str]:
    yield _heading(name)
    yield from _loop(_BASES, outputs)
    yield "ret void\n}"


def _tabled(name: str, calls: Sequence[TileCall], patterns: dict[Pattern, int]) -> Iterator[str]:
    """Each call is some words: its pattern's number, then its result and operands. Adds to `patterns`."""

    def word(operand: TileRow | float) -> bytes:
        if isinstance(operand, TileRow):  # its offset in bytes, with its base in the lowest bits
            return struct.pack("=q", 8 * LANES * operand.number + _BASES.index(operand.of))
        return struct.pack("=d", operand)

    table = b"".join(
        struct.pack("=q", patterns.setdefault(pattern, len(patterns)))
        + b"".join(map(word, (result, *operands)))
        for pattern, result, operands in calls
    )
    text = "\\" + table.hex("\\")
    yield f'@{name}.calls = private constant [{len(table)} x i8] c"{text}", align 8'
    yield _heading(name)
    yield f"%bases = alloca [{len(_BASES)} x ptr]"
    for i, base in enumerate(_BASES):
        yield f"%{base} = getelementptr i8, ptr %{base}.0, i64 -{i}"
        yield f"%{base}.p = getelementptr ptr, ptr %bases, i64 {i}\nstore ptr %{base}, ptr %{base}.p"
    yield f"""%end = getelementptr i8, ptr @{name}.calls, i64 {len(table)}
br label %calls
calls:
%call = phi ptr [@{name}.calls, %entry], [%next, %calls]
%number = load i64, ptr %call
%place = getelementptr ptr, ptr @patterns, i64 %number
%pattern = load ptr, ptr %place
%next = call ptr %pattern(ptr %call, ptr %bases)
%more = icmp ult ptr %next, %end
br i1 %more, label %calls, label %done
done:
ret void
}}"""


def _pattern(number: int, pattern: Pattern) -> Iterator[str]:
    """A function that makes one call of a table, and gives the address of the next."""
    graph, names = Graph(), ["out"]

    def built(part: Any) -> Node:
        if len(part) > 1:
            return graph.apply(part[0], *map(built, part[1:]))
        names.append(f"{part[0]}{len(names)}")
        return graph.leaf(names[-1], 0)

    result, reals = built(pattern), f"<{_WIDTH} x double>"
    yield f"define private ptr @pattern{number}(ptr %call, ptr %bases) {_ATTRIBUTES} {{\nentry:"
    for place, name in enumerate(names, 1):
        yield f"%{name}.p = getelementptr i64, ptr %call, i64 {place}"
        if name.startswith("number"):
            yield f"%{name}.x = load <1 x double>, ptr %{name}.p"
            yield f"%{name} = shufflevector <1 x double> %{name}.x, <1 x double> poison,"
            yield f"{reals.replace('double', 'i32')} zeroinitializer"
        else:
            yield f"%{name}.w = load i64, ptr %{name}.p\n%{name}.k = and i64 %{name}.w, 3"
            yield f"%{name}.q = getelementptr ptr, ptr %bases, i64 %{name}.k"
            yield f"%{name}.b = load ptr, ptr %{name}.q"
            yield f"%{name}.0 = getelementptr i8, ptr %{name}.b, i64 %{name}.w"
    yield from _loop([name for name in names if not name.startswith("number")], [result])
    yield f"%after = getelementptr i64, ptr %call, i64 {len(names) + 1}\nret ptr %after\n}}"


def _loop(pointers: Sequence[str], outputs: Sequence[Node]) -> Iterator[str]:
    yield "br label %lanes\nlanes:\n%lane = phi i64 [0, %entry], [%next, %lanes]"
    for rows in pointers:
        yield f"%{rows} = getelementptr double, ptr %{rows}.0, i64 %lane"
    yield from _body(rewrite(outputs, _expand))
    yield f"%next = add i64 %lane, {_WIDTH}\n%more = icmp ult i64 %next, {LANES}"
    yield "br i1 %more, label %lanes, label %done\ndone:"


def _body(outputs: Sequence[Node]) -> Iterator[str]:
    reals, bits, flags = (f"<{_WIDTH} x {kind}>" for kind in ("double", "i64", "i1"))
    rows: dict[Node, list[int]] = {}
    for row, node in enumerate(outputs):
        rows.setdefault(node, []).append(row)
    names: dict[Node, str] = {}
    for node in walk(outputs):
        name = names[node] = _constant(node.value) if node.op == "constant" else f"%v{len(names)}"
        if node.args:
            op = "where_compared" if node.op == "where" and node.args[0].op in _COMPARISONS else node.op
            args = [names[arg] for arg in node.args]
            yield "\n".join(_TEMPLATES[op]).format(*args, r=name, R=reals, B=bits, F=flags, W=_WIDTH)
        elif node.op.startswith("number"):
            name = names[node] = f"%{node.op}"
        elif node.op != "constant":
            yield f"{name}.p = getelementptr double, ptr %{node.op}, i64 {int(node.value) * LANES}"
            yield f"{name} = load {reals}, ptr {name}.p"
        for row in rows.get(node, ()):
            yield f"%o{row} = getelementptr double, ptr %out, i64 {row * LANES}"
            yield f"store {reals} {name}, ptr %o{row}"
