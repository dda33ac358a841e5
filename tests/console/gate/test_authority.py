import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.gate.authority import reach
from console.records.snapshot import Move
from tests.console.gate.cases import HALVE, QUENCH, findings, grounds, overheating, snapshot, tank_with

STEPS = [{"action": "adjust_steam", "set": {"FV103": 20}}, {"action": "open_quench", "set": {"HV105": 5}}]
PROCEDURE = {key: value for key, value in HALVE.items() if key not in ("action", "set")} | {
    "decision": "run_procedure",
    "procedure": "cool",
    "evidence": ["TI101", "FI102", "LI106"],
}


def steam(value):
    return HALVE | {"set": {"FV103": value}}


def moved(origin, now):
    return snapshot({"FV103": now}, origins={"adjust_steam": {"FV103": origin}})


@pytest.mark.parametrize(("value", "passes"), [(10, True), (9.999, False), (70, True), (70.001, False)])
def test_a_step_may_reach_max_step_and_no_further(tank, value, passes):
    assert grounds(tank, steam(value)) == ([] if passes else [("STEP_TOO_LARGE", "FV103")])


def test_a_floats_rounding_does_not_make_a_full_step_too_large(tank):
    assert grounds(tank, steam(42.3), snapshot({"FV103": 72.30000305})) == []


@pytest.mark.parametrize(
    ("origin", "now", "value", "passes"),
    [
        (70, 40, 25, True),
        (70, 40, 24.99, False),
        (10, 40, 55, True),
        (10, 40, 55.01, False),
        (100, 20, 30, True),  # someone took it past the allowance; coming back is free
        (100, 20, 19.9, False),
        (0, 80, 70, True),
        (0, 80, 80.1, False),
    ],
)
def test_travel_counts_from_where_the_window_opened(tank, origin, now, value, passes):
    assert grounds(tank, steam(value), moved(origin, now)) == (
        [] if passes else [("TRAVEL_EXCEEDED", "FV103")]
    )


def test_a_refusal_says_how_far_the_actuator_can_go(tank):
    step, travel = findings(tank, steam(0), moved(70, 40))
    assert step.message == "FV103 may move at most 30 % in one move. It can go as far as 10 % now, not 0 %."
    assert "45 % in 10 min, counting earlier moves. It can go as far as 25 %" in travel.message
    assert "as far as 70 %" in findings(tank, steam(80))[0].message


@given(origin=st.integers(0, 100), now=st.integers(0, 100), value=st.integers(0, 100))
def test_step_and_travel_agree_with_a_naive_reference_and_with_the_published_reach(tank, origin, now, value):
    toward = min(origin, now) <= value <= max(origin, now)
    allowed = abs(value - now) <= 30 and (abs(value - origin) <= 45 or toward)
    low, high = reach(tank, moved(origin, now), "adjust_steam", "FV103")
    assert (grounds(tank, steam(value), moved(origin, now)) == []) == allowed == (low <= value <= high)


def test_a_switch_has_no_step():
    values = {"type": "enumeration", "values": {"OFF": 0, "ON": 99}}
    profile = tank_with({"actuators.Mode": values, "actions.adjust_steam.actuators": ["Mode"]})
    assert grounds(profile, HALVE | {"set": {"Mode": "ON"}}, snapshot({"Mode": 0})) == []


@pytest.mark.parametrize("role", ["advisor", "operator", "supervisor"])
def test_a_supervisors_action_needs_a_signature_whoever_proposes_it(tank, role):
    [finding] = findings(tank, QUENCH, role=role)
    assert (finding.code, finding.owner) == ("APPROVAL_REQUIRED", "shift supervisor")
    assert finding.message == "Only a supervisor may approve moving HV105 (Quench valve)."
    assert grounds(tank, QUENCH, role=role, approved=True) == []


@pytest.mark.parametrize(("active", "needed"), [(True, True), (None, True), (False, False)])
def test_a_hazard_that_escalates_needs_a_signature_until_ruled_out(active, needed):
    profile = tank_with({"hazards.fire": {"when": "TI101 > 140", "escalate": True}})
    plant = snapshot(hazards=overheating() | {"fire": overheating(active)["overheating"]})
    assert grounds(profile, HALVE, plant) == ([("ESCALATION_REQUIRED", "fire")] if needed else [])
    assert grounds(profile, HALVE, plant, approved=True) == []


@pytest.mark.parametrize(
    ("changes", "plant", "expected"),
    [
        ({}, snapshot({"LI106": 20}), ("PRECONDITION_FAILED", "LI106 > 20")),
        ({"actions.open_quench.recovery": " "}, None, ("NO_RECOVERY_PATH", "open_quench")),
        ({"actions.open_quench.proposers": ["advisor"]}, None, ("ACTION_NOT_PERMITTED", "open_quench")),
        ({"actions.open_quench.permitted_when": "FI102 > 30"}, None, ("ACTION_NOT_PERMITTED", "open_quench")),
        ({"actuators.HV105.writable_when": "TI104 < 50"}, None, ("ACTION_NOT_PERMITTED", "HV105")),
        (
            {"actuators.HV105.writable_when": "TI104 > 50"},
            snapshot(problems={"TI104": "INSTRUMENT_STALE"}),
            ("ACTION_NOT_PERMITTED", "HV105"),
        ),
        ({"actions.open_quench.procedure_only": True}, None, ("OUT_OF_PROCEDURE", "open_quench")),
        ({}, snapshot(held={"HV105": 10}), ("ACTUATOR_HELD", "HV105")),
        (
            {},
            snapshot(failed_moves=[Move(action="open_quench", values={"HV105": 50.00001})]),
            ("ALREADY_FAILED", "open_quench"),
        ),
    ],
)
def test_a_signature_cures_nothing_else(changes, plant, expected):
    assert grounds(tank_with(changes), QUENCH, plant, approved=True) == [expected]


def test_another_value_or_actuator_is_neither_failed_nor_held(tank):
    failed = [Move(action="adjust_steam", values={"FV103": 21}), Move(action="other", values={"FV103": 20})]
    assert grounds(tank, HALVE, snapshot(failed_moves=failed, held={"HV105": 10})) == []


def test_a_procedures_steps_are_taken_through_it_alone():
    profile = tank_with({"procedures.cool.steps": STEPS, "actions.open_quench.procedure_only": True})
    assert grounds(profile, PROCEDURE) == []
    assert grounds(profile, PROCEDURE, step=1) == [("APPROVAL_REQUIRED", "open_quench")]
    assert grounds(profile, HALVE) == []
    assert grounds(profile, HALVE, procedures_under_way=["cool"]) == [("OUT_OF_PROCEDURE", "cool")]
    unrelated = tank_with({"procedures.cool.steps": STEPS[1:]})
    assert grounds(unrelated, HALVE, procedures_under_way=["cool"]) == []


@pytest.mark.parametrize(("value", "passes"), [(20, True), (19, False), (60, True), (61, False)])
def test_travel_from_an_uncertain_origin_must_be_allowed_from_every_place_it_may_have_been(value, passes):
    profile = tank_with({"actions.adjust_steam.max_travel": {"amount": 30, "within": "10min"}})
    found = grounds(profile, steam(value), moved((30, 50), 40))
    assert found == ([] if passes else [("TRAVEL_EXCEEDED", "FV103")])
