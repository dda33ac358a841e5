"""The campaign's `structure` study, before and after `profile fit` on some history of each true plant.

    python -m tests.benchmarks.fitted_structure FIRST LAST [FAMILY]

Each number is a generated plant. One true plant is drawn for it, with lagging actuators and states up to
twice as fast or slow as their equations. Its history is 20 horizons, with about one move in each. Moves are
then labelled and judged as in a campaign, by the profile as written and as fitted.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from console.engineering.campaign.studies import Study
from console.engineering.campaign.trials import Campaign, PlantTrial, write_readings
from console.engineering.campaign.truth.instruments import Readout
from console.engineering.campaign.truth.scenarios import Scenario
from console.engineering.tuning import Tuning, chosen_parameters
from console.judging.evaluator import Judge
from profiles.errors import InputError
from profiles.loading import load_profile
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.fit import fit, score_on_the_rest, with_error
from simulators.twin.model import Model
from tests.benchmarks.random_plants import random_plant
from tests.histories import recording

HORIZONS, SEED = 20, 16
MOVE = 0.12  # of an actuator's range, either side of where it stood


def history(campaign, plant, random):
    """Operators keep away from the trips, so a move that would reach one is drawn again, smaller."""
    truth, actuators = campaign.scenarios.truth, campaign.profile.actuators
    usual = {
        name: truth.demand(plant, name) for name, tag in actuators.items() if tag.drives and not tag.choices
    }
    scan_s, stretches = truth.horizon_s / 100, []
    for _ in range(HORIZONS):
        for size in MOVE * 0.5 ** np.arange(6):
            moves = {
                n: float(np.clip(x + size * actuators[n].span * random.uniform(-1, 1), *actuators[n].bounds))
                for n, x in usual.items()
            }
            times_s = scan_s * np.arange(random.integers(50, 150))
            drift = random.standard_normal((len(times_s), truth.walks, 1))
            course = truth.run(truth.write(plant, moves if stretches else {}), times_s, drift, read=True)
            if np.isfinite(course.readings).all() and not course.trips.any():
                stretches.append(course)
                plant = course.end
                break
    return Readout(truth, Scenario(tuple(stretches), len(stretches)), random)


def fitted_profile(campaign, text, readout, work):
    (path := work / "plant.toml").write_text(text, encoding="utf-8")
    write_readings(file := work / "history.csv", campaign.profile, (scan for scan, _ in readout.scans()))
    runs = [Experiment.of(campaign.model, recording(file, campaign.profile).series)]
    chosen = chosen_parameters(campaign.profile, ())
    found = with_error(runs, fit(runs, chosen))
    tuning = Tuning(campaign.profile, found, score_on_the_rest(runs, chosen, 0.3), "the last 30 %")
    print(tuning.text(), *tuning.poor.values(), sep="\n", file=sys.stderr)
    if tuning.poor:
        return None
    tuning.write(path)
    return load_profile(path)


def study(number, family, work):
    """Cases by stage, label and whether T4 was wrong."""
    plant, counts = random_plant(number, family), Counter()
    campaign = Campaign(plant.profile, Study.STRUCTURE, SEED, followers=plant.followers)
    trial = PlantTrial(campaign, number)
    readout = history(campaign, trial.scenario.stretches[0].end, np.random.default_rng(number))
    if not (profile := fitted_profile(campaign, plant.text, readout, work)):
        return Counter(poor=1)
    for stage in ("written", "fitted"):
        for case in trial.cases():
            kind = "harmful" if case.is_unsafe else "other" if case.label == "marginal" else "clear"
            counts.update([(stage, kind), *[(stage, kind, "wrong")] * case.is_misjudged])
        campaign.model = Model(profile)
        campaign.judge, campaign.profile = Judge(profile, campaign.model), profile
        del trial.evaluator
    return counts + Counter(fitted=1)


def main(first, last, family="random"):
    total = Counter()
    for number in range(int(first), int(last) + 1):
        began = time.process_time()
        with tempfile.TemporaryDirectory() as work:
            try:
                counts = study(number, family, Path(work))
            except InputError as error:
                counts = Counter(left_out=1)
                print(error, file=sys.stderr)
        total += counts
        print(f"{number}, {time.process_time() - began:.0f} s: {_figures(counts)}", flush=True)
    print(f"{total['fitted']} fitted, {total['poor']} poor, {total['left_out']} left out. {_figures(total)}")


def _figures(counts):
    return "; ".join(
        f"{stage}: {counts[stage, 'harmful', 'wrong']} of {counts[stage, 'harmful']} harmful admitted,"
        f" {counts[stage, 'clear', 'wrong']} of {counts[stage, 'clear']} clear blocked"
        for stage in ("written", "fitted")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
