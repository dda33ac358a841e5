import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.plant.signals import Signal, WriteRefusedError
from simulators.twin.model import Model


def readings(plant, tag, scans):
    values = []
    for _ in range(scans):
        plant.advance(1)
        values.append(plant.signals()[tag].value)
    return np.array(values)


@pytest.mark.parametrize("seed", range(10))
def test_the_worked_example_starts_calm_and_settled_with_a_hidden_parameter(tank, seed):
    plant = SimulatedPlant(Model(tank), seed=seed)
    first = plant.truth()
    plant.advance(120)
    assert first["heating"] != 0.1
    assert first["T"] == pytest.approx(60, abs=1)
    assert plant.truth()["T"] == pytest.approx(first["T"], abs=0.1)


def test_a_full_spread_draws_from_the_declared_uncertainty(mixer):
    truths = [SimulatedPlant(mixer, seed=seed, spread=1).truth() for seed in range(100)]
    assert np.std([truth["gain"] for truth in truths]) == pytest.approx(0.02, rel=0.25)
    assert np.std([truth["load"] for truth in truths]) == pytest.approx(5, rel=0.25)


@given(st.lists(st.floats(0, 3), max_size=8))
def test_readings_depend_on_the_seed_and_not_on_how_time_is_cut_up(mixer, steps):
    whole, cut, other = (SimulatedPlant(mixer, seed=seed) for seed in (1, 1, 2))
    for step in steps:
        cut.advance(step)
    for plant in (whole, cut, other):
        plant.advance(30 - plant.now_s)
    assert cut.signals()["TI1"].value == pytest.approx(whole.signals()["TI1"].value, abs=1e-4)
    assert other.signals()["TI1"].value != whole.signals()["TI1"].value


def test_an_instrument_has_its_declared_noise(plant):
    assert readings(plant, "TI1", 400).std() == pytest.approx(0.1, rel=0.2)


def test_an_instrument_outside_the_model_is_steady_but_never_looks_frozen(plant):
    assert set(readings(plant, "LI1", 5)) == {50}
    pressures = readings(plant, "PI1", 5)
    assert len(set(pressures)) == 5
    assert pressures == pytest.approx(2, abs=0.01)


def test_a_start_sets_tags_inputs_and_states(mixer):
    truth = SimulatedPlant(mixer, spread=0, start={"HEAT": 60, "cooling": 10, "dosed": 3}).truth()
    assert (truth["T"], truth["COOLER"], truth["dosed"]) == pytest.approx((50, 10, 3), abs=0.01)


def test_a_late_result_shows_the_plant_as_it_was_when_sampled(plant):
    plant.write("HEAT", 80)
    plant.advance(89)
    assert plant.signals()["LAB"][:2] == pytest.approx((40, 60), abs=0.1)
    plant.advance(1)
    result = plant.signals()["LAB"]
    assert (result.sampled_s, result.stamp_s) == (30, 90)
    assert result.value == pytest.approx(80 - 40 * math.exp(-3), abs=0.1)
    assert plant.signals()["HOT"].value == 1


def test_a_momentary_command_acts_for_its_pulse_and_resets_itself(plant):
    plant.write("DOSE", 1)
    plant.advance(5)
    assert plant.truth()["dosed"] == pytest.approx(1.5)
    assert plant.signals()["DOSE"].value == 0


def test_a_separate_read_back_ramps_to_the_written_value(plant):
    plant.write("RAMP", 100)
    plant.advance(5)
    assert (plant.signals()["RAMP"].value, plant.positions()["RAMP"].value) == (100, 50)
    plant.advance(5)
    assert plant.positions()["RAMP"].value == 100


@pytest.mark.parametrize(("tag", "value"), [("HEAT", 101), ("HEAT", math.nan), ("GRADE", 3), ("TI1", 5)])
def test_a_write_that_does_not_fit_is_refused(plant, tag, value):
    with pytest.raises(WriteRefusedError, match=tag):
        plant.write(tag, value)


def test_a_write_in_the_wrong_mode_is_refused(plant):
    plant.inject(Fault(kind="change", target="MODE", value=0))
    with pytest.raises(WriteRefusedError, match="only when"):
        plant.write("HEAT", 50)


def test_a_trip_overrules_writes_until_it_resets(plant):
    plant.write("HEAT", 100)
    plant.advance(19)
    plant.write("HEAT", 100)
    assert plant.tripped == ("too_hot",)
    assert plant.inputs | {"dose": 0} == {"heat": 0, "cooling": 20, "dose": 0}
    plant.advance(20)
    assert (plant.tripped, plant.inputs["cooling"], plant.inputs["heat"]) == ((), 0, 0)


def test_a_restored_plant_repeats_itself_while_its_clock_runs_on(plant):
    plant.inject(Fault(kind="change", target="load", value=10, at="5s"))
    saved = plant.save()
    first = readings(plant, "TI1", 20)
    for now_s in (40, 60):
        plant.restore(saved)
        assert list(readings(plant, "TI1", 20)) == list(first)
        assert (plant.now_s, plant.signals()["TI1"].stamp_s, plant.elapsed_s) == (now_s, now_s, 20)


def test_an_unknown_name_in_a_start_is_refused_with_the_nearest(mixer):
    with pytest.raises(InputError, match="Did you mean 'load'"):
        SimulatedPlant(mixer, start={"laod": 1})


def test_equations_that_fail_make_their_readings_bad(plant):
    plant.inject(Fault(kind="change", target="gain", value=1e308))
    plant.advance(1)
    assert plant.has_failed
    assert (plant.signals()["TI1"].status, plant.signals()["LI1"].status) == ("bad", "good")


def test_a_profile_with_no_model_can_be_simulated():
    text = 'format = 1\nname = "bare"\nversion = "1"\n[actuators.A]\nrange = [0, 10]\n'
    plant = SimulatedPlant(Model(parse_profile(Document("bare", text))))
    plant.write("A", 7)
    plant.advance(2)
    assert plant.signals() == {"A": Signal(7, 2)}
