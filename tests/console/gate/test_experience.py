import pytest

from console.gate.experience import check_move_experience, check_plant_experience
from console.records.codes import Code
from tests.console.gate.cases import snapshot, tank_with

TWIN = {"weights": {"TI101": 1.0}, "offset": 0.5, "within": 2.0}
COVERED = {
    "FI102": {"seen": [24, 30], "edges": [20, 35]},
    "TI101": {"seen": [60, 80], "edges": [40, 100]},
    "TI104": {"seen": [60, 80], "edges": [40, 100], "relation": TWIN},
    "FV103": {"seen": [30, 50], "edges": [25, 55], "largest_move": 12},
    "HV105": {"seen": [0, 0], "edges": [-2, 2], "largest_move": 0},
}


def learnt(**changes):
    return tank_with({"experience": {"history": "9d", "memory": "1h", "tags": COVERED | changes}})


def subjects(findings):
    findings = list(findings)
    assert all(finding.code is Code.OUTSIDE_EXPERIENCE for finding in findings)
    return [finding.subject for finding in findings]


@pytest.mark.parametrize(
    ("values", "problems", "outside"),
    [
        ({}, {}, []),
        ({"FI102": 20}, {}, []),
        ({"FI102": 35}, {}, []),
        ({"FI102": 19.9}, {}, ["FI102"]),
        ({"FI102": 35.1}, {}, ["FI102"]),
        ({"FI102": 0}, {"FI102": "INSTRUMENT_FROZEN"}, ["FI102"]),
        ({"FI102": None}, {"FI102": "INSTRUMENT_BAD"}, []),
        ({"HV105": 30}, {}, ["HV105"]),
        ({"TI104": 76.5}, {}, []),
        ({"TI104": 76.6}, {}, ["TI104"]),
        ({"TI104": 72.4}, {}, ["TI104"]),
        ({"TI104": 90}, {"TI101": "INSTRUMENT_STALE"}, []),
        ({"TI101": 101}, {}, ["TI101"]),
    ],
)
def test_the_plant_must_stand_as_it_did_in_the_history(values, problems, outside):
    assert subjects(check_plant_experience(learnt(), snapshot(values, problems))) == outside


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"FV103": 52, "HV105": 0}, None),
        ({"FV103": 28}, None),
        ({"FV103": 52.1}, "would move by 12.1 %. The history supports moves of up to 12 %"),
        ({"FV103": 24}, "would be at 24 %, and the model's history covered only 30 % to 50 %"),
        ({"HV105": 1}, "never moved in the history"),
    ],
)
def test_a_move_must_be_like_those_in_the_history(values, words):
    found = list(check_move_experience(learnt(), snapshot(), values))
    assert subjects(found) == ([*values] if words else [])
    assert all(words in finding.message for finding in found)


def test_an_actuator_with_no_largest_move_may_go_anywhere_within_its_edges():
    profile = learnt(FV103={"seen": [30, 50], "edges": [25, 55]})
    assert not subjects(check_move_experience(profile, snapshot(), {"FV103": 55}))


def test_a_relation_that_the_plant_has_left_is_not_blamed_on_a_move_of_nothing():
    plant = snapshot({"TI104": 76.6})
    assert subjects(check_plant_experience(learnt(), plant)) == ["TI104"]
    assert subjects(check_move_experience(learnt(), plant, {})) == []


def test_written_equations_have_no_edge():
    plant = snapshot({"FI102": 0})
    assert not subjects(check_plant_experience(tank_with(), plant))
    assert not subjects(check_move_experience(tank_with(), plant, {"FV103": 100}))


def test_heavy_tails_widen_the_model_only_for_small_risks():
    experience = tank_with({"experience": {"history": "9d", "memory": "1h", "tail": 2}}).experience
    assert [experience.widening(risk) for risk in (0.3, 0.05, 0.001)] == pytest.approx([1, 1, 2])
    assert 1 < experience.widening(0.01) < 2 < experience.widening(1e-4)
