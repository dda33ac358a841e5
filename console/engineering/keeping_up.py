"""Whether this machine can estimate a profile's model at every scan, by timing it on the simulated plant."""

import math
import time
from statistics import median

from console.engineering.direct_adapter import DirectAdapter
from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.opcua.node_checks import Check
from profiles.durations import spoken
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model

SCANS, UNTIMED_SCANS = 12, 2  # the first also pay for the estimator's start
LONGEST_TRIAL_S = 20.0
# Of a core. While an upset has several explanations, the estimator takes a few times as long.
COMFORTABLE_SHARE = 0.5


def scan_cost_s(model: Model) -> float:
    """Processor time to take in one scan of the calm plant, and estimate from it."""
    plant, builder, costs_s = SimulatedPlant(model), SnapshotBuilder(model.profile, model), list[float]()
    adapter = DirectAdapter(plant)
    while len(costs_s) < SCANS and sum(costs_s[UNTIMED_SCANS:]) < LONGEST_TRIAL_S:
        plant.advance(model.profile.connection.scan)
        scan, began_s = adapter.scan(), time.thread_time()
        builder.feed(scan)
        builder.snapshot(plant.now_s)
        costs_s.append(time.thread_time() - began_s)
    return median(costs_s[UNTIMED_SCANS:])


def check_keeping_up(model: Model) -> Check:
    try:
        cost_s, scan_s = scan_cost_s(model), model.profile.connection.scan
    except ArithmeticError as error:
        return Check("warning", "model", f"It could not be timed. {error} Run `plantgate profile lint`.")
    found = (
        f"Estimating {len(model.states):,} states from {len(model.instruments):,} instruments takes"
        f" {1e3 * cost_s:,.0f} ms on this machine, at each scan of {spoken(scan_s)}."
    )
    if cost_s <= COMFORTABLE_SHARE * scan_s:
        return Check("ok", "model", found)
    enough_s = math.ceil(10 * cost_s / COMFORTABLE_SHARE) / 10
    advice = f'Set connection.scan = "{enough_s:g}s" or more, or give fewer instruments a `measures`.'
    if cost_s <= scan_s:
        return Check("warning", "model", f"{found} It may not keep up during an upset. {advice}")
    return Check("problem", "model", f"{found} It cannot keep up, so verdicts would come late. {advice}")
