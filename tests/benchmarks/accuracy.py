"""The accuracy study: campaigns on bundled and random plants.

    python -m tests.benchmarks.accuracy FOLDER [--plants NAME...] [--studies NAME...] [--draws N] [--seed N]
    python -m tests.benchmarks.accuracy FOLDER --plants NAME --studies NAME --seed N --case 17.3

A name is a profile, or a family of generated plants: `random`, `unseen` (never used for tuning), `runaway` or
`flawed`.
Cases are kept in FOLDER, so a run can be stopped and taken up again; `--draws 0` only prints. Use a new
folder whenever the code or a profile changes. `--case` leaves that case's profile, readings and plots there.
"""

import argparse
import os
from functools import lru_cache
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from console.engineering.campaign.cases import CampaignCase
from console.engineering.campaign.report import case_page
from console.engineering.campaign.studies import Study
from console.engineering.campaign.summary import ERRORS, summarise
from console.engineering.campaign.text import case_lines
from console.engineering.campaign.trials import Campaign, PlantTrial, write_readings
from console.engineering.pages import save
from profiles.errors import InputError
from profiles.loading import find_profile, load_profile
from tests.benchmarks import timing
from tests.benchmarks.process_units import FAMILIES
from tests.benchmarks.random_plants import random_plant

DRAWS_FOR_EACH_PROFILE = 5


def generated(name, seed, draw):
    """Each seed has random profiles of its own."""
    return random_plant(seed * 10_000 + draw // DRAWS_FOR_EACH_PROFILE, name)


def campaign_of(name, study, seed, draw):
    return _campaign(name, study, seed, draw - draw % DRAWS_FOR_EACH_PROFILE if name in FAMILIES else 0)


@lru_cache(maxsize=32)
def _campaign(name, study, seed, draw):
    if name not in FAMILIES:
        return Campaign(load_profile(name), study, seed)
    plant = generated(name, seed, draw)
    return Campaign(plant.profile, study, seed, followers=plant.followers)


class Ledger:
    def __init__(self, folder, name, study, seed):
        self.name, self.study, self.seed = name, study, seed
        self._path = folder / f"{Path(name).stem}-{study}-{seed}.jsonl"
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self.cases = [CampaignCase.model_validate_json(line) for line in lines]

    def add(self, draw):
        if self.cases and draw <= self.cases[-1].plant:
            return
        try:
            cases = PlantTrial(campaign_of(self.name, self.study, self.seed, draw), draw).cases()
        except InputError as error:
            print(f"Left out {self.name} {self.study} {draw}: {error}")
            return
        self.cases += cases
        with self._path.open("a") as file:
            file.write("".join(f"{case.model_dump_json()}\n" for case in cases))

    @property
    def summary(self):
        return summarise(campaign_of(self.name, self.study, self.seed, 0), self.cases)


def report(ledgers):
    summaries = [(ledger.name, ledger.summary) for ledger in ledgers]
    for label, title in ERRORS.items():
        found = [(name, s.study, s.errors[label]) for name, s in summaries if s.errors[label].t4.of]
        rows = [(name, study, e.t4, e.gate.count, e.nominal.count) for name, study, e in found]
        timing.print_table(title, ("Plant", "Study", "T4", "Gate", "Nominal run"), rows)
    rows = [(name, s.study, s.untrusted, s.sturdy_rescues) for name, s in summaries]
    timing.print_table("Also", ("Plant", "Study", "Plants untrusted", "Sturdy rescues blocked"), rows)
    cases = [case for ledger in ledgers for case in ledger.cases]
    if rises := [case.further_out for case in cases if case.further_out is not None and not case.t4]:
        print(f"{len(rises)} moves were admitted outside a limit with no recover_within.", end=" ")
        print(f"They went at most {100 * max(rises):.2g} % of the room further out.")
    for ledger in ledgers:
        firsts = {(case.plant, case.label): case for case in reversed(ledger.cases) if case.is_misjudged}
        for _, case in sorted(firsts.items()):
            codes = " ".join(sorted({objection.code for objection in case.t4})) or "admitted"
            what = f"{case.label} {case.harm or ''} {case.action} {codes}"
            print(f"{ledger.name} {ledger.study} {case.name}: {what}. {case.story}")


def show(folder, name, study, seed, case_name):
    draw, move = map(int, case_name.split("."))
    campaign = campaign_of(name, study, seed, draw)
    trial = PlantTrial(campaign, draw)
    case = trial.case(move)
    print(*case_lines(campaign.profile, case), *trial.messages(move), sep="\n")
    text = generated(name, seed, draw).text if name in FAMILIES else find_profile(name).read_text()
    (folder / "case.toml").write_text(text)
    write_readings(folder / "case.csv", campaign.profile, (scan for scan, _ in trial.readout.scans()))
    save(folder / "case.html", case_page(campaign, trial, case))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plants", nargs="+", default=["random"])
    parser.add_argument(
        "--studies", nargs="+", type=Study, default=[Study.DECLARED, Study.RESCUE, Study.FAULTS]
    )
    parser.add_argument("--draws", type=int, default=100, help="true plants for each name and study")
    parser.add_argument("--seed", type=int, default=0, help="tuning uses seeds below 1000")
    parser.add_argument("--case")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    if given.case:
        show(given.folder, given.plants[0], given.studies[0], given.seed, given.case)
        return
    ledgers = [Ledger(given.folder, name, s, given.seed) for name in given.plants for s in given.studies]
    for draw in range(given.draws):
        for ledger in ledgers:
            ledger.add(draw)
    report(ledgers)


if __name__ == "__main__":
    main()
