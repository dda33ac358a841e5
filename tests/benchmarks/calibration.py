"""Among moves that the gate gives risk p, what share truly breach?

    python -m tests.benchmarks.calibration FOLDER [--plants NAME] [--draws N] [--seed N]

Counting one outcome for each set of readings would take 100,000 sets to see 100 breaches at a risk of 0.001.
So each move is tried on thousands of the true plants that could have given the same readings, each with drift
of its own. Moves are chosen by the gate's risk alone. Results are kept in FOLDER, as for the accuracy study.
"""

import argparse
import json
import math
import os
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from console.engineering.campaign.moves import far_end, part_way
from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth.envelope import Envelope
from console.engineering.campaign.truth.labels import times_ahead
from console.engineering.campaign.truth.plants import Truth
from console.records.snapshot import Move
from tests.benchmarks import timing
from tests.benchmarks.accuracy import DRAWS_FOR_EACH_PROFILE, campaign_of
from tests.benchmarks.posterior import Posterior

RISKS = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
BIN_WIDTH = 1.5  # a factor, each way
SCANS = (30, 120)
MOST_PLANTS, BREACHES_WANTED, PLANTS_AT_ONCE = 3000, 30, 100
LEAST_EFFECTIVE_SHARE = 0.1  # of the weighted plants
LINES, BISECTIONS = 4, 10


def moves_at_each_risk(profile, evaluator, random):
    """For each of RISKS that a line of moves passes through: the values, the limit's side, and its risk."""
    found = {}
    for action in map(str, random.choice(list(profile.actions), LINES)):
        now = {name: profile.actuators[name].start for name in profile.actions[action].actuators}
        far, risks = far_end(profile, action, now, random), {}

        def assess(share, action=action, now=now, far=far, risks=risks):
            move = Move(action=action, values=part_way(profile, now, far, share))
            consequence = evaluator.assessment(move).consequence
            outlooks = [o for o in (consequence.limits if consequence else ()) if o.status != "unreachable"]
            risks[share] = max((outlook.risk for outlook in outlooks), default=0.0)
            for outlook in outlooks:
                for risk in RISKS:
                    if 1 / BIN_WIDTH < outlook.risk / risk < BIN_WIDTH:
                        found.setdefault(risk, (move.values, (outlook.limit, outlook.kind), outlook.risk))

        assess(0.0)
        assess(1.0)
        for risk in RISKS:
            for _ in range(BISECTIONS):
                edges = [(a, b) for a, b in pairwise(sorted(risks)) if (risks[a] < risk) != (risks[b] < risk)]
                if edges and risk not in found:
                    assess(sum(edges[0]) / 2)
    return found


def breaches(envelope, plants, values, side, random):
    """For each plant, with strokes and drift of its own."""
    truth, reach, flags = envelope.truth, envelope.reach(values), []
    times_s, row = times_ahead(envelope, plants), [s[:2] for s in envelope.sides].index(side)
    for first in range(0, len(plants), PLANTS_AT_ONCE):
        some = plants.take(np.arange(first, min(first + PLANTS_AT_ONCE, len(plants))))
        some.batch.slowness[:] = random.random(some.batch.slowness.shape)
        drift = random.standard_normal((len(times_s), truth.walks, len(some)))
        _, moved = envelope.follow(some, values, times_s, drift)
        flags.append(outside := moved.peak[row] > 0)
        if (which := np.flatnonzero(outside)).size:
            _, idle = envelope.follow(some.take(which), {}, times_s, drift[..., which])
            outside[which] = envelope.harmed(moved.take(which), idle, reach)[row]
    return np.concatenate(flags)


def trial(name, seed, draw):
    """Each draw has a random profile of its own."""
    campaign = campaign_of(name, Study.DECLARED, seed, draw * DRAWS_FOR_EACH_PROFILE)
    truth, random = Truth(campaign.profile, campaign.followers), np.random.default_rng([seed, draw])
    posterior = Posterior(truth, int(random.integers(*SCANS)), random)
    if not posterior.is_usable:
        return []
    moves = moves_at_each_risk(
        campaign.profile, campaign.evaluator_for(posterior.scans(), live=False), random
    )
    if not moves:
        return []
    plants, weights = posterior.draw(MOST_PLANTS)
    if 1 / (weights**2).sum() < LEAST_EFFECTIVE_SHARE * MOST_PLANTS:
        print(f"Left out draw {draw}: its weights are too uneven.")
        return []
    envelope, rows = Envelope(truth, truth.start()), []
    for risk, (values, side, given) in moves.items():
        some = np.arange(min(math.ceil(BREACHES_WANTED / risk), MOST_PLANTS))
        share = np.average(breaches(envelope, plants.take(some), values, side, random), weights=weights[some])
        itself = breaches(envelope, posterior.course.end, values, side, random)[0]
        row = {"draw": draw, "bin": risk, "given": given, "share": share, "plants": len(some)}
        rows.append(row | {"itself": bool(itself), "values": values, "side": side})
    return rows


def summary(risk, rows):
    """The interval is at 95 %, by resampling whole sets of readings."""
    given, shares = np.array([(row["given"], row["share"]) for row in rows]).T
    picks = np.random.default_rng(0).integers(len(rows), size=(2000, len(rows)))
    low, high = np.quantile(shares[picks].sum(1) / given[picks].sum(1), [0.025, 0.975])
    ratio = f"{shares.sum() / given.sum():.2f} ({low:.2f} to {high:.2f})"
    runs, itself = (sum(row[key] for row in rows) for key in ("plants", "itself"))
    return risk, len(rows), runs, f"{given.mean():.2g}", f"{shares.mean():.2g}", ratio, itself


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plants", default="random")
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="tuning uses seeds below 1000")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    path = given.folder / f"calibration-{Path(given.plants).stem}-{given.seed}.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    for draw in range(rows[-1]["draw"] + 1 if rows else 0, given.draws):
        rows += trial(given.plants, given.seed, draw)
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    bins = {risk: [row for row in rows if row["bin"] == risk] for risk in RISKS}
    headings = (
        "Bin",
        "Moves",
        "True runs",
        "Mean risk",
        "Share that breach",
        "Ratio",
        "Drawn plants that breach",
    )
    timing.print_table("Calibration", headings, [summary(*item) for item in bins.items() if item[1]])


if __name__ == "__main__":
    main()
