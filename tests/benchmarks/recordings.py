"""Accuracy on recordings of real equipment, which are kept outside the project."""

from dataclasses import replace

import numpy as np

from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.files import read_recording
from plant_adapters.health import HealthMonitor
from profiles.documents import Document
from profiles.loading import load_profile, parse_profile
from simulators.twin.draws import Plants
from simulators.twin.model import Model
from simulators.twin.rollout import Change
from tests.benchmarks import timing
from tests.conftest import DATA, SHARED

FORECAST_EVERY_S = 30
FREEZE_S, GAP_S = 90, 15
SKAB_COLUMNS = (
    *("Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure"),
    *("Temperature", "Thermocouple", "Voltage", "Volume Flow RateRMS"),
)


def forecast_bands(path):
    """From each start, the 90 % band of the readings, given the heater settings that followed.

    Gives whether each later reading lay inside, the band's width there, and whether each start was untrusted.
    """
    profile = load_profile(DATA / "two_heater.toml")
    model, recording = Model(profile), read_recording(path, profile)
    builder, random = SnapshotBuilder(profile, model, live=False), np.random.default_rng(0)
    times_s = recording.series(model.instruments[0])[0]
    readings, settings = (
        np.array([recording.series(tag)[1] for tag in tags]).T
        for tags in (model.instruments, profile.inputs.values())
    )
    noise = np.array([profile.instruments[name].noise_sd for name in model.instruments])
    inside, widths, untrusted, next_s = [], [], [], recording.start_s + FORECAST_EVERY_S
    for scan in recording.scans():
        builder.feed(scan)
        later = np.flatnonzero((times_s > scan.at_s) & (times_s <= scan.at_s + profile.consequence.horizon))
        if scan.at_s < next_s or not later.size:
            continue
        next_s, estimate = next_s + FORECAST_EVERY_S, builder.snapshot(scan.at_s).estimate
        held = [dict(zip(model.inputs, row, strict=True)) for row in settings[later - 1]]
        plan = tuple(map(Change, times_s[later - 1] - scan.at_s, held))
        ahead_s = times_s[later] - scan.at_s
        traces = Plants(model, estimate, held[0]).plain.trace(plan, 2 * len(later) + 1, ahead_s[-1])
        nearest = np.rint(ahead_s / traces.times_s[1]).astype(int)
        members = np.stack([traces.instruments[name][nearest] for name in model.instruments], axis=1)
        members += noise[:, None] * random.standard_normal(members.shape)
        low, high = np.quantile(members, [0.05, 0.95], axis=2)
        inside.append((low <= readings[later]) & (readings[later] <= high))
        widths.append(high - low)
        untrusted.append(estimate.untrusted is not None)
    return np.concatenate(inside), np.concatenate(widths), np.array(untrusted)


def pump_loop():
    """Every sensor of the SKAB rig under the worked example's settings."""
    tables = (
        f'[instruments.S{number}]\ncolumn = "{column}"\nrange = [-1000, 1000]\nfrozen_after = "1min"\n'
        for number, column in enumerate(SKAB_COLUMNS)
    )
    return parse_profile(
        Document("skab.toml", 'format = 1\nname = "skab"\nversion = "1"\n' + "".join(tables))
    )


def alarms(profile, scans):
    """Each tag and problem that the health monitor raises at any scan."""
    monitor, raised = HealthMonitor(profile, live=False), set()
    for scan in scans:
        monitor.update(scan)
        raised |= {(tag, reading.problem) for tag, reading in monitor.problems(scan.at_s).items()}
    return raised


def with_fault(scans, tag, seconds, *, freezes):
    """The first scan is left as it is, and the fault runs from there."""
    held = next(sample.value for sample in scans[0].samples if sample.tag == tag)
    yield scans[0]
    for scan in scans[1:]:
        if scan.at_s - scans[0].at_s > seconds:
            return
        others = [sample for sample in scan.samples if sample.tag != tag]
        frozen = [sample._replace(value=held) for sample in scan.samples if sample.tag == tag and freezes]
        yield replace(scan, samples=others + frozen)


def instrument_faults(path, every=200):
    """False alarms on the healthy run, and for each freeze and each gap put into it whether it was found."""
    profile = pump_loop()
    scans = list(read_recording(path, profile).scans())

    def found(seconds, problem):
        return [
            (tag, problem)
            in alarms(
                profile,
                [
                    *scans[at - 70 : at],
                    *with_fault(scans[at : at + 100], tag, seconds, freezes=seconds == FREEZE_S),
                ],
            )
            for at in range(100, len(scans) - 100, every)
            for tag in profile.instruments
        ]

    return (
        len(scans),
        alarms(profile, scans),
        found(FREEZE_S, "INSTRUMENT_FROZEN"),
        found(GAP_S, "INSTRUMENT_STALE"),
    )


def main():
    rows = []
    for name, use in (("two_heater_a.txt", "fitted"), ("two_heater_b.txt", "not fitted")):
        inside, widths, untrusted = forecast_bands(SHARED / "data" / "tclab" / name)
        shares, means = (" and ".join(f"{v:.1f}" for v in a.mean(axis=0)) for a in (100 * inside, widths))
        rows.append((name, use, len(untrusted), inside.size, f"{shares} %", f"{means} K", untrusted.sum()))
    headings = ("Record", "Use", "Forecasts", "Readings", "Inside (T1, T2)", "Mean width", "Untrusted")
    timing.print_table("Two-heater rig: the 90 % band", headings, rows)
    count, false, freezes, gaps = instrument_faults(SHARED / "data" / "skab" / "anomaly-free.csv")
    row = (count, len(false), f"{sum(freezes)} of {len(freezes)}", f"{sum(gaps)} of {len(gaps)}")
    timing.print_table("SKAB's healthy run", ("Scans", "False alarms", "Freezes found", "Gaps found"), [row])


if __name__ == "__main__":
    main()
