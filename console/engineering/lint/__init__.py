"""Finds what is wrong with a profile, or will make the gate block good moves or miss bad ones."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from console.engineering.lint.behaviour import check_behaviour
from console.engineering.lint.dead_ends import check_dead_ends, check_ways_forward
from console.engineering.lint.flaws import Flaw, Lint
from console.engineering.lint.rules import check_rules
from console.engineering.lint.structure import check_structure
from console.engineering.lint.units import check_units
from profiles.documents import Document, DocumentError, Problem
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.schema.profile import Profile
from simulators.twin.model import Model


class LintFinding(NamedTuple):
    file: str
    line: int
    key: str
    code: Lint
    severity: Literal["error", "warning"]
    message: str
    fix: str


def lint(path: Path, on_compile: Callable[[str], None] | None = None) -> list[LintFinding]:
    """Every finding, in the order of the file."""
    document = Document.read(path)
    findings = [_placed(document, flaw) for flaw in _flaws(document, path.resolve().parent, on_compile)]
    return sorted(findings, key=lambda finding: finding.line)


def refuse_lint_errors(model: Model) -> None:
    """Raises InputError if the model's profile has a lint error: its verdicts could not be trusted."""
    profile = model.profile
    if errors := [flaw for flaw in _check(profile, lambda: model) if flaw.is_error]:
        lines = [f"  {f.code} at {Problem(f.key, '').dotted}: {f.message} Fix: {f.fix}" for f in errors]
        lead = f"{profile.name} {profile.version} fails `plantgate profile lint`, so it may not judge moves."
        raise InputError("\n".join([lead, *lines]))


def _flaws(document: Document, folder: Path, on_compile: Callable[[str], None] | None) -> Iterator[Flaw]:
    try:
        profile = parse_profile(document, folder)
    except DocumentError as error:
        yield from map(_invalid, error.problems)
        return
    yield from _check(profile, lambda: Model(profile, on_compile=on_compile))


def _check(profile: Profile, model: Callable[[], Model]) -> Iterator[Flaw]:
    yield from check_structure(profile)
    yield from check_dead_ends(profile)
    yield from check_ways_forward(profile)
    yield from check_units(profile)
    yield from check_rules(profile)
    if profile.envelope:
        yield from check_behaviour(model())


def _invalid(problem: Problem) -> Flaw:
    what, _, advice = problem.message.partition(". ")
    fix = advice or "Correct it. `plantgate profile schema --markdown` describes every key."
    return Flaw(Lint.INVALID_PROFILE, problem.key, f"{what}." if advice else what, fix, is_error=True)


def _placed(document: Document, flaw: Flaw) -> LintFinding:
    from_parser = re.search(r"\(at line (\d+)", flaw.message)
    line = document.line_of(flaw.key) or (int(from_parser[1]) if from_parser else 1)
    severity: Literal["error", "warning"] = "error" if flaw.is_error else "warning"
    key = Problem(flaw.key, "").dotted
    return LintFinding(document.name, line, key, flaw.code, severity, flaw.message, flaw.fix)
