import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators.twin.estimator import Estimator, Measurement
from tests.simulators.twin.estimator.rig import TANK, Rig, model_of, silent
from tests.tank import tank_text

UNMEASURED_FEED = tank_text(('measures = "feed"\n', ""))


def test_there_is_no_estimate_before_the_first_scan():
    with pytest.raises(ArithmeticError, match="no readings"):
        Estimator(model_of(TANK)).estimate(0.0)


def test_one_scan_gives_a_usable_estimate_with_no_warm_up():
    rig = Rig(T=75, feed=30).run(2)
    assert rig.knows("T", 0.7) and rig.knows("feed", 0.7)
    assert rig.sd("heating") == pytest.approx(0.005, rel=0.05)
    assert rig.untrusted is None


def test_an_uncertain_parameter_is_learned():
    assert Rig(heating=0.11).run(900).knows("heating", 0.0012)


def test_hours_of_calm_leave_three_percent_of_a_parameters_declared_spread():
    assert Rig(scan_s=10).run(3 * 3600).sd("heating") >= 0.0299 * 0.005


def test_the_floor_of_a_disturbance_does_not_contradict_a_gauge_that_reads_it_closely():
    rig = Rig(tank_text(("sd = 15, drift = 0.05", "sd = 40")), scan_s=10).run(600)
    noise = rig.model.profile.instruments["FI102"].noise_sd
    assert rig.sd("feed") > 0.9 * noise and rig.knows("feed", 2 * noise)
    assert rig.run(30, FI102=silent).sd("feed") >= 0.0299 * 40


@pytest.mark.parametrize(("calm_s", "scan_s"), [(480, 6), (8 * 3600, 6)])
def test_a_step_in_an_unmeasured_disturbance_is_tracked_however_long_the_calm(calm_s, scan_s):
    rig = Rig(UNMEASURED_FEED, scan_s=scan_s).run(calm_s)
    rig.set(feed=25)
    assert not rig.complaints(120)
    assert rig.knows("feed", 4)


def test_a_step_in_a_constant_is_tracked_within_two_minutes():
    rig = Rig().run(1200)
    rig.set(heating=0.11)
    assert not rig.complaints(120)
    assert rig.knows("heating", 0.004) and rig.mean("heating") > 0.105


def test_a_measured_disturbance_may_step_far_beyond_its_declared_spread():
    rig = Rig(tank_text(("sd = 15", "sd = 0.5"))).run(300)
    rig.set(feed=25)
    assert not rig.complaints(240)
    assert rig.knows("feed", 2)


def test_a_ramping_disturbance_is_followed():
    rig = Rig().run(300)
    for feed in np.linspace(50, 20, 50):
        rig.set(feed=feed)
        assert not rig.complaints(6)
    assert rig.error("feed") < 1.5


def test_a_declared_bias_is_not_averaged_away():
    rig = Rig(tank_text(("noise = 0.2", "bias = 2\nnoise = 0.2"))).run(600, TI101=lambda t: t + 2.5)
    assert rig.sd("T") > 1 and rig.knows("T", 2)
    assert rig.untrusted is None


def test_a_silent_instrument_widens_the_estimate():
    heard, unheard = Rig().run(900), Rig().run(600).run(300, FI102=silent)
    assert unheard.sd("feed") > 2 * heard.sd("feed")


def test_retracting_a_frozen_instrument_is_as_if_it_had_been_silent():
    frozen, quiet = Rig().run(300), Rig().run(300)
    for rig, reading in ((frozen, lambda _: 50.1), (quiet, silent)):
        rig.set(feed=25)
        rig.complaints(90, FI102=reading)
    frozen.estimator.retract("FI102", 301)
    assert frozen.knows("feed", 5)
    assert frozen.mean("feed") == pytest.approx(quiet.mean("feed"), abs=1)


def test_a_late_sample_counts_at_the_time_that_it_was_taken():
    rig = Rig(feed=25).run(60, TI101=silent, TI104=silent)
    taken_s, value = rig.now_s, rig.values[0, 0]
    rig.run(300, TI101=silent, TI104=silent)
    rig.estimator.observe(rig.now_s, rig.inputs, [Measurement("TI101", value, taken_s)])
    assert rig.values[0, 0] > value + 5
    assert rig.knows("T", 2)


def test_a_move_made_while_an_input_was_unreadable_does_not_spoil_the_constants():
    rig = Rig().run(600, unreadable=()).run(2, unreadable=["quench"])
    rig.set(quench=80)
    rig.run(120, unreadable=["quench"])
    assert not rig.complaints(60)
    assert rig.knows("heating", 0.003) and rig.knows("T", 0.7)


@pytest.mark.parametrize("gap_s", [600, 3600, 30 * 86400])
def test_after_a_gap_the_estimate_is_wide_and_then_recovers_at_once(gap_s):
    rig = Rig().run(300)
    rig.set(feed=35)
    rig.values = rig.model.advance(rig.values, rig.inputs, gap_s)
    rig.now_s += gap_s
    assert rig.sd("feed") > 5
    assert not rig.complaints(12)
    assert rig.knows("T", 0.7) and rig.knows("feed", 2)


def test_the_estimate_does_not_depend_on_when_earlier_ones_were_asked_for():
    asked, left = Rig(seed=3), Rig(seed=3)
    for rig, go in ((asked, Rig.complaints), (left, Rig.run)):
        go(rig, 120)
        rig.set(feed=30, steam=30)
        go(rig, 6, TI101=lambda t: t + 9)
        go(rig, 60)
    assert np.array_equal(asked.estimate.mean, left.estimate.mean)
    assert np.array_equal(asked.estimate.spread, left.estimate.spread)


def test_memory_stops_growing():
    rig = Rig(tank_text(('horizon = "60min"', 'horizon = "5min"')), scan_s=5)
    first, _, third = (len(pickle.dumps(rig.run(900).estimator.state())) for _ in range(3))
    assert third < 1.3 * first
    assert len(rig.estimator._banks) < 20


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.0, 1e-9, 1.0, 40.0, 5000.0, -3.0]),
            st.none() | st.floats(0, 100),
            st.sampled_from(["TI101", "TI104", "FI102", "ZI103", "LI106"]),
            st.floats(-1e6, 1e6) | st.just(float("nan")),
            st.sampled_from([0.0, 3.0, 900.0, -5.0]),
        ),
        min_size=1,
        max_size=25,
    )
)
def test_any_stream_gives_a_finite_estimate(stream):
    estimator, now_s = Estimator(model_of(TANK)), 0.0
    for wait_s, steam, name, value, late_s in stream:
        now_s += wait_s
        estimator.observe(now_s, {"steam": steam, "quench": 0.0}, [Measurement(name, value, now_s - late_s)])
        estimate = estimator.estimate(now_s)
        assert np.isfinite(estimate.mean).all() and np.isfinite(estimate.spread).all()
