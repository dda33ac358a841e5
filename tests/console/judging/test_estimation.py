"""What is believed about small plants whose truth is worked out here, apart from the twin."""

import math

import numpy as np
import pytest

from console.engineering.lookback import snapshot_at_end
from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.files import read_recording
from plant_adapters.interface import Quality, Sample, Scan
from simulators.twin.estimate import Doubt
from simulators.twin.model import Model
from tests.console.judging.small import KILN, TANK, profile_of

# The loop's setpoint is SP. It has no integral term in the model, as is usual for a closed-loop lag.
BATH = {
    "instruments": {"TI": {"range": [0, 150], "measures": "T", "noise": 0.1}},
    "actuators": {"SP": {"range": [0, 100], "drives": "setpoint", "initial": 50}},
    "model": {
        "disturbances": {"load": {"value": 0, "sd": 1, "drift": 0.01}},
        "states": {"T": {"value": 50, "sd": 10, "rate": "(setpoint + load - T) / 60"}},
    },
    "consequence": {"horizon": "10min"},
    "envelope": {"hot": {"of": "T", "max": 68}},
}


def bath_rows(seconds, errors, every_s=2):
    """The loop acts on the reading. `errors` gives the thermometer's error from each time on."""
    random, true, error = np.random.default_rng(0), 50.0, 0.0
    for at_s in range(0, seconds, every_s):
        true += (50 - true - error) * -math.expm1(-every_s / 60)
        error = errors.get(at_s, error)
        yield at_s, {"TI": true + error + 0.1 * random.normal(), "SP": 50}


def rows_of(seconds, values, every_s=2):
    random = np.random.default_rng(1)
    for at_s in range(0, seconds, every_s):
        yield at_s, values(at_s, 0.05 * random.normal())


def watch_of(profile, rows=(), builder=None):
    builder = builder or SnapshotBuilder(profile, Model(profile), live=False)
    for at_s, values in rows:
        good = [Sample(tag, value, at_s) for tag, value in values.items() if value is not None]
        bad = [Sample(tag, None, at_s, Quality.BAD) for tag, value in values.items() if value is None]
        builder.feed(Scan(at_s, good + bad))
    return builder


def estimate_of(builder):
    return builder.snapshot(builder.estimation.fed_until_s).estimate


def checked(profile, rows, folder):
    rows = list(rows)
    lines = (",".join("Bad" if v is None else str(v) for v in (at_s, *row.values())) for at_s, row in rows)
    (folder / "r.csv").write_text("\n".join([",".join(["time", *rows[0][1]]), *lines]))
    return snapshot_at_end(profile, Model(profile), read_recording(folder / "r.csv", profile)).estimate


def offset_of(estimate):
    """The largest that has weight enough to block a move."""
    parts = [part for part in estimate.components if part.weight > 0.001]
    return max((by for part in parts for _, by in part.offsets), key=abs, default=0.0)


@pytest.mark.parametrize("every_s", [1, 10])
@pytest.mark.parametrize("size", [-1.2, -6, 40])
def test_a_jump_that_a_loop_hides_stays_in_doubt(size, every_s):
    estimate = estimate_of(watch_of(profile_of(BATH), bath_rows(700, {100: size}, every_s)))
    [doubt] = estimate.doubts
    assert (doubt.instrument, doubt.at_s) == ("TI", 100)
    # The loop may have undone part of it before the first sample showed it.
    assert (
        abs(size) - 0.4
        < -math.copysign(1, size) * offset_of(estimate)
        < abs(size) * math.exp(every_s / 60) + 0.4
    )
    assert estimate.untrusted is None


@pytest.mark.parametrize("errors", [{}, {100: 9, 102: 0}, {100: 9, 104: 0}, {100: -6, 400: 0}])
def test_calm_a_spike_and_a_jump_that_is_undone_leave_no_doubt(errors):
    estimate = estimate_of(watch_of(profile_of(BATH), bath_rows(700, errors)))
    assert not estimate.doubts and not offset_of(estimate)


def test_a_real_upset_is_no_doubt():
    def values(at_s, noise):
        return {"TI": 50 + 8 * -math.expm1(-max(at_s - 100, 0) / 60) + noise, "SP": 50}

    estimate = estimate_of(watch_of(profile_of(BATH), rows_of(400, values, 10)))
    assert not estimate.doubts and estimate.untrusted is None


@pytest.mark.parametrize(("errors", "offset"), [({100: -6}, 6), ({100: -6, 2000: 0}, 0), ({}, 0)])
def test_check_finds_a_jump_however_long_ago(errors, offset, tmp_path):
    estimate = checked(profile_of(BATH), bath_rows(20_000, errors), tmp_path)
    assert offset_of(estimate) == pytest.approx(offset, abs=0.5)


def test_a_doubt_reaches_a_limit_that_the_loop_moves_only_in_time():
    wall = {"model.states.wall": {"value": 100, "sd": 10, "rate": "(2 * T - wall) / 30"}}
    profile = profile_of(BATH, wall | {"envelope.hot": {"of": "wall", "max": 130}})
    assert offset_of(estimate_of(watch_of(profile, bath_rows(600, {100: -6})))) == pytest.approx(12, rel=0.1)


def test_a_small_shift_in_a_lagging_sensor_under_a_loop_is_in_doubt_from_the_start():
    lagging = {"model.states.sensed": {"value": 50, "sd": 10, "rate": "(T - sensed) / 5"}}
    profile = profile_of(BATH, lagging | {"instruments.TI.measures": "sensed"})
    rows = list(bath_rows(500, {100: -1.5}))
    builder = watch_of(profile, rows[:55])
    for later in ((), rows[55:]):
        assert 1.2 < offset_of(estimate_of(watch_of(profile, later, builder))) < 2.5


def test_a_reading_that_comes_back_from_a_silence_shifted_is_in_doubt():
    profile = profile_of(BATH, {"model.disturbances.load.sd": 4})
    rows = (
        (at_s, row | {"TI": None} if 100 <= at_s < 140 else row) for at_s, row in bath_rows(700, {100: -3})
    )
    assert offset_of(estimate_of(watch_of(profile, rows))) > 1.2


def test_a_recalled_doubt_counts_once_and_ends_when_a_person_has_checked():
    profile, rows = profile_of(BATH), list(bath_rows(900, {100: -6}))
    for fed in (rows[:300], rows[200:300]):
        builder = watch_of(profile, fed)
        for _ in range(2):
            builder.estimation.recall(Doubt("TI", 100, -6.0))
        assert builder.estimation.doubts() == (Doubt("TI", 100, -6.0),)
        assert offset_of(estimate_of(builder)) == pytest.approx(6)
        builder.estimation.resolve("TI", 598)
        assert not offset_of(estimate_of(builder))


def test_putting_a_checked_instrument_right_is_no_new_doubt():
    profile, rows = profile_of(BATH), list(bath_rows(900, {100: -6, 600: 0}))
    builder = watch_of(profile, rows[:300])
    builder.estimation.resolve("TI", 599)
    estimate = estimate_of(watch_of(profile, rows[300:310], builder))
    assert not estimate.doubts and not offset_of(estimate) and estimate.untrusted is None
    assert estimate.mean[0] == pytest.approx(rows[309][1]["TI"], abs=0.3)


def test_a_restored_estimation_goes_on_exactly_as_one_that_never_stopped():
    profile, rows = profile_of(BATH), list(bath_rows(1000, {700: -6, 950: 3}))
    running, restarted = watch_of(profile, rows[:352]), watch_of(profile)
    assert restarted.estimation.restore(running.estimation.save())
    ran, went_on = (estimate_of(watch_of(profile, rows[352:], builder)) for builder in (running, restarted))
    assert ran.doubts == went_on.doubts and len(ran.doubts) == 2
    for one, other in zip(ran.components, went_on.components, strict=True):
        assert one.weight == other.weight and np.array_equal(one.spread, other.spread)


@pytest.mark.parametrize(
    ("changes", "is_valid"),
    [
        ({"version": "2", "envelope.hot.max": 70, "instruments.TI.description": "Bath"}, True),
        ({"instruments.TI.noise": 0.2}, False),
        ({"model.states.T.rate": "(setpoint + load - T) / 61"}, False),
        ({"consequence.horizon": "20min"}, False),
    ],
)
def test_a_saved_state_serves_only_the_model_and_instruments_that_it_was_made_for(changes, is_valid):
    saved = watch_of(profile_of(BATH), bath_rows(20, {})).estimation.save()
    assert watch_of(profile_of(BATH, changes)).estimation.restore(saved) == is_valid


def test_a_damaged_saved_state_is_refused():
    profile = profile_of(BATH)
    saved = watch_of(profile, bath_rows(20, {})).estimation.save()
    flipped = saved[:200] + bytes([saved[200] ^ 1]) + saved[201:]
    for data in (b"", b"text", saved[:-30], flipped):
        assert not watch_of(profile).estimation.restore(data)


def test_catching_up_gives_much_the_same_estimate_and_the_same_doubts():
    profile, rows = profile_of(BATH), list(bath_rows(1300, {100: -6}, 1))
    quick = watch_of(profile)
    quick.estimation.catch_up(1300)
    full, caught_up = estimate_of(watch_of(profile, rows)), estimate_of(watch_of(profile, rows, quick))
    assert caught_up.mean == pytest.approx(full.mean, abs=0.1)
    assert offset_of(caught_up) == pytest.approx(offset_of(full), rel=0.05)


@pytest.mark.parametrize(("dead_s", "is_evaluable"), [(0, True), (600, True), (1300, False), (9000, False)])
def test_a_level_that_is_unseen_keeps_its_value_and_in_the_end_is_not_evaluable(
    dead_s, is_evaluable, tmp_path
):
    profile = profile_of(TANK)
    rows = list(rows_of(300 + dead_s, lambda at_s, e: {"LI": 86 + e if at_s < 300 else None, "FC": 10}, 10))
    running = estimate_of(watch_of(profile, rows))
    assert running.mean[0] == pytest.approx(86, abs=3 * np.linalg.norm(running.spread[0])) != 50
    for estimate in (running, checked(profile, rows, tmp_path)):
        assert [unseen.limit for unseen in estimate.unobserved] == ([] if is_evaluable else ["high"])
        assert not is_evaluable or estimate.mean[0] == pytest.approx(86, abs=0.5)


def test_a_limit_stays_evaluable_while_another_instrument_shows_its_quantity():
    profile = profile_of(
        TANK, {"instruments.PI": {"range": [0, 10], "measures": "sqrt(level)", "noise": 0.05}}
    )
    rows = rows_of(2000, lambda _, noise: {"LI": None, "PI": 9 + noise, "FC": 10}, 10)
    estimate = estimate_of(watch_of(profile, rows))
    assert not estimate.unobserved and estimate.mean[0] == pytest.approx(81, abs=0.5)


def test_a_frozen_reading_under_a_loop_leaves_its_limit_not_evaluable():
    profile = profile_of(BATH, {"instruments.TI.frozen_after": "1min"})
    rows = rows_of(300, lambda at_s, noise: {"TI": 50 + noise * (at_s < 100), "SP": 50})
    assert "TI is frozen" in estimate_of(watch_of(profile, rows)).unobserved[0].why


@pytest.mark.parametrize(("stops_s", "is_carried"), [(math.inf, True), (400, False)])
def test_a_trend_is_carried_forward_in_half_of_the_plants_until_it_has_stopped(stops_s, is_carried):
    meter = {"instruments.FI": {"range": [0, 20], "measures": "draw", "noise": 0.05}}
    profile = profile_of(TANK, meter | {"model.disturbances.draw.sd": 1})

    def values(at_s, noise):
        fallen_s = min(max(at_s - 100, 0), stops_s - 100)
        lost = 0.01 * fallen_s * (max(at_s - 100, 0) - fallen_s / 2) / 60
        return {"LI": 50 + lost - noise, "FI": 10 - 0.01 * fallen_s + noise, "FC": 10}

    estimate = estimate_of(watch_of(profile, rows_of(500, values)))
    falling = [part for part in estimate.components if estimate.trends and part.mean[-1] < -0.005]
    assert sum(part.weight for part in falling) == pytest.approx(
        0.5 * is_carried, abs=0.001 + is_carried / 20
    )
    assert not is_carried or falling[0].hypothesis == "draw keeps falling"


def test_a_watched_input_is_filtered_and_one_far_sample_is_both_a_step_and_a_spike():
    meter = {"instruments.FI": {"range": [0, 20], "drives": "out", "noise": 0.05}}
    profile = profile_of(TANK, meter | {"model.states.level.rate": "inflow - out + draw - 10"})
    builder = watch_of(profile, rows_of(300, lambda _, noise: {"LI": 50 - noise, "FI": 10 + noise, "FC": 10}))
    [calm, *_] = estimate_of(builder).components
    assert abs(calm.mean[2] - 10) < 3 * np.linalg.norm(calm.spread[2]) < 0.15
    estimate = estimate_of(watch_of(profile, [(300, {"LI": 50, "FI": 15, "FC": 10})], builder))
    for value in (10, 15):
        assert sum(part.weight for part in estimate.components if abs(part.mean[2] - value) < 0.2) > 0.05


@pytest.mark.parametrize(
    ("is_on", "ends_s"),
    [
        (lambda at_s: at_s >= 40, (240, 240)),
        (lambda at_s: at_s == 40, (240, 240)),
        (lambda _: True, (0, 200)),
        (lambda _: False, None),
    ],
    ids=["held", "reset at once", "on from the first reading", "never on"],
)
def test_a_pulse_is_known_from_the_readings(is_on, ends_s):
    dose = {"actuators.GO": {"type": "boolean", "momentary": True, "pulse": "5min", "drives": "go"}}
    profile = profile_of(TANK, dose | {"model.states.level.rate": "inflow - draw + 0.01 * go"})
    rows = rows_of(102, lambda at_s, noise: {"LI": 50 + noise, "FC": 10, "GO": float(is_on(at_s))})
    assert [pulse[1:] for pulse in estimate_of(watch_of(profile, rows)).pulses] == [ends_s] * bool(ends_s)


@pytest.mark.parametrize("stroke_s", [1e-9, 30, 99])
def test_a_stroke_of_any_declared_speed_is_no_misfit_and_is_known_while_it_may_last(stroke_s):
    profile, true = profile_of(KILN, {"actuators.HC.readback": {"within": "100s"}}), [60.0]

    def values(at_s, noise):
        power = 40 + 60 * min(max(at_s - 100.5, 0) / stroke_s, 1)
        true[0] += (20 + power - true[0]) * -math.expm1(-0.01)
        return {"TI": true[0] + noise, "HC": 100 if at_s >= 100 else 40}

    rows = list(rows_of(210, values, 1))
    builder = watch_of(profile, rows[:121])
    assert estimate_of(builder).strokes == (("power", 40, 20),)
    estimate = estimate_of(watch_of(profile, rows[121:], builder))
    assert not estimate.strokes and not estimate.doubts and estimate.untrusted is None
    assert estimate.mean[1] == pytest.approx(20, abs=0.5)
