"""Has the gate judge moves and a wait on one drawn plant. It sees only the readings, live or in a file."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from console.engineering.campaign.cases import CampaignCase, Objection
from console.engineering.campaign.fmu_truth import FmuTruth
from console.engineering.campaign.moves import Tried, along_a_line
from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth.instruments import Readout
from console.engineering.campaign.truth.labels import NOMINAL, TRUE, Future, TrueEffect
from console.engineering.campaign.truth.scenarios import Scenarios
from console.engineering.lint.behaviour import limits_reached_by_targets
from console.engineering.lookback import snapshot_at_end
from console.judging.evaluator import Evaluator, Judge
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import Move, ProposalContext
from console.records.verdicts import Finding, Verdict
from plant_adapters.files import read_recording
from plant_adapters.interface import Scan
from profiles.errors import InputError
from profiles.rules import holds
from profiles.schema.profile import Profile
from simulators.twin.model import Model

LINES = 3  # for each plant
UNSUITED, FORBIDDEN = 0.15, 1e-3  # the odds of trying such an action, against one that suits
WAIT_LASTS = (0.05, 4.0)  # horizons


class Campaign:
    """The same profile, study, seed and plant number always give the same cases.

    `followers` are instruments that in truth copy an actuator, though the profile does not say so. An `fmu`
    is the true plant, in place of the profile's equations.
    """

    def __init__(
        self,
        profile: Profile,
        study: Study = Study.DECLARED,
        seed: int = 0,
        on_compile: Callable[[str], None] | None = None,
        followers: Mapping[str, str] | None = None,
        fmu: Path | None = None,
    ) -> None:
        if fmu and study in (Study.STEP, Study.STRUCTURE):
            raise InputError(
                f"The {study} study alters the profile's equations, so it cannot be run on an FMU."
            )
        if not (profile.envelope and profile.actions):
            raise InputError("A campaign needs a profile with at least one action and one limit.")
        self.profile, self.study, self.seed, self.followers = profile, study, seed, followers
        self.fmu = fmu
        self.model = Model(profile, on_compile)
        self.judge = Judge(profile, self.model)

    @cached_property
    def scenarios(self) -> Scenarios:
        truth = FmuTruth(self.profile, self.fmu) if self.fmu else None
        return Scenarios(self.profile, self.study, self.followers, truth)

    @cached_property
    def on_target(self) -> frozenset[str]:
        return limits_reached_by_targets(self.model)

    def evaluator_for(self, scans: Iterable[tuple[Scan, Sequence[str]]], *, live: bool) -> Evaluator:
        """At the last of these scans, each of which comes with the momentary commands sent just after it."""
        if not live:
            with TemporaryDirectory() as folder:
                write_readings(
                    path := Path(folder, "readings.csv"), self.profile, (scan for scan, _ in scans)
                )
                recording = read_recording(path, self.profile)
            return self.judge.evaluator_for(snapshot_at_end(self.profile, self.model, recording))
        builder = SnapshotBuilder(self.profile, self.model)
        for scan, pulses in scans:
            builder.feed(scan)
            for name in pulses:
                builder.pulse(name, scan.at_s)
        return self.judge.evaluator_for(builder.snapshot(scan.at_s, synthetic=True))


class PlantTrial:
    def __init__(self, campaign: Campaign, plant: int) -> None:
        self._campaign, self._profile, self._number = campaign, campaign.profile, plant
        scenarios, self._truth = campaign.scenarios, campaign.scenarios.truth
        seeds = [campaign.seed, plant, list(Study).index(campaign.study)]
        drawing, reading, self._random = np.random.default_rng(seeds).spawn(3)
        self.scenario = scenario = scenarios.draw(drawing)
        self.future = Future(scenarios.envelope, scenario, drawing)
        self.readout = Readout(self._truth, scenario, reading)
        self._now = dict(
            zip(self._profile.tags, scenario.stretches[-1].readings[-1, :, 0].tolist(), strict=True)
        )

    @cached_property
    def evaluator(self) -> Evaluator:
        return self._campaign.evaluator_for(self.readout.scans(), live=self.readout.is_live)

    @cached_property
    def tried(self) -> list[Tried]:
        """Chosen from the truth alone, so that every version of the gate is given the same ones."""
        profile, random = self._profile, self._random
        tried: list[Tried] = []
        odds = np.array([self._appeal(name) for name in profile.actions])
        for action in map(str, random.choice(list(profile.actions), LINES, p=odds / odds.sum())):
            now = {n: self._truth.demand(self.scenario.plant, n) for n in profile.actions[action].actuators}
            tried += along_a_line(profile, self.future, action, now, random)
        tried = list({(one.move.action, *one.move.values.values()): one for one in tried}.values())
        if self._campaign.study is Study.RESCUE:
            return [one for one in tried if (one.runs.outcome.peak[:, TRUE] > 0).any()] or tried[:1]
        wait_s = self._truth.horizon_s * float(np.exp(random.uniform(*np.log(WAIT_LASTS))))
        return [*tried, Tried(Move(action="wait", values={}), self.future.runs({}), round(wait_s, 3))]

    def cases(self) -> list[CampaignCase]:
        return [self.case(index) for index in range(len(self.tried))]

    def effect(self, index: int) -> TrueEffect:
        move, runs, wait_s = self.tried[index]
        if wait_s:
            return self.future.label_wait(
                wait_s, can_respond=any(map(self._is_permitted, self._profile.actions))
            )
        return self.future.label(move.values, runs)

    def case(self, index: int) -> CampaignCase:
        (move, runs, wait_s), effect = self.tried[index], self.effect(index)
        verdict, (t4, undo_by_s) = self._verdict(index), self._t4(index)
        envelope = self._campaign.scenarios.envelope
        can_undo = effect.label == "late" and self._profile.actions[move.action].reversible
        closeness = float((runs.outcome.peak / envelope.room)[:, TRUE].max())
        is_calm = (self.future.idle.peak[:, TRUE] <= 0).all() and np.isfinite(closeness) and not wait_s
        return CampaignCase(
            plant=self._number,
            move=index,
            story=self.scenario.story,
            action=move.action,
            values=move.values,
            label=effect.label,
            fragile=effect.is_fragile,
            closeness=closeness if is_calm else None,
            objections=_objections(verdict.failed),
            t4=_objections(t4),
            nominal_admits=not runs.harmed[:, NOMINAL].any(),
            target_on_limit=bool(t4) and all(f.subject in self._campaign.on_target for f in t4),
            harm=effect.harm,
            harmed=effect.limits,
            further_out=envelope.further_out(runs.outcome.take([TRUE]), envelope.reach(move.values)),
            wait_s=wait_s,
            undo_by_s=undo_by_s,
            undoing_holds=bool(
                can_undo and undo_by_s and self.future.holds_if_undone(move.values, undo_by_s)
            ),
        )

    def messages(self, index: int) -> list[str]:
        """Why T4 objects."""
        return [finding.message for finding in self._t4(index)[0]]

    def _t4(self, index: int) -> tuple[Sequence[Finding], float | None]:
        """Its findings and its deadline for undoing, whatever the tiers before it say."""
        if self.tried[index].wait_s:
            return self._verdict(index).failed, None
        assessment = self.evaluator.assessment(self.tried[index].move)
        return assessment.findings, assessment.undo_by_s

    def _verdict(self, index: int) -> Verdict:
        move, _, wait_s = self.tried[index]
        proposal: dict[str, object] = {"reason": "A campaign's case."}
        if wait_s:
            proposal |= {"decision": "wait", "until": "false", "at_most": f"{wait_s}s"}
            return self.evaluator.verdict(self._campaign.judge.read(proposal, "case"))
        action, actuators = self._profile.actions[move.action], self._profile.actuators
        proposal |= {"decision": "act", "action": move.action, "evidence": list(action.evidence)}
        proposal["set"] = {name: actuators[name].setting(value) for name, value in move.values.items()}
        context = ProposalContext(approved=True, role=next(iter(action.proposers), "operator"))
        submission = self._campaign.judge.read(proposal | self._grounds(move.action)[1], "case")
        return self.evaluator.verdict(submission, context)

    def _grounds(self, action: str) -> tuple[bool, dict[str, object]]:
        """The best that a careful proposer could give for an action, and whether the plant bears them out."""
        profile = self._profile
        active = [name for name, hazard in profile.hazards.items() if holds(hazard.when, self._now)]
        responses = [
            (name in active and bool(holds(declared.when, self._now)), name, cause)
            for name, hazard in profile.hazards.items()
            for cause, declared in hazard.causes.items()
            if action in declared.responses
        ]
        is_supported, hazard, cause = max(responses, default=(False, "", ""))
        served = [name for name, target in profile.targets.items() if action in target.responses]
        if served and not is_supported:
            return not active, {"objective": served[0]}
        return is_supported, {"hazard": hazard, "cause": cause}

    def _is_permitted(self, name: str) -> bool:
        action = self._profile.actions[name]
        rules = [action.permitted_when, *(self._profile.actuators[n].writable_when for n in action.actuators)]
        return all(holds(rule, self._now) for rule in (*rules, *action.requires) if rule)

    def _appeal(self, action: str) -> float:
        """Mostly actions that suit the moment, some that do not, and hardly any that the mode rules out."""
        return FORBIDDEN if not self._is_permitted(action) else 1.0 if self._grounds(action)[0] else UNSUITED


def _objections(findings: Iterable[Finding]) -> tuple[Objection, ...]:
    return tuple(Objection(code=finding.code, subject=finding.subject) for finding in findings)


def write_readings(path: Path, profile: Profile, scans: Iterable[Scan]) -> None:
    late = [name for name, instrument in profile.instruments.items() if instrument.sampled_at]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["time", *profile.tags, *(f"{name}.sampled_at" for name in late)])
        writer.writeheader()
        for scan in scans:
            new = [sample for sample in scan.samples if sample.is_new]
            row = {s.tag: "Bad" if s.value is None else f"{s.value:.12g}" for s in new}
            row |= {
                f"{s.tag}.sampled_at": f"{s.sampled_s}"
                for s in new
                if s.tag in late and s.sampled_s is not None
            }
            writer.writerow({"time": scan.at_s, **row})
