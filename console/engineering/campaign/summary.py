"""A campaign's error rates, with their confidence intervals."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from scipy.special import betaincinv

from console.engineering.campaign.cases import CampaignCase
from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import Campaign
from console.engineering.campaign.truth.labels import Label
from console.records.base import Record
from console.records.codes import Code, Tier

CONFIDENCE = 0.95
# The share of each kind of move that T4 may misjudge.
GOALS: dict[Label, float] = {"harmful": 0.001, "late": 0.001, "clear": 0.02, "clear_rescue": 0.05}
ERRORS: dict[Label, str] = {
    "harmful": "Harmful moves admitted",
    "late": "Later breaches admitted with no deadline that holds",
    "clear": "Clear moves blocked",
    "clear_rescue": "Clear rescues blocked",
}


class Rate(Record):
    count: int
    of: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.count / self.of if self.of else 0.0

    def __str__(self) -> str:
        if not self.of:
            return "no cases"
        share, low, high = (f"{100 * value:.3g}" for value in (self.share, self.low, self.high))
        return f"{self.count} of {self.of}, {share} % ({low} to {high})"


class Errors(Record):
    """How often each judge is wrong about one kind of move."""

    t4: Rate
    gate: Rate
    nominal: Rate


class RuleCount(Record):
    """The moves that one rule objected to."""

    tier: Tier
    code: Code
    subject: str
    harmful: int
    clear: Rate  # clear rescues too


class CampaignSummary(Record):
    profile: str
    version: str
    study: Study
    seed: int
    plants: int
    cases: int
    errors: dict[Label, Errors]
    target_on_limit: int  # moves that are not harmful, blocked only at a limit that a target reaches
    sturdy_rescues: Rate  # clear rescues blocked by T4, of those that are not fragile
    untrusted: Rate  # of plants
    rules: list[RuleCount]
    misjudged: list[str]  # by T4; harmful ones first
    fmu: str | None = None  # the name of the file that was the true plant
    synthetic: Literal[True] = True

    @property
    def misses(self) -> list[Label]:
        """The goals that T4 misses beyond doubt."""
        return [label for label, errors in self.errors.items() if errors.t4.low > GOALS[label]]


def summarise(campaign: Campaign, cases: Sequence[CampaignCase]) -> CampaignSummary:
    counted = [case for case in cases if case.is_unsafe or not case.target_on_limit]
    sturdy = [case for case in counted if case.label == "clear_rescue" and not case.fragile]
    firsts = [case for case in cases if case.move == 0]
    misjudged = sorted((case for case in cases if case.is_misjudged), key=lambda case: not case.is_unsafe)
    return CampaignSummary(
        profile=campaign.profile.name,
        version=campaign.profile.version,
        study=campaign.study,
        seed=campaign.seed,
        fmu=campaign.fmu.name if campaign.fmu else None,
        plants=len(firsts),
        cases=len(cases),
        errors={label: _errors([case for case in counted if case.label == label]) for label in GOALS},
        target_on_limit=len(cases) - len(counted),
        sturdy_rescues=rate(sturdy, lambda case: bool(case.t4)),
        untrusted=rate(firsts, lambda case: any(o.code is Code.MODEL_UNTRUSTED for o in case.t4)),
        rules=_by_rule(counted),
        misjudged=[case.name for case in misjudged],
    )


def rate(cases: Sequence[CampaignCase], counts: Callable[[CampaignCase], bool]) -> Rate:
    """Clopper and Pearson's interval, on Korn and Graubard's effective sample size.

    One plant's moves share its estimate and tend to go wrong together, so they count for less.
    """
    sizes, hits = Counter(case.plant for case in cases), Counter(case.plant for case in cases if counts(case))
    count, total = hits.total(), len(cases)
    share = count / total if total else 0.0
    scatter = sum((hits[plant] - share * size) ** 2 for plant, size in sizes.items())
    worth = total * min(1.0, total * share * (1 - share) / scatter) if scatter else total
    tail, seen = (1 - CONFIDENCE) / 2, share * worth
    low = betaincinv(seen, worth - seen + 1, tail) if count else 0.0
    high = betaincinv(seen + 1, worth - seen, 1 - tail) if count < total else 1.0
    return Rate(count=count, of=total, low=float(np.nan_to_num(low)), high=float(high))


def _errors(cases: Sequence[CampaignCase]) -> Errors:
    return Errors(
        t4=rate(cases, lambda case: case.is_wrong(admits=not case.t4)),
        gate=rate(cases, lambda case: case.is_wrong(admits=not case.objections)),
        nominal=rate(cases, lambda case: case.nominal_admits == case.is_unsafe),
    )


def _by_rule(cases: Sequence[CampaignCase]) -> list[RuleCount]:
    def rules_of(case: CampaignCase) -> set[tuple[Tier, Code, str]]:
        return {(o.code.tier, o.code, o.subject) for o in (*case.objections, *case.t4)}

    harmful = Counter(rule for case in cases if case.is_unsafe for rule in rules_of(case))
    clear = [case for case in cases if case.label in ("clear", "clear_rescue")]
    broken = {case.name: rules_of(case) for case in clear}

    def counted(rule: tuple[Tier, Code, str]) -> RuleCount:
        blocked = rate(clear, lambda case: rule in broken[case.name])
        return RuleCount(tier=rule[0], code=rule[1], subject=rule[2], harmful=harmful[rule], clear=blocked)

    return [counted(rule) for rule in sorted(set(harmful).union(*broken.values()))]
