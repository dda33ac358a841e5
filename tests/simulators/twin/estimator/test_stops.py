"""Plants whose equations have a stop, behind which a state or a disturbance goes unseen."""

import pytest

from tests.simulators.twin.estimator.rig import Rig, small_plant

LOOP = """[model.disturbances]
load = { value = 0, sd = 10 }
[model.equations]
output = "clip(integral + 3 * (u - x), 0, 100)"
[model.states]
x = { value = 50, sd = 20, rate = "(valve - load - x) / 100" }
valve = { value = 50, sd = 30, rate = "(output - valve) / 4" }
integral = { value = 50, sd = 25, rate = "(output - integral) / 150" }
[instruments.Z]
measures = "valve"
range = [-5, 105]
noise = 0.3
"""


def wide_open(seed):
    """With the declared integral term, the valve would be short of its stop."""
    return Rig(small_plant(LOOP), seed=seed, scan_s=1, x=60, u=72, load=10, valve=100, integral=85)


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_that_goes_in_and_out_of_saturation_stays_trusted_and_inside_the_estimate(seed):
    rig = wide_open(seed)
    for setpoint in (72, 55, 5, 40, 90, 60):
        rig.set(u=setpoint)
        for _ in range(4):
            assert not rig.complaints(15)
            assert rig.knows("integral", 25)
    assert rig.knows("integral", 1) and rig.knows("load", 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_valve_that_is_wide_open_does_not_tell_how_much_more_its_loop_asks_for(seed):
    rig = wide_open(seed).run(10)
    assert rig.sd("integral") > 5 and rig.knows("integral", 25)


def test_a_valve_that_rests_just_short_of_its_stop_does_tell():
    rig = Rig(small_plant(LOOP), scan_s=1, load=47, valve=97, integral=97)
    assert not rig.complaints(60)
    assert rig.knows("integral", 1)


def test_an_upset_between_scans_that_runs_the_plant_into_a_stop_may_have_come_at_any_moment():
    model = """[model.disturbances]
supply = { value = 90, sd = 20 }
[model.states]
x = { value = 50, sd = 20, rate = "(min(u, supply) - x) / 60" }
unseen = { value = 0, sd = 0.01, rate = "(min(u, supply) - 50 - unseen) / 60" }
[instruments.SUPPLY]
measures = "supply"
range = [0, 200]
noise = 0.1"""
    rig = Rig(small_plant(model), scan_s=4).run(120)
    rig.values = rig.model.advance(rig.values, rig.inputs, 3.9)
    rig.now_s, rig.scan_s = rig.now_s + 3.9, 0.1
    rig.set(supply=10)
    rig.scan()
    rig.scan_s = 4
    assert not rig.complaints(24)
    assert rig.knows("x", 1) and rig.knows("unseen", 1)


def test_a_plant_that_was_starved_before_anyone_listened_is_trusted():
    stages = "\n".join(
        f'x{n} = {{ value = 50, sd = 0.5, rate = "(x{n - 1} - x{n}) / 10" }}' for n in range(1, 4)
    )
    model = f"""[model.disturbances]
supply = {{ value = 90, sd = 20 }}
[model.equations]
x0 = "min(u, supply)"
[model.states]
{stages}
x = {{ value = 50, sd = 0.5, rate = "(x3 - x) / 10" }}
[instruments.SUPPLY]
measures = "supply"
range = [0, 200]
noise = 0.1"""
    rig = Rig(small_plant(model), scan_s=1, supply=30, x1=30, x2=30, x3=30, x=30)
    assert not rig.complaints(60)
    assert rig.knows("x", 0.5) and rig.knows("x2", 0.5)


@pytest.mark.parametrize("measures", ["min(u, supply)", "x"])
def test_an_upset_that_no_gauge_shows_until_it_passes_a_stop_is_found(measures):
    model = """[model.disturbances]
supply = { value = 90, sd = 20 }
[model.states]
x = { value = 50, sd = 20, rate = "(min(u, supply) - x) / 60" }"""
    rig = Rig(small_plant(model, f'measures = "{measures}"\nrange = [0, 100]\nnoise = 0.1'), scan_s=1).run(60)
    rig.set(supply=30)
    assert not rig.complaints(30)
    assert rig.knows("supply", 1) and not rig.estimate.doubts
