"""Checks that what is compared, or is the same quantity, has the same unit."""

import ast
from collections.abc import Iterator

from console.engineering.lint.flaws import Flaw, Lint
from profiles.documents import Key, Problem
from profiles.references import rules_of
from profiles.schema.profile import Profile
from profiles.units import needs_conversion, same_unit


def check_units(profile: Profile) -> Iterator[Flaw]:
    yield from _same_quantity(profile)
    tags = profile.tags
    pairs: list[tuple[Key, str, str]] = [
        (("instruments", name, "agrees_with"), name, instrument.agrees_with.instrument)
        for name, instrument in profile.instruments.items()
        if instrument.agrees_with
    ]
    for key, rule in rules_of(profile):
        for comparison in (node for node in ast.walk(rule.tree) if isinstance(node, ast.Compare)):
            names = [name for side in (comparison.left, *comparison.comparators) for name in _summed(side)]
            pairs += [(key, names[0], other) for other in names[1:]]
    for key, first, second in dict.fromkeys(pairs):
        yield from _compare(key, (first, tags[first].unit), (second, tags[second].unit))


def _same_quantity(profile: Profile) -> Iterator[Flaw]:
    stated: list[tuple[Key, str, str]] = [
        (("model", n), n, q.unit) for n, q in profile.model.quantities.items()
    ]
    stated += [
        (("instruments", n), str(i.measures), i.unit) for n, i in profile.instruments.items() if i.measures
    ]
    stated += [(("actuators", n), a.drives, a.unit) for n, a in profile.actuators.items() if a.drives]
    stated += [(("envelope", n), str(limit.of), limit.unit) for n, limit in profile.envelope.items()]
    stated += [(("targets", n), str(target.of), target.unit) for n, target in profile.targets.items()]
    first: dict[str, tuple[str, str]] = {}
    for key, term, unit in stated:
        if unit:
            own = (Problem(key, "").dotted, unit)
            yield from _compare((*key, "unit"), own, first.setdefault(term, own))


def _summed(node: ast.expr) -> Iterator[str]:
    """The tags that are added up with no factor, which could be a conversion."""
    match node:
        case ast.Name(id=name):
            yield name
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=left, right=right):
            yield from (*_summed(left), *_summed(right))
        case ast.Call(func=ast.Name(id="abs" | "min" | "max" | "clip"), args=arguments):
            yield from (name for argument in arguments for name in _summed(argument))


def _compare(key: Key, first: tuple[str, str], second: tuple[str, str]) -> Iterator[Flaw]:
    if first[1] and second[1] and not same_unit(first[1], second[1]):
        yield Flaw(
            Lint.UNITS_DISAGREE,
            key,
            f"{first[0]} is in {first[1]}, but {second[0]} is in {second[1]}, and nothing is converted.",
            "Use one unit for both, or write the conversion into the expression.",
            # A rule may hold its conversion as an offset, as from kelvin.
            is_error=key[-1] in ("unit", "agrees_with") and needs_conversion(first[1], second[1]),
        )
