import json
import math

import numpy as np
import polars as pl
import pytest

from plant_adapters.files import read_recording
from plant_adapters.files.history import states_before
from plant_adapters.interface import Quality, Sample
from plant_adapters.tracks import HealthTrack
from profiles.documents import Document
from profiles.loading import parse_profile
from profiles.schema.tags import Actuator, Instrument
from tests.conftest import recording


def noise(count, sd=0.2, level=48.0, seed=0):
    return np.random.default_rng(seed).normal(level, sd, count)


def stuck(values, count):
    return np.append(values, np.full(count, values[-1]))


def thermometer(**keys):
    return HealthTrack("TI1", Instrument(**{"range": [-20, 150], "unit": "degC", **keys}), 10.0)


def frozen_at(track, values, every_s=1.0, start_s=0.0):
    found = []
    for at_s, value in zip(
        (start_s + every_s * np.arange(len(values))).tolist(), values.tolist(), strict=True
    ):
        track.take(Sample("TI1", value, at_s))
        if track.reading(at_s).problem == "INSTRUMENT_FROZEN":
            found.append(at_s)
    return found


def with_deadband(values, band):
    held = values.copy()
    for row in range(1, len(held)):
        if abs(held[row] - held[row - 1]) <= band:
            held[row] = held[row - 1]
    return held


def test_a_noisy_signal_that_stops_dead_is_frozen_from_its_last_change_until_it_moves():
    track = thermometer()
    assert frozen_at(track, stuck(noise(100).round(2), 40))[0] == 129
    reading = track.reading(139)
    assert reading.since_s == 99
    assert (
        reading.message == "TI1 has read exactly 47.7 degC for 40 s; until then it changed about every 1 s."
    )
    assert not frozen_at(track, noise(5), start_s=140)


@pytest.mark.parametrize(
    ("values", "every_s"),
    [
        pytest.param(stuck(np.repeat(noise(100), 10), 400), 0.1, id="polled ten times a scan"),
        pytest.param(stuck(noise(100), 25), 60, id="exported once a minute"),
        pytest.param(stuck(np.repeat(noise(60), 60), 2400), 1, id="updated once a minute"),
        pytest.param(stuck(noise(300, sd=1.5).round(), 200), 1, id="coarse but noisier than its steps"),
        pytest.param(
            stuck(noise(200) + np.append(np.zeros(100), np.arange(100) * 0.9), 90), 1, id="on a ramp"
        ),
        pytest.param(stuck(np.r_[noise(50), np.zeros(5000), noise(50)], 60), 1, id="after a rest"),
        pytest.param(stuck(np.r_[stuck(noise(50), 5000), noise(50)], 200), 1, id="a second time"),
    ],
)
def test_a_freeze_is_found(values, every_s):
    assert frozen_at(thermometer(), values, every_s)[-1] == every_s * (len(values) - 1)


WANDER = np.cumsum(noise(6000, sd=0.02, level=0, seed=1)) + 5 * np.sin(np.minimum(np.arange(6000), 900) / 50)


@pytest.mark.parametrize(
    "values",
    [
        *(pytest.param((WANDER + noise(6000, sd)).round(), id=f"quantised {sd}") for sd in (0.1, 0.3, 0.6)),
        *(pytest.param(with_deadband(WANDER + noise(6000, sd), 1), id=f"deadband {sd}") for sd in (0.2, 0.5)),
        pytest.param(np.repeat(noise(40), 300), id="analyser"),
        pytest.param(np.repeat(noise(200), np.random.default_rng(2).geometric(1 / 40, 200)), id="irregular"),
        pytest.param(np.r_[noise(200), np.zeros(900)], id="at zero"),
        pytest.param(np.r_[noise(200), np.full(900, 0.0137)], id="at rest just off zero"),
        pytest.param(np.r_[noise(200), np.full(900, 150)], id="at the end of its range"),
        pytest.param(np.r_[noise(200), np.full(900, 100)], id="clamped at a round figure"),
        pytest.param(np.minimum(noise(2000) + np.arange(2000) / 100, 53.217), id="saturating slowly"),
        pytest.param(stuck(48 + 9 * np.sin(np.arange(900) / 7), 900), id="smooth"),
        pytest.param(np.full(900, 48.3), id="never moved"),
    ],
)
def test_a_healthy_signal_that_is_still_is_not_frozen(values):
    assert not frozen_at(thermometer(), values)


def test_nothing_is_learnt_of_an_actuator_or_against_the_profile():
    values = stuck(noise(100), 900)
    assert not frozen_at(HealthTrack("HC1", Actuator(range=[0, 100]), 10.0), values)
    assert not frozen_at(thermometer(frozen_after="1h"), values)
    assert not frozen_at(thermometer(noise=0), values)
    assert not frozen_at(thermometer(noise=0.01), stuck(np.random.default_rng(0).uniform(0, 120, 200), 900))


def test_a_gap_in_the_readings_and_a_stopped_controller_are_not_stillness():
    track, values = thermometer(), noise(100)
    frozen_at(track, values)
    assert not frozen_at(track, np.full(10, values[-1]), start_s=5000)
    frozen_at(track, np.full(100, values[-1]), start_s=5010)
    track.excuse(5010, 5110)
    assert track.reading(5110).problem is None


def test_two_rare_proofs_are_enough_for_a_fine_signal():
    track, values = thermometer(max_age="10min"), noise(200)
    frozen_at(track, values)
    assert frozen_at(track, np.full(2, values[-1]), every_s=300, start_s=500) == [800]


def test_a_spell_of_bad_quality_does_not_thaw_a_frozen_signal():
    track, values = thermometer(), stuck(noise(100), 60)
    frozen_at(track, values)
    track.take(Sample("TI1", 0.0, 160, Quality.BAD))
    assert frozen_at(track, values[-1:], start_s=161)


@pytest.mark.parametrize("keys", [{}, {"frozen_after": "20s"}])
def test_a_track_restored_at_any_moment_reads_as_one_that_never_stopped(keys):
    values = [None, *stuck(noise(60), 50).tolist(), 999.0, math.nan, 48.0, 48.0]
    whole, restored = thermometer(**keys), thermometer(**keys)
    for at_s, value in enumerate(values):
        saved, restored = json.dumps(restored.state(), allow_nan=False), thermometer(**keys)
        restored.restore(json.loads(saved))
        assert restored.reading(at_s) == whole.reading(at_s)
        for track in (whole, restored):
            track.take(Sample("TI1", value, at_s, Quality.SUSPECT if at_s % 25 == 9 else Quality.GOOD))
        assert restored.state() == whole.state()


def test_a_restored_value_is_held_against_the_new_range_and_carries_no_flag():
    old, same, narrower = thermometer(), thermometer(), thermometer(range=[0, 20])
    frozen_at(old, noise(5))
    old.set_flag(("It is loose.", 4))
    for track in (same, narrower):
        track.restore(old.state())
    assert [track.reading(4).problem for track in (same, narrower)] == [None, "INSTRUMENT_BAD"]


@pytest.mark.parametrize("since_s", [20, 310, 50_000])
def test_a_replay_that_starts_late_knows_what_a_whole_one_does(tmp_path, since_s):
    text = 'format = 1\nname = "oven"\nversion = "1"\ninstruments.TI1 = { range = [-20, 150], unit = "degC" }'
    profile, values = parse_profile(Document("oven", text)), stuck(noise(300).round(1), 50_000)
    pl.DataFrame({"time": np.arange(len(values)), "TI1": values}).write_csv(tmp_path / "oven.csv")
    readings = read_recording(tmp_path / "oven.csv", profile)
    whole, late = thermometer(), thermometer()
    assert frozen_at(whole, values)
    late.restore(states_before(profile, readings, since_s)["TI1"])
    for scan in readings.scans(since_s):
        for sample in scan.samples:
            late.take(sample)
    assert late.state()["learnt"] == pytest.approx(whole.state()["learnt"])
    assert late.reading(readings.end_s) == whole.reading(readings.end_s)


@pytest.mark.parametrize("keys", [{}, {"frozen_after": "1min"}])
@pytest.mark.parametrize(("gap_s", "value", "doubted"), [(900, 51.3, 2), (5, 51.3, 0), (900, 150.0, 0)])
def test_after_a_long_gap_a_noisy_signal_must_be_seen_to_change(keys, gap_s, value, doubted):
    track = thermometer(**keys)
    frozen_at(track, noise(100))
    track.missed()
    assert len(frozen_at(track, np.array([value, value, 51.4, 51.4]), start_s=100 + gap_s)) == doubted


def test_no_healthy_recording_of_real_equipment_is_called_frozen():
    alarms = {}
    for path in [*recording("").glob("*/*.csv"), *recording("").glob("*/*.txt")]:
        table = pl.read_csv(path, separator=";" if path.parent.name == "skab" else ",", infer_schema=False)
        for column in table:
            values = column.str.strip_chars().cast(pl.Float64, strict=False).drop_nulls().to_numpy()
            alarms[path.name, column.name] = frozen_at(thermometer(range=[-1e4, 1e4]), values, every_s=4)
    assert len(alarms) > 50
    assert {name: times for name, times in alarms.items() if times} == {}


def test_a_slowly_sampled_signal_that_never_repeated_is_frozen_after_eight_repeats():
    found = frozen_at(thermometer(max_age="2min"), stuck(noise(100), 10), every_s=30)
    assert found[0] == pytest.approx(30 * 107, abs=30)


@pytest.mark.parametrize("steps_of_noise", [0.5, 1, 2, 5, 20])
def test_chance_repeats_of_a_slowly_sampled_signal_are_not_a_freeze(steps_of_noise):
    for seed in range(10):
        values = (noise(1000, sd=steps_of_noise, level=480, seed=seed).round() / 10).round(1)
        assert not frozen_at(thermometer(max_age="2min"), values, every_s=30)
