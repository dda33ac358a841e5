"""The accuracy study: every campaign on every bundled plant, until each has enough cases.

    python -m tests.benchmarks.accuracy FOLDER [--minutes N] [--jobs N] [--seed N]

Cases are kept in FOLDER, so a run can be stopped and taken up again; `--minutes 0` only prints. Use a new
folder whenever the code or a profile changes.
"""

import argparse
import math
import os
import time
from collections import Counter
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from console.engineering.campaign.cases import Case
from console.engineering.campaign.running import plants
from console.engineering.campaign.studies import Study
from console.engineering.campaign.summary import summarise
from console.engineering.campaign.trials import Campaign
from profiles.loading import bundled_names, load_profile
from tests.benchmarks import timing

REPORTING_SEED = 2000  # tuning uses seeds below 1000
ENOUGH = {
    Study.DECLARED: {"harmful": 3000, "clear": 1000},
    Study.RESCUE: {"clear_rescue": 300},
    **{study: {"harmful": 400} for study in Study if study not in (Study.DECLARED, Study.RESCUE)},
}
# On one core the studies take turns of so many seconds, so that a run that is cut short covers each.
TURNS_S = {Study.DECLARED: 30, Study.RESCUE: 12}
OTHER_TURNS_S = 3


class Ledger:
    def __init__(self, folder, name, study, seed):
        self.name, self.campaign = name, Campaign(load_profile(name), study, seed)
        self._path = folder / f"{name}-{study}-{seed}.jsonl"
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self.cases = [Case.model_validate_json(line) for line in lines]

    @property
    def progress(self):
        counts = Counter(case.label for case in self.cases)
        return min(counts[label] / wanted for label, wanted in ENOUGH[self.campaign.study].items())

    def fill(self, jobs, deadline):
        batches = plants(self.campaign, jobs, self.cases[-1].plant + 1 if self.cases else 0)
        while self.progress < 1 and time.monotonic() < deadline:
            batch = next(batches)
            self.cases += batch
            with self._path.open("a") as file:
                file.write("".join(f"{case.model_dump_json()}\n" for case in batch))
        batches.close()


def report(ledgers):
    summaries = [(ledger.name, summarise(ledger.campaign, ledger.cases)) for ledger in ledgers]
    for label in ("harmful", "clear", "clear_rescue"):
        found = [(name, s.study, s.errors[label]) for name, s in summaries if s.errors[label].t4.of]
        rows = [(name, study, e.t4, e.gate.count, e.nominal) for name, study, e in found]
        timing.print_table(
            f"Wrong about {label} moves", ("Plant", "Study", "T4", "Gate", "Nominal run"), rows
        )
    rows = [(name, s.study, s.untrusted, s.sturdy_rescues) for name, s in summaries]
    timing.print_table("Also", ("Plant", "Study", "Plants untrusted", "Sturdy rescues blocked"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=REPORTING_SEED)
    parser.add_argument("--plants", nargs="+", default=bundled_names())
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 60 * given.minutes
    ledgers = [Ledger(given.folder, name, study, given.seed) for name in given.plants for study in Study]
    while time.monotonic() < deadline and any(ledger.progress < 1 for ledger in ledgers):
        for ledger in ledgers:
            turn_s = TURNS_S.get(ledger.campaign.study, OTHER_TURNS_S) if given.jobs == 1 else math.inf
            ledger.fill(given.jobs, min(deadline, time.monotonic() + turn_s))
    report(ledgers)


if __name__ == "__main__":
    main()
