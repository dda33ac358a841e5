import typing

import pytest

from profiles.errors import InputError
from profiles.schema.simulation import Fault, FaultKind
from simulators.plant.faults import describe


@pytest.mark.parametrize(("kind", "status"), [("stale", "stale"), ("bad", "bad"), ("freeze", "good")])
def test_a_lost_instrument_holds_its_last_value_until_it_is_restored(plant, kind, status):
    last = plant.signals()["TI1"].value
    plant.inject(Fault(kind=kind, target="TI1"))
    plant.write("HEAT", 80)
    plant.advance(60)
    assert (plant.signals()["TI1"].value, plant.signals()["TI1"].status) == (last, status)
    plant.clear("TI1")
    plant.advance(1)
    assert plant.signals()["TI1"][:3] == (pytest.approx(80, abs=1), 61, "good")


@pytest.mark.parametrize(("kind", "reading"), [("shift", 53), ("drift", 56)])
def test_an_offset_changes_the_reading_and_not_the_truth(plant, kind, reading):
    plant.inject(Fault(kind=kind, target="LI1", value=3))
    plant.advance(120)
    assert (plant.signals()["LI1"].value, plant.truth()["LI1"]) == (reading, 50)


def test_a_stuck_valve_takes_the_write_and_moves_only_once_freed(plant):
    plant.inject(Fault(kind="stuck", target="HEAT", lasts="10s"))
    assert plant.command({"HEAT": 60})
    plant.advance(9)
    assert (plant.signals()["HEAT"].value, plant.inputs["heat"]) == (60, 40)
    plant.advance(1)
    assert plant.inputs["heat"] == 60


@pytest.mark.parametrize(("lands_after_s", "in_the_end"), [(None, 40), (8, 60)])
def test_an_unanswered_write_lands_late_or_never(plant, lands_after_s, in_the_end):
    plant.inject(Fault(kind="no_answer", target="HEAT", value=lands_after_s))
    assert not plant.command({"HEAT": 60})
    plant.advance(7)
    assert plant.inputs["heat"] == 40
    plant.advance(2)
    assert plant.inputs["heat"] == in_the_end


def test_a_stopped_controller_serves_good_values_and_reads_back_writes_that_do_nothing(plant):
    plant.inject(Fault(kind="controller_stopped"))
    before = plant.heartbeat, plant.signals()["TI1"]
    plant.command({"HEAT": 60})
    plant.advance(10)
    assert (plant.heartbeat, plant.signals()["TI1"]) == before
    assert (plant.signals()["HEAT"].value, plant.inputs["heat"]) == (60, 40)


def test_a_change_waits_for_its_time_ramps_and_is_undone_when_it_ends(plant):
    plant.inject(Fault(kind="change", target="gain", value=2, at="10s", over="10s", lasts="20s"))
    gains = []
    for _ in range(6):
        plant.advance(5)
        gains.append(plant.truth()["gain"])
    assert gains == [1, 1, 1.5, 2, 2, 1]


def test_a_fault_waits_for_its_condition(plant):
    plant.inject(Fault(kind="link_lost", when="T > 50"))
    plant.advance(30)
    assert plant.link_is_up
    plant.write("HEAT", 80)
    plant.advance(30)
    assert not plant.link_is_up


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"kind": "stale", "target": "TI2"}, "Did you mean 'TI1'"),
        ({"kind": "stuck", "target": "TI1"}, "not an actuator"),
        ({"kind": "change", "target": "TI1", "value": 1}, "measures nothing"),
        ({"kind": "shift", "target": "MODE", "value": 1}, "numeric instrument"),
        ({"kind": "link_lost", "when": "TI1 > 1"}, "sees the model"),
    ],
)
def test_a_fault_that_does_not_suit_the_plant_is_refused(plant, fault, words):
    with pytest.raises(InputError, match=words):
        plant.inject(Fault(**fault))


def test_each_kind_of_fault_has_words_of_its_own(plant):
    kinds = typing.get_args(FaultKind)
    assert len({describe(Fault(kind=k, target="TI1", value=1), plant.profile) for k in kinds}) == len(kinds)
