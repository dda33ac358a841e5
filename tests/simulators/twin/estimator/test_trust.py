import math
from itertools import count

import pytest

from tests.simulators.twin.estimator.rig import Rig, silent
from tests.tank import tank_text

EXACT = tank_text(*((f"noise = {noise}", "noise = 0") for noise in (0.2, 0.3, 0.1)))


def both(change):
    return {"TI101": change, "TI104": change}


def lagging(lag_s, scan_s=2):
    shown = []

    def read(value):
        shown[:] = [value + math.exp(-scan_s / lag_s) * (shown[0] - value) if shown else value]
        return shown[0]

    return read


def complaints_through_an_upset(rig, **spoil):
    found = rig.complaints(300, **spoil)
    rig.set(feed=25)
    found |= rig.complaints(300, **spoil)
    rig.set(steam=15)
    return found | rig.complaints(300, **spoil)


@pytest.mark.parametrize(
    ("noise", "spoil"),
    [
        (1, {}),
        (3, {}),
        (0, {}),
        (0.3, dict.fromkeys(["TI101", "TI104", "FI102", "ZI103"], round)),
        (1, {"TI101": lagging(10), "TI104": lagging(20), "FI102": lagging(4), "ZI103": lagging(5)}),
        (1, {"TI104": lambda t: t + 2.5}),
    ],
    ids=["noise", "more noise than declared", "no noise", "quantised", "lagging", "miscalibrated"],
)
def test_ordinary_imperfections_raise_no_alarm(noise, spoil):
    rig = Rig(noise=noise)
    assert not complaints_through_an_upset(rig, **spoil)
    assert (rig.knows("T", 2) or rig.error("T") < 0.3) and rig.knows("feed", 2)


def test_instruments_declared_noiseless_raise_no_alarm():
    rig = Rig(EXACT)
    assert not complaints_through_an_upset(rig, **both(lambda t: round(t, 2)))
    assert rig.error("T") < 0.05


@pytest.mark.parametrize("instrument", ["TI101", "FI102", "ZI103"])
def test_one_spike_raises_no_alarm_and_leaves_no_trace(instrument):
    rig, clean = Rig().run(300), Rig().run(306)
    assert rig.run(2, **{instrument: lambda value: value + 40}).untrusted is None
    assert rig.run(4).untrusted is None
    assert rig.estimate.mean == pytest.approx(clean.estimate.mean, rel=0.005)
    assert rig.sd("heating") < 1.2 * clean.sd("heating")


def test_a_jump_that_no_equation_allows_is_untrusted_until_the_readings_fit_again():
    rig = Rig().run(300)
    rig.set(T=75)
    assert "has moved in a way that the model cannot explain" in rig.run(10).untrusted
    assert rig.run(300).untrusted is None
    assert rig.knows("T", 1.5)


@pytest.mark.parametrize("calm_s", [2, 4, 10, 300])
def test_a_jump_that_two_gauges_agree_on_is_a_fresh_start_within_seconds(calm_s):
    rig = Rig().run(calm_s)
    rig.set(T=74, feed=25)
    assert rig.run(6).untrusted
    assert not rig.run(2).complaints(120)
    assert rig.knows("T", 1) and rig.knows("feed", 1)


def test_a_plant_that_keeps_jumping_stays_untrusted():
    rig = Rig().run(60)
    for temperature in (75, 60, 80, 65, 50):
        rig.set(T=temperature)
        assert rig.run(4).untrusted and rig.run(4).untrusted


def test_a_valve_that_is_quicker_than_declared_raises_no_alarm():
    rig = Rig().run(60)
    for steam in (20, 35, 45):
        rig.set(steam=steam, opening=steam)
        assert not rig.complaints(30)
    assert rig.knows("T", 1) and rig.knows("opening", 1)


def test_silence_does_not_restore_trust():
    rig = Rig().run(300)
    rig.set(T=75)
    assert rig.run(10).run(900, **both(silent), FI102=silent, ZI103=silent).untrusted


def test_a_parameter_far_outside_its_declared_spread_is_untrusted_until_it_returns():
    rig = Rig().run(300)
    rig.set(heating=0.2)
    assert rig.run(60).untrusted
    assert all(rig.run(10).untrusted for _ in range(40))
    rig.set(heating=0.1)
    assert rig.run(400).untrusted is None
    assert rig.knows("heating", 0.004)


def test_an_oscillation_that_the_model_lacks_is_untrusted():
    rig, scans = Rig().run(120), count()
    swinging = both(lambda t: t + 5 * math.sin(next(scans) / 30))
    rig.run(60, **swinging)
    assert all(rig.run(10, **swinging).untrusted for _ in range(30))


def test_a_shifted_instrument_is_named_until_it_is_taken_out():
    rig = Rig().run(300).run(300, TI104=lambda t: t - 15)
    assert rig.untrusted.startswith("TI104 (Tank temperature, second element) reads too low")
    assert rig.run(240, TI104=silent).untrusted is None
    assert rig.knows("T", 1)


@pytest.mark.parametrize("shift", [-15, -6, 6])
def test_a_shift_in_the_only_thermometer_is_untrusted_or_inside_the_estimate(shift):
    rig = Rig().run(300, TI104=silent)
    for _ in range(20):
        rig.run(30, TI104=silent, TI101=lambda t: t + shift)
        assert rig.untrusted or rig.error("T") < 3.2 * rig.sd("T")


@pytest.mark.parametrize("others", [{}, {"TI104": silent}], ids=["one of two", "the only one"])
@pytest.mark.parametrize("shift", [-15, 6, 45])
@pytest.mark.parametrize(
    ("scans_to_return", "clears_s"), [(1, 180), (100, 900)], ids=["at once", "creeping back"]
)
def test_a_shifted_thermometer_is_untrusted_until_it_is_put_right(others, shift, scans_to_return, clears_s):
    rig = Rig(scan_s=6)
    rig.values = rig.model.advance(rig.values, rig.inputs, 7200)
    rig.run(300, **others)
    assert all(rig.run(60, **others, TI101=lambda t: t + shift).untrusted for _ in range(20))
    for left in reversed(range(scans_to_return)):
        rig.scan(**others, TI101=lambda t, left=left: t + shift * left / scans_to_return)
    if others and scans_to_return > 1:
        # A loop that hid the shift would give the same readings, so it takes a person to end the doubt.
        assert rig.estimate.doubts
        rig.estimator.resolve("TI101", rig.now_s)
    assert not rig.run(clears_s, **others).complaints(300, **others)
    assert rig.knows("T", 3) and rig.knows("heating", 0.007) and not rig.estimate.doubts
