"""Searches the tags' ranges for readings that make rules true, and that tell causes apart."""

import ast
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from console.engineering.lint.flaws import Flaw, Lint
from profiles.documents import Key
from profiles.expressions import Expression
from profiles.references import rules_of
from profiles.rules import truths
from profiles.schema.goals import Cause, Condition
from profiles.schema.profile import Profile
from profiles.schema.tags import Tag
from simulators.twin.rollout import Floats

TRIALS = 512
ROUNDS = 60
MAX_RIVALS = 40  # causes of one hazard that are compared in pairs


def check_rules(profile: Profile) -> Iterator[Flaw]:
    impossible: set[Expression] = set()
    for key, rule in rules_of(profile):
        if rule.names and not _possible(profile, [rule]):
            impossible.add(rule)
            ranges = "; ".join(f"{name}: {profile.tags[name].allowed}" for name in rule.names)
            yield _never(key, f"No readings in range make {rule} true ({ranges}).")
    together: dict[Key, Sequence[Expression]] = {
        ("actions", name, "requires"): action.requires for name, action in profile.actions.items()
    }
    for name, hazard in profile.hazards.items():
        together["hazards", name, "applies_when"] = _raising(hazard)
        causes = {c: cause for c, cause in hazard.causes.items() if impossible.isdisjoint(_raising(cause))}
        if not _possible(profile, _raising(hazard)):
            continue
        for cause_name, cause in causes.items():
            together["hazards", name, "causes", cause_name, "when"] = [*_raising(hazard), *_raising(cause)]
        for first, second in combinations(list(causes)[:MAX_RIVALS], 2):
            yield from _rivals(profile, name, first, second)
    for key, rules in together.items():
        if len(rules) > 1 and impossible.isdisjoint(rules) and not _possible(profile, rules):
            yield _never(key, f"These are never true together: {'; '.join(map(str, rules))}.")


def _never(key: Key, message: str) -> Flaw:
    fix = "Correct the comparison or the figure, or the tag's `range`."
    return Flaw(Lint.RULE_NEVER_TRUE, key, message, fix, is_error=key[0] == "hazards" and len(key) == 3)


def _raising(condition: Condition) -> list[Expression]:
    return [rule for rule in (condition.when, condition.applies_when) if rule]


def _rivals(profile: Profile, name: str, first: str, second: str) -> Iterator[Flaw]:
    hazard = profile.hazards[name]

    def always_with(cause: Cause, rival: Cause) -> bool:
        given = [*_raising(hazard), *_raising(cause)]
        alone = cause.on_delay < rival.on_delay or any(_possible(profile, given, r) for r in _raising(rival))
        return not alone and _possible(profile, given)

    pairs = ((second, first), (first, second))
    implied = [(own, other) for own, other in pairs if always_with(hazard.causes[own], hazard.causes[other])]
    for own, other in implied:
        unsuited = [a for a in hazard.causes[own].responses if a not in hazard.causes[other].responses]
        if unsuited or (len(implied) == 2 and own == first):
            so = f", so T2 always blocks {', '.join(unsuited)}" if unsuited else ""
            yield Flaw(
                Lint.CAUSES_ALIKE,
                ("hazards", name, "causes", own, "when"),
                f"Whenever the readings support {own}, they support {other} too{so}.",
                "Add to one `when` a reading that separates them, or merge the causes.",
            )
            return


def _possible(profile: Profile, rules: Sequence[Expression], but_not: Expression | None = None) -> bool:
    """A seeded search, which changes one tag at a time and keeps what satisfies no fewer clauses."""
    clauses = [(term, 1) for rule in rules for term in rule.terms] + ([(but_not, 0)] if but_not else [])
    tags = {name: profile.tags[name] for rule in (*rules, but_not) if rule for name in rule.names}
    nodes = (node for clause, _ in clauses for node in ast.walk(clause.tree))
    figures = np.array([0.0, *(node.value for node in nodes if isinstance(node, ast.Constant))])
    random = np.random.default_rng(0)

    def met(columns: dict[str, Floats]) -> Floats:
        return sum((truths(clause, columns) == wanted for clause, wanted in clauses), np.zeros(TRIALS))

    best = {name: _guesses(tag, figures, [np.zeros(TRIALS)], random) for name, tag in tags.items()}
    score = met(best)
    for name in list(tags) * ROUNDS:
        if score.max() == len(clauses):
            break
        guesses = _guesses(tags[name], figures, [np.zeros(TRIALS), *best.values()], random)
        trial = met(best | {name: guesses})
        best[name], score = np.where(trial >= score, guesses, best[name]), np.maximum(score, trial)
    return bool(score.max() == len(clauses))


def _guesses(tag: Tag, figures: Floats, anchors: Sequence[Floats], random: np.random.Generator) -> Floats:
    """Anywhere in range, or near where a comparison turns: at a figure, alone or added to another tag."""
    if tag.choices:
        return random.choice(tag.choices, TRIALS)
    anchor = np.array(anchors)[random.integers(len(anchors), size=TRIALS), np.arange(TRIALS)]
    nudge = random.integers(-1, 2, TRIALS) * tag.span * 10 ** random.uniform(-9, 0, TRIALS)
    near = anchor + random.choice([*figures, *-figures], TRIALS) + nudge
    return np.where(
        random.random(TRIALS) < 0.5, random.uniform(*tag.bounds, TRIALS), np.clip(near, *tag.bounds)
    )
