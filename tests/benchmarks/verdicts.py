"""What a whole verdict costs, from the record to its JSON, and how cost grows at ten times the size."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from console.gate.ranking import ranked
from console.judging.evaluator import Judge
from console.records.snapshot import HazardState, ProposalContext, Snapshot
from plant_adapters.readings import Reading
from profiles.loading import restore_profile
from simulators.twin.ensemble import Ensemble
from simulators.twin.estimate import Component, Estimate
from simulators.twin.model import Model
from tests.benchmarks.peers_plants import Case, cases
from tests.benchmarks.timing import best_time, print_table, show_time

MANY = 500


class Hearings:
    """Proposals of a case's move on the calm plant. No two are alike, so none is answered from memory."""

    def __init__(self, case):
        model, self._case = case.model, case
        profile = model.profile
        self._judge = Judge(profile, model)
        measured = model.measure(model.start(case.before), case.before)[:, 0]
        self._values = {name: tag.start for name, tag in profile.tags.items()}
        self._values |= dict(zip(model.instruments, measured.tolist(), strict=True))
        spread = np.diag(case.sd)[:, case.sd > 0]
        self._snapshot = Snapshot(
            at_s=0.0,
            readings={name: Reading(value, 0.0) for name, value in self._values.items()},
            hazards={name: HazardState(active=False) for name in profile.hazards},
            estimate=Estimate((Component(1.0, model.mean, spread, history=np.zeros(model.history_rows)),)),
        )
        if self.judge(self.records(1))[0].count('"consequence"') != 1:
            raise RuntimeError(f"The proposal for {case.name} did not reach T4.")

    def records(self, count):
        profile = self._judge.profile
        [(driven, value)] = self._case.plan[0].inputs.items()
        actuator = profile.inputs[driven]
        objective, action = next(
            (name, action)
            for name, target in profile.targets.items()
            for action in target.responses
            if actuator in profile.actions[action].actuators
        )
        common = {"decision": "act", "action": action, "objective": objective, "reason": "A benchmark."}
        common["evidence"] = profile.actions[action].evidence
        return [
            json.dumps({"id": f"p{i}", "set": {actuator: value - 1e-6 * i}, **common}) for i in range(count)
        ]

    def judge(self, records):
        """On a new hearing, so the draws and the no-action run are paid for too."""
        submissions = [(self._judge.read(json.loads(record), ""), ProposalContext()) for record in records]
        return [
            verdict.model_dump_json()
            for verdict in ranked(self._judge.evaluator_for(self._snapshot).verdicts(submissions))
        ]

    def seconds(self, count):
        records = self.records(count)
        return best_time(lambda: self.judge(records), at_least=1)

    def seconds_through_check(self, count):
        with tempfile.TemporaryDirectory() as folder:
            proposals, readings = Path(folder, "proposals.jsonl"), Path(folder, "readings.csv")
            proposals.write_text("\n".join(self.records(count)))
            rows = [["time", *self._values], *([t, *self._values.values()] for t in range(20))]
            readings.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
            command = [sys.executable, "-P", "-m", "console.cli", "check", self._case.source, proposals]

            def check():
                done = subprocess.run(
                    [*command, "--readings", readings, "--json"], capture_output=True, check=False
                )
                if done.stdout.count(b'"consequence"') != count:
                    raise RuntimeError(f"Not every proposal reached T4: {(done.stderr + done.stdout)[:500]}")

            return best_time(check, at_least=2)


def with_horizon(model, factor):
    table = json.loads(model.profile.canonical)
    table["consequence"]["horizon"] = f"{factor * model.profile.consequence.horizon}s"
    return Model(restore_profile(json.dumps(table)))


def growth(case):
    def seconds(model, members):
        ensemble = Ensemble(model, members, case.before)
        return best_time(lambda: ensemble.roll([case.plan]))

    usual, hearings = seconds(case.model, case.members), Hearings(case)
    return (
        seconds(case.model, case.drawn(10 * case.members.shape[1])) / usual,
        seconds(with_horizon(case.model, 10), case.members) / usual,
        hearings.seconds(MANY) / hearings.seconds(MANY // 10),
    )


def main():
    every = [Case("bundled reactor", "reactor", {"setpoint": 50.0}), *cases()]
    print_table(
        "A verdict, and the cost of ten times as much",
        ("Case", "First verdict on a snapshot", "Members × 10", "Horizon × 10", "Proposals × 10"),
        [
            (c.name, show_time(Hearings(c).seconds(1)), *(f"{ratio:.1f}×" for ratio in growth(c)))
            for c in every
        ],
    )


if __name__ == "__main__":
    main()
