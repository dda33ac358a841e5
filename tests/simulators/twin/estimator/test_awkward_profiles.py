import numpy as np
import pytest

from simulators.twin.draws import Plants, draw
from tests.simulators.twin.estimator.rig import Rig, small_plant

LAG = '[model.states]\nx = {{ value = 50, {}rate = "(u - x) / 60" }}'


def test_a_state_with_no_sd_takes_its_first_reading():
    rig = Rig(small_plant(LAG.format("")), scan_s=1, x=80)
    assert not rig.complaints(60)
    assert rig.error("x") < 0.2


def test_a_prior_that_only_says_unknown_leaves_no_wide_floor():
    rig = Rig(small_plant(LAG.format("sd = 1e6, ")), scan_s=1, x=80).run(10)
    assert rig.knows("x", 1.1) and rig.untrusted is None


def test_a_wide_prior_behind_a_curved_instrument_converges():
    gauge = 'measures = "exp(x / 10)"\nrange = [0, 10000]\nnoise = 1'
    rig = Rig(small_plant(LAG.format("sd = 40, "), gauge), scan_s=1, x=88)
    assert not rig.complaints(6)
    assert rig.error("x") < 0.3


def test_an_unstable_plant_is_tracked_as_it_runs_away():
    model = """[model.parameters]
k = { value = 0.02, sd = 0.005 }
[model.states]
x = { value = 50, sd = 10, rate = "k * (x - u)" }"""
    rig = Rig(small_plant(model), scan_s=1, x=50.5, k=0.028)
    assert not rig.complaints(150)
    assert rig.knows("k", 0.001) and rig.knows("x", 0.5)


def test_a_stiff_plant_with_a_state_that_nothing_sees_keeps_that_state_as_declared():
    model = """[model.disturbances]
load = { value = 0, sd = 5 }
[model.states]
fast = { value = 50, sd = 20, rate = "(u + load - fast) * 1e5" }
x = { value = 50, sd = 20, rate = "(fast - x) / 30" }
unseen = { value = 1, sd = 2, rate = "0" }"""
    rig = Rig(small_plant(model), scan_s=1, load=7)
    assert not rig.complaints(180)
    assert rig.knows("load", 0.5)
    assert rig.sd("unseen") == pytest.approx(2, rel=0.05)


def test_reopening_again_and_again_does_not_widen_what_cannot_be_told_apart():
    model = """[model.parameters]
a = { value = 0, sd = 3 }
b = { value = 0, sd = 3 }
[model.states]
x = { value = 50, sd = 20, rate = "(u + a + b - x) / 10" }"""
    rig = Rig(small_plant(model), scan_s=1)
    for step in range(10):
        rig.set(a=5 * (step % 2))
        rig.run(40)
    assert rig.knows("a", 7) and rig.mean("a") + rig.mean("b") == pytest.approx(5, abs=0.5)


def test_a_tank_that_drains_to_its_bound_stays_within_it():
    model = """[model.parameters]
outlet = { value = 0.5, sd = 0.1, min = 0 }
[model.states]
x = { value = 25, sd = 20, min = 0, rate = "u / 20 - outlet * sqrt(x)" }"""
    rig = Rig(small_plant(model), scan_s=1).run(30)
    rig.set(u=0)
    assert not rig.complaints(90, X=lambda level: max(level, 0))
    assert draw(rig.model, rig.estimate)[0].min() >= 0 and rig.error("x") < 0.2


def test_a_saturated_reading_does_not_pin_the_estimate_to_the_end_of_the_range():
    model = """[model.parameters]
gain = { value = 1.5, sd = 0.1 }
[model.states]
x = { value = 75, sd = 20, rate = "(gain * u - x) / 60" }"""
    rig = Rig(small_plant(model), scan_s=1).run(120)
    rig.set(u=90)
    assert not rig.complaints(240, X=lambda x: min(x, 100))
    assert rig.mean("x") > 125 and rig.knows("x", 10)


def test_a_switch_alone_tells_which_side_of_its_setting_the_plant_is_on():
    model = """[model.disturbances]
load = { value = 0, sd = 10 }
[model.states]
x = { value = 50, sd = 10, rate = "(u + load - x) / 20" }"""
    rig = Rig(small_plant(model, 'measures = "x > 60"\ntype = "boolean"'), scan_s=1, x=65, load=15)
    assert not rig.complaints(180)
    assert rig.mean("x") > 60 and rig.knows("x", 10)


def test_a_switch_that_no_plausible_plant_would_trip_is_untrusted():
    text = small_plant(LAG.format("sd = 1, "), 'measures = "x > 90"\ntype = "boolean"')
    assert "X has moved" in Rig(text, scan_s=1).run(30).run(20, X=lambda _: 1.0).untrusted


def test_a_plant_seen_only_through_a_delay_is_tracked():
    model = """[model.disturbances]
load = { value = 0, sd = 10 }
[model.states]
x = { value = 50, sd = 20, rate = "(u + load - x) / 60" }"""
    text = small_plant(model, 'measures = "delay(x, 20)"\nrange = [0, 100]\nnoise = 0.1')
    rig = Rig(text, scan_s=1, x=70, load=20)
    assert not rig.complaints(60)
    rig.set(load=0)
    assert not rig.complaints(120)
    assert rig.knows("x", 1) and rig.knows("load", 2)


@pytest.mark.parametrize("model", ["[model.parameters]\nx = 50", LAG.format("sd = 5, ")])
@pytest.mark.parametrize("gauge", ["range = [0, 100]", 'measures = "x"\nrange = [0, 100]'])
def test_a_model_with_no_states_or_no_instruments_still_has_an_estimate(model, gauge):
    rig = Rig(small_plant(model, gauge), scan_s=1).run(10)
    assert np.allclose(draw(rig.model, rig.estimate).mean(), 50, atol=0.5) and rig.untrusted is None


def test_a_model_that_gives_no_number_has_no_estimate():
    rig = Rig(small_plant(LAG.format("sd = 5, "), 'measures = "log(-x)"\nrange = [0, 100]'), scan_s=1)
    with pytest.raises(ArithmeticError, match="no finite value"):
        rig.run(5, X=lambda _: 3.0).estimator.estimate(5)


def test_fitting_noise_on_a_quick_state_with_drift_does_not_bend_its_parameter():
    model = """[model.parameters]
speed = { value = 1.5, sd = 0.05 }
[model.states]
x = { value = 50, sd = 20, drift = 2, rate = "speed * (u - x)" }"""
    rig = Rig(small_plant(model), scan_s=1)
    assert not rig.complaints(400)
    assert rig.error("speed") < 0.03


def test_the_drift_of_a_stable_state_still_shows_at_the_end_of_the_horizon():
    model = """[model.parameters]
load = { value = 0, sd = 10 }
[model.states]
x = { value = 50, sd = 20, drift = 0.5, rate = "(u + load - x) / 32" }
[envelope.high]
of = "x"
max = 90"""
    rig = Rig(small_plant(model), scan_s=1).run(600)
    stationary_sd = 0.5 * (32 / 2) ** 0.5
    ends = Plants(rig.model, rig.estimate, rig.inputs).plain.trace(()).limits["high"][-1]
    assert 0.9 * stationary_sd < ends.std() < 2 * stationary_sd


def test_a_hidden_state_declared_for_other_settings_is_not_blamed_on_a_parameter():
    model = """[model.parameters]
gain = { value = 1, sd = 0.01 }
[model.states]
x = { value = 50, sd = 20, rate = "(gain * upstream - x) / 60" }
upstream = { value = 50, sd = 1, rate = "(u - upstream) / 100" }"""
    rig = Rig(small_plant(model), scan_s=1, u=80, x=80, upstream=80)
    assert not rig.complaints(60)
    assert rig.knows("upstream", 2) and rig.knows("gain", 0.011)


def test_an_exact_model_that_its_only_gauge_steadily_contradicts_is_untrusted():
    rig = Rig(small_plant(LAG.format("sd = 5, ")), scan_s=1)
    assert "X reads too high" in rig.run(600, X=lambda x: x + 2.5).untrusted


def test_a_first_reading_far_from_the_declared_state_is_evidence_of_an_upset():
    model = """[model.disturbances]
load = { value = 0, sd = 5 }
[model.states]
x = { value = 50, sd = 10, rate = "(u + load - x) / 240" }"""
    rig = Rig(small_plant(model), scan_s=1, x=85, load=35).run(10)
    assert rig.knows("load", 20) and rig.untrusted is None


def test_an_upset_that_takes_the_plant_past_a_stop_is_explained():
    model = """[model.disturbances]
supply = { value = 90, sd = 20 }
[model.states]
x = { value = 50, sd = 20, rate = "(u - x) / 60" }
[instruments.SUPPLY]
measures = "supply"
range = [0, 200]
noise = 1"""
    rig = Rig(small_plant(model, 'measures = "min(x, supply)"\nrange = [0, 100]\nnoise = 0.1'), scan_s=1).run(
        60
    )
    rig.set(supply=20)
    assert not rig.complaints(30)
    assert rig.knows("supply", 1) and rig.knows("x", 1)
