import typing

import pytest

from console.gate.evidence import check_evidence
from console.gate.record import read_record
from plant_adapters.readings import Problem
from tests.console.gate.cases import HALVE, HOT, QUENCH, findings, grounds, snapshot, tank_with

OWN_PROBLEMS = [problem for problem in typing.get_args(Problem) if problem.startswith("INSTRUMENT")]


def test_a_sound_move_on_healthy_instruments_fails_nothing(tank):
    assert grounds(tank, HALVE) == []


@pytest.mark.parametrize("problem", OWN_PROBLEMS)
@pytest.mark.parametrize("tag", ["TI101", "FV103"])
def test_an_unhealthy_instrument_or_actuator_is_named_with_its_owner(tank, problem, tag):
    [finding] = findings(tank, HALVE, snapshot(problems={tag: problem}))
    assert (finding.tier, finding.code, finding.subject) == ("T1", problem, tag)
    assert (finding.owner, finding.message) == ("instrument technician", f"{tag} is unwell.")


def test_an_instrument_matters_only_if_it_is_cited_observed_or_needed(tank):
    plant = snapshot(problems={"TI104": "INSTRUMENT_BAD"})
    assert grounds(tank, HALVE, plant) == []
    expected = [("INSTRUMENT_BAD", "TI104")]
    assert grounds(tank, HALVE | {"evidence": ["TI101", "FI102", "TI104"]}, plant) == expected
    assert grounds(tank, HALVE | {"observed": {"TI104": 74}}, plant) == expected


def test_leaving_a_stale_instrument_out_of_the_evidence_hides_nothing(tank):
    plant = snapshot(problems={"FI102": "INSTRUMENT_STALE"})
    expected = [("INSTRUMENT_STALE", "FI102"), ("EVIDENCE_MISSING", "FI102")]
    assert grounds(tank, HALVE | {"evidence": ["TI101"]}, plant) == expected


def test_an_instrument_that_only_a_precondition_reads_must_be_healthy():
    profile = tank_with({"actions.open_quench.evidence": []})
    plant = snapshot(problems={"LI106": "INSTRUMENT_FROZEN"})
    assert grounds(profile, QUENCH | {"evidence": []}, plant, approved=True) == [
        ("INSTRUMENT_FROZEN", "LI106"),
        ("PRECONDITION_FAILED", "LI106 > 20"),
    ]


def test_every_argument_of_a_method_must_be_healthy_though_one_alone_is_moved():
    method = {"object": "s=Tank", "node": "s=Move"}
    profile = tank_with({"actuators.FV103.method": method, "actuators.HV105.method": method})
    assert grounds(profile, HALVE, snapshot(problems={"HV105": "INSTRUMENT_BAD"})) == [
        ("INSTRUMENT_BAD", "HV105")
    ]


@pytest.mark.parametrize(
    ("problem", "subject"),
    [("LINK_LOST", "link"), ("CONTROLLER_STOPPED", "controller"), ("SERVER_NOT_READY", "server")],
)
def test_a_lost_link_or_stopped_controller_is_one_finding(tank, problem, subject):
    assert grounds(tank, HALVE, snapshot(problems=dict.fromkeys(HOT, problem))) == [(problem, subject)]


def test_a_tag_missing_from_the_snapshot_is_unhealthy(tank):
    assert [subject for _, subject in grounds(tank, HALVE, snapshot(readings={}))] == [
        "TI101",
        "FI102",
        "FV103",
    ]


@pytest.mark.parametrize(("seen", "passes"), [(81.5, True), (81.51, False), (66.5, True), (66.49, False)])
def test_an_observation_must_be_within_a_twentieth_of_range(tank, seen, passes):
    expected = [] if passes else [("OBSERVATION_MISMATCH", "TI101")]
    assert grounds(tank, HALVE | {"observed": {"TI101": seen}}) == expected


def test_an_observation_is_compared_with_the_reading_on_arrival_alone(tank):
    saw = HALVE | {"observed": {"TI101": 74}}
    assert grounds(tank, saw, snapshot({"TI101": 89}), on_arrival={"TI101": 74}) == []
    assert "read 50 degC" in findings(tank, saw, on_arrival={"TI101": 50})[0].message
    assert "had no reading" in findings(tank, saw, on_arrival={"TI101": None})[0].message


def test_a_switch_must_have_been_seen_exactly():
    profile = tank_with({"instruments.Mode": {"type": "enumeration", "values": {"A": 0, "B": 1, "Z": 100}}})
    plant = snapshot({"Mode": 1})
    assert grounds(profile, HALVE | {"observed": {"Mode": "B"}}, plant) == []
    assert grounds(profile, HALVE | {"observed": {"Mode": "A"}}, plant) == [("OBSERVATION_MISMATCH", "Mode")]


def test_a_decision_with_no_move_answers_only_for_what_it_cites(tank):
    stop = read_record(tank, {"decision": "stop_blocked", "reason": "r", "evidence": ["TI104"]}, "").decision
    plant = snapshot(problems=dict.fromkeys(HOT, "INSTRUMENT_BAD"))
    assert [finding.subject for finding in check_evidence(tank, plant, stop, None, None)] == ["TI104"]
