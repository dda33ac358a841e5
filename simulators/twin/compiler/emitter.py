"""Writes graphs as LLVM functions `f(given, state, out)`, over rows that hold one number for each lane."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence

from simulators.twin.compiler.elementary import EXPANSIONS
from simulators.twin.compiler.graph import Node, rewrite, walk
from simulators.twin.solver.job import LANES

# A function loops over this many lanes at a time. With more, it spills registers and compiles slowly.
_WIDTH = 8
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


def emit(functions: Mapping[str, Sequence[Node]]) -> str:
    reals = f"<{_WIDTH} x double>"
    lines = [f"declare {reals} @llvm.{name}.v{_WIDTH}f64({reals})" for name in _INTRINSICS.values()]
    for name, outputs in functions.items():
        lines += _function(name, rewrite(outputs, _expand))
    return "\n".join(lines)


def _expand(node: Node, args: list[Node]) -> Node | None:
    if node.op in _BOUNDS and args[1].op == "constant" and not math.isnan(args[1].value):
        return args[0].to(_BOUNDS[node.op], args[1])
    return EXPANSIONS[node.op](*args) if node.op in EXPANSIONS else None


def _function(name: str, outputs: Sequence[Node]) -> Iterator[str]:
    yield f"define void @{name}(ptr noalias %given.0, ptr noalias %state.0, ptr noalias %out.0)"
    yield "nounwind alignstack(64) {"  # LLVM would otherwise spill vectors across cache lines
    yield "entry:\nbr label %lanes\nlanes:\n%lane = phi i64 [0, %entry], [%next, %lanes]"
    for rows in ("given", "state", "out"):
        yield f"%{rows} = getelementptr double, ptr %{rows}.0, i64 %lane"
    yield from _body(outputs)
    yield f"%next = add i64 %lane, {_WIDTH}\n%more = icmp ult i64 %next, {LANES}"
    yield "br i1 %more, label %lanes, label %done\ndone:\nret void\n}"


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
        elif node.op != "constant":
            yield f"{name}.p = getelementptr double, ptr %{node.op}, i64 {int(node.value) * LANES}"
            yield f"{name} = load {reals}, ptr {name}.p"
        for row in rows.get(node, ()):
            yield f"%o{row} = getelementptr double, ptr %out, i64 {row * LANES}"
            yield f"store {reals} {name}, ptr %o{row}"
