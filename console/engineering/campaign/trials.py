"""Crowds moves round the limits of one drawn plant, and has the gate judge each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from console.engineering.campaign.cases import Case, Objection
from console.engineering.campaign.instruments import Readout
from console.engineering.campaign.labels import Fate, Future
from console.engineering.campaign.scenarios import Scenarios
from console.engineering.campaign.studies import Study
from console.engineering.lint.behaviour import limits_reached_by_targets
from console.gate.authority import reach
from console.gate.ladder import check_move
from console.judging.judge import Judge
from console.judging.watch import Watch
from console.records.snapshot import Move, Standing
from profiles.errors import InputError
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LINES = 3  # for each plant
BISECTIONS = 4
UNSUITED, FORBIDDEN = 0.15, 1e-3  # the odds of trying such an action, against one that suits


class Campaign:
    """The same profile, study, seed and plant number always give the same cases."""

    def __init__(
        self,
        profile: Profile,
        study: Study = Study.DECLARED,
        seed: int = 0,
        on_compile: Callable[[str], None] | None = None,
    ) -> None:
        if not (profile.envelope and profile.actions):
            raise InputError("A campaign needs a profile with at least one action and one limit.")
        self.profile, self.study, self.seed = profile, study, seed
        self.model = Model(profile, on_compile)

    @cached_property
    def scenarios(self) -> Scenarios:
        return Scenarios(self.profile, self.study)

    @cached_property
    def on_target(self) -> frozenset[str]:
        return limits_reached_by_targets(self.model)


@dataclass(frozen=True)
class Tried:
    move: Move
    fate: Fate
    reached: frozenset[str]


class Trial:
    def __init__(self, campaign: Campaign, plant: int) -> None:
        self._campaign, self._profile, self._number = campaign, campaign.profile, plant
        scenarios, truth = campaign.scenarios, campaign.scenarios.truth
        drawing, reading, self._random = np.random.default_rng([campaign.seed, plant]).spawn(3)
        self.scenario = scenario = scenarios.draw(drawing)
        readout = Readout(scenarios, scenario, campaign.study, reading)
        self._story = "; ".join(filter(None, [scenario.story, readout.story]))
        watch = Watch(self._profile, campaign.model, live=False)
        for scan in readout.scans():
            watch.feed(scan)
        self._judge = Judge(self._profile, campaign.model)
        self.hearing = self._judge.hear(watch.snapshot(scan.at_s, synthetic=True))

        wander = scenarios.errors * truth.wander(drawing, truth.horizon_s)
        self.future = Future(scenarios.envelope, scenario.plant, wander)
        declared, disturbances = truth.values.copy(), len(self._profile.model.disturbances)
        declared[:disturbances] = scenario.plant.constants[:disturbances]
        nominal = replace(scenario.plant, constants=declared, speeds=np.ones(len(scenario.plant.speeds)))
        self._nominal = Future(scenarios.envelope, nominal, None)

    @cached_property
    def tried(self) -> list[Tried]:
        odds = np.array([self._appeal(name) for name in self._profile.actions])
        actions = self._random.choice(list(self._profile.actions), LINES, p=odds / odds.sum())
        tried = [one for action in actions for one in self._along_a_line(str(action))]
        if self._campaign.study is Study.RESCUE:
            tried = [one for one in tried if (one.fate.peak > 0).any()] or tried[:1]
        return list({(one.move.action, *one.move.values.values()): one for one in tried}.values())

    def cases(self) -> list[Case]:
        return [self.case(index) for index in range(len(self.tried))]

    def case(self, index: int) -> Case:
        move, fate, reached = self.tried[index].move, self.tried[index].fate, self.tried[index].reached
        submission = self._judge.read(self.proposal(move), "case")
        verdict = self.hearing.verdict(submission, self._standing(move.action))
        objections = tuple(Objection(code=f.code, subject=f.subject) for f in verdict.failed)
        t4 = self._t4_alone(move) if "T4" in verdict.not_evaluated else objections
        label = self.future.label(move.values, fate, reached)
        closeness = float((fate.peak / self._campaign.scenarios.envelope.room).max())
        return Case(
            plant=self._number,
            move=index,
            story=self._story,
            action=move.action,
            values=move.values,
            label=label,
            fragile=label == "clear_rescue" and self.future.is_fragile(move.values, reached),
            closeness=closeness if (self.future.unmoved.peak <= 0).all() and np.isfinite(closeness) else None,
            objections=objections,
            t4=t4,
            nominal_admits=not self._nominal.harmed(self._nominal.fate(move.values), reached).any(),
            target_on_limit=bool(t4) and all(o.subject in self._campaign.on_target for o in t4),
        )

    def proposal(self, move: Move) -> dict[str, object]:
        """As a careful proposer would put it, on the best grounds that the readings give."""
        profile, hazards = self._profile, self.hearing.snapshot.hazards
        responses = [
            (hazards[name].active is True and hazards[name].causes[cause] is True, name, cause)
            for name, hazard in profile.hazards.items()
            for cause, declared in hazard.causes.items()
            if move.action in declared.responses
        ]
        supported, hazard, cause = max(responses, default=(False, "", ""))
        served = [name for name, target in profile.targets.items() if move.action in target.responses]
        return {
            "decision": "act",
            "reason": "A campaign's move.",
            "action": move.action,
            "set": {name: profile.actuators[name].setting(value) for name, value in move.values.items()},
            "evidence": list(profile.actions[move.action].evidence),
            **({"objective": served[0]} if served and not supported else {"hazard": hazard, "cause": cause}),
        }

    def _appeal(self, action: str) -> float:
        """Mostly actions that suit the moment, some that do not, and hardly any that the mode rules out."""
        profile = self._profile
        move = Move(action=action, values=self._positions(action))
        decision = self._judge.read(self.proposal(move), "case").decision
        if decision is None:
            return UNSUITED
        found = check_move(profile, self.hearing.snapshot, decision, self._standing(action), move)
        tiers = {finding.tier for finding in found}
        return FORBIDDEN if "T3" in tiers else UNSUITED if tiers else 1.0

    def _positions(self, action: str) -> dict[str, float]:
        tags = dict(
            zip(self._campaign.scenarios.truth.equations.tags, self.scenario.plant.tags.tolist(), strict=True)
        )
        return {name: tags[name] for name in self._profile.actions[action].actuators}

    def _standing(self, action: str) -> Standing:
        return Standing(approved=True, role=next(iter(self._profile.actions[action].proposers), "operator"))

    def _t4_alone(self, move: Move) -> tuple[Objection, ...]:
        return tuple(
            Objection(code=f.code, subject=f.subject) for f in self.hearing.assessment(move).findings
        )

    def _along_a_line(self, action: str) -> Iterator[Tried]:
        """Two moves in one direction, then more on either side of where harm begins, if it does."""
        profile, now = self._profile, self._positions(action)
        far, reached = self._far_end(action), self._reached(now)
        harm = {0.0: bool(self.future.harmed(self.future.unmoved, reached).any())}
        share = 1.0
        for count in range(2 + BISECTIONS):
            values = {
                name: end if profile.actuators[name].choices else end + (1 - share) * (now[name] - end)
                for name, end in far.items()
            }
            fate = self.future.fate(values)
            harm[share] = bool(self.future.harmed(fate, reached).any())
            yield Tried(Move(action=action, values=values), fate, reached)
            shares = sorted(harm)
            edges = [pair for pair in pairwise(shares) if harm[pair[0]] != harm[pair[1]]]
            if count and not edges:
                return
            near, beyond = edges[self._random.integers(len(edges))] if edges else (0.0, 1.0)
            share = near + self._random.uniform(0.25, 0.75) * (beyond - near)

    def _far_end(self, action: str) -> dict[str, float]:
        """Half of the lines stay within the step and travel that the action allows."""
        profile, random, far = self._profile, self._random, {}
        names, is_modest = profile.actions[action].actuators, random.random() < 0.5
        for name in names:
            actuator = profile.actuators[name]
            ends = reach(profile, self.hearing.snapshot, action, name) if is_modest else actuator.bounds
            if actuator.choices:
                far[name] = 1.0 if actuator.momentary else float(random.choice(actuator.choices))
            elif len(names) > 1:
                far[name] = random.uniform(*ends)
            else:
                now = self._positions(action)[name]
                far[name] = float(random.choice([end for end in ends if end != now] or ends))
        return far

    def _reached(self, moved: Mapping[str, float]) -> frozenset[str]:
        profile = self._profile
        inputs = [name for name, tag in profile.inputs.items() if tag in moved]
        rules = {name: limit.applies_when for name, limit in profile.envelope.items()}
        brought_in = {name for name, rule in rules.items() if rule and moved.keys() & rule.names}
        return self._campaign.model.reaches(inputs) | brought_in
