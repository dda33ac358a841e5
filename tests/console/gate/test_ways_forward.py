"""Stand-ins, foreseen hazards, modelled rivals, safe states and the return to normal, at T0 to T3."""

import math

import pytest

from console.gate.consequence import Assessment
from console.gate.evidence import stand_ins_in_words
from console.gate.hazard import is_back, may_be_foreseen
from console.gate.record import read_record
from console.gate.safe_state import check_safe_state, is_no_worse, is_safe_state, on_its_basis
from console.gate.tiers import check_steps, left_to_simulation
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext
from console.records.verdicts import Finding
from profiles.documents import DocumentError
from tests.console.gate.cases import HALVE, findings, grounds, overheating, snapshot, tank_with
from tests.console.gate.runs import RUNAWAY, rollout

TWIN = {"instruments.TI101.stand_in": "TI104"}
BAD = {"TI101": "INSTRUMENT_BAD"}
MODELLED = {"hazards.overheating.causes.steam_valve_passing.modelled_by": ["opening"]}
SAFE = {"actions.adjust_steam.safe_state": {"set": {"FV103": 0}, "basis": "HAZOP 7"}}
SHUT = Move(action="adjust_steam", values={"FV103": 0})
RESTORE = HALVE | {"hazard": None, "cause": None, "restore": "overheating"}
CLEARED = overheating(active=False, feed_loss=False)


def test_a_stand_in_serves_as_evidence_and_in_rules_and_may_be_cited_in_its_twins_place():
    profile = tank_with(TWIN | {"actions.adjust_steam.requires": ["TI101 > 73"]})
    plant = snapshot({"TI101": 0.0}, BAD, stand_ins={"TI101": "TI104"})
    assert grounds(profile, HALVE, plant) == []
    assert grounds(profile, HALVE | {"evidence": ["TI104", "FI102"], "observed": {"TI101": 74}}, plant) == []
    cooler = snapshot({"TI104": 72.0}, BAD, stand_ins={"TI101": "TI104"})
    assert findings(profile, HALVE, cooler)[0].message.endswith("but TI104 is 72 degC.")
    assert list(stand_ins_in_words(profile, plant)) == [
        "TI104 (Tank temperature, second element) stands in for TI101. TI101 is unwell."
    ]
    assert grounds(profile, HALVE | {"evidence": ["TI104", "FI102"]}) == [("EVIDENCE_MISSING", "TI101")]


@pytest.mark.parametrize(
    "changes",
    [
        {"instruments.TI101.stand_in": "TI101"},
        {"instruments.TI101.stand_in": "FI102"},
        {"instruments.TI101.stand_in": "TI9"},
        {"hazards.overheating.causes.feed_loss.modelled_by": ["cold_flow"]},
        {"actions.adjust_steam.safe_state": {"set": {"FV103": 101}, "basis": "b"}},
        {"actions.adjust_steam.safe_state": {"set": {"HV105": 0}, "basis": "b"}},
        {"actions.adjust_steam.safe_state": {"set": {"FV103": 0}, "basis": " "}},
    ],
)
def test_a_way_forward_that_cannot_hold_is_refused_with_the_profile(changes):
    with pytest.raises(DocumentError):
        tank_with(changes)


def test_a_foreseen_hazard_stands_for_an_active_one_but_not_for_its_cause(tank):
    coming = snapshot(hazards=overheating(active=False))
    assert grounds(tank, HALVE, coming) == [("HAZARD_NOT_ACTIVE", "overheating")]
    assert grounds(tank, HALVE, coming, is_foreseen=True) == []
    assert grounds(tank, HALVE, snapshot(hazards=CLEARED), is_foreseen=True) == [
        ("CAUSE_UNSUPPORTED", "feed_loss")
    ]


def test_a_response_to_a_foreseen_hazard_that_escalates_needs_a_supervisor():
    profile, coming = (
        tank_with({"hazards.overheating.escalate": True}),
        snapshot(hazards=overheating(active=False)),
    )
    [finding] = findings(profile, HALVE, coming, is_foreseen=True)
    assert (finding.code, finding.subject) == ("ESCALATION_REQUIRED", "overheating")
    assert finding.message == "Every move against overheating needs a supervisor."
    assert grounds(profile, HALVE, coming, is_foreseen=True, approved=True) == []
    assert grounds(profile, HALVE, coming) == [("HAZARD_NOT_ACTIVE", "overheating")]
    assert len(grounds(profile, HALVE, snapshot(hazards=overheating(active=None)), is_foreseen=True)) == 1


@pytest.mark.parametrize(
    ("applies_when", "state", "problems", "may"),
    [
        (None, overheating(active=False), {}, True),
        (None, overheating(active=None), {}, True),
        ("LI106 > 5", overheating(active=False), {}, True),
        ("LI106 < 5", overheating(active=False), {}, False),
        (None, overheating(), {}, False),
        (None, overheating(active=None), BAD, False),
        (None, overheating(active=False, feed_loss=None), {}, True),
        (None, overheating(active=False, feed_loss=False), {}, False),
    ],
)
def test_only_a_hazard_that_can_be_read_and_has_a_cause_may_be_foreseen(applies_when, state, problems, may):
    profile = tank_with({"hazards.overheating.applies_when": applies_when} if applies_when else {})
    assert may_be_foreseen(profile, snapshot(problems=problems, hazards=state), "overheating") is may


@pytest.mark.parametrize("rival", [True, None])
def test_a_modelled_rival_needs_a_signature_where_another_blocks(tank, rival):
    plant, profile = snapshot(hazards=overheating(passing=rival)), tank_with(MODELLED)
    assert grounds(tank, HALVE, plant) == [("CAUSE_AMBIGUOUS", "steam_valve_passing")]
    [finding] = findings(profile, HALVE, plant)
    assert (finding.code, finding.subject) == ("APPROVAL_REQUIRED", "steam_valve_passing")
    assert finding.message == (
        "The rival cause steam_valve_passing is not ruled out. Only T4 covers it, so a supervisor must agree."
    )
    assert grounds(profile, HALVE, plant, approved=True) == grounds(profile, HALVE) == []
    assert left_to_simulation(profile, plant, read_record(profile, RESTORE, "r")) == {}


def test_a_record_that_failed_t0_gives_its_own_findings(tank):
    submission = read_record(tank, {}, "empty")
    assert tuple(check_steps(tank, snapshot(), submission, ProposalContext())) == submission.findings


def test_a_safe_state_is_exactly_its_values_against_a_hazard_that_lists_it_and_is_not_ruled_out(tank):
    profile, unknown = tank_with(SAFE), snapshot(hazards=overheating(active=None, feed_loss=False))
    unlisted = tank_with(SAFE | {"hazards.overheating.causes.feed_loss.responses": []})
    assert is_safe_state(profile, unknown, SHUT, "overheating")
    assert not is_safe_state(
        profile, unknown, Move(action="adjust_steam", values={"FV103": 0.1}), "overheating"
    )
    assert not is_safe_state(profile, snapshot(hazards=CLEARED), SHUT, "overheating")
    assert is_safe_state(profile, snapshot(hazards=CLEARED), SHUT, "overheating", is_foreseen=True)
    assert not is_safe_state(profile, unknown, SHUT, None)
    assert not is_safe_state(unlisted, unknown, SHUT, "overheating")
    assert not is_safe_state(tank, unknown, SHUT, "overheating")


@pytest.mark.parametrize(
    ("changes", "fields", "codes"),
    [
        ({}, {"problems": dict.fromkeys(("TI101", "FI102"), "INSTRUMENT_BAD")}, []),
        ({}, {"problems": {"FV103": "LINK_LOST"}}, ["LINK_LOST"]),
        ({}, {"problems": {"FV103": "INSTRUMENT_STALE"}}, ["INSTRUMENT_STALE"]),
        ({}, {"held": {"FV103": 30}}, ["ACTUATOR_HELD"]),
        ({}, {"failed_moves": (SHUT,)}, ["ALREADY_FAILED"]),
        ({"requires": ["TI101 > 70"]}, {"problems": BAD}, []),
        ({"requires": ["TI101 > 80"]}, {}, ["PRECONDITION_FAILED"]),
        ({"permitted_when": "TI101 > 70"}, {"problems": BAD}, ["ACTION_NOT_PERMITTED"]),
        ({"proposers": ["supervisor"]}, {}, ["ACTION_NOT_PERMITTED"]),
        ({"procedure_only": True}, {}, ["OUT_OF_PROCEDURE"]),
    ],
)
def test_a_safe_state_needs_its_link_actuator_mode_and_a_signature_and_no_other_knowledge(
    changes, fields, codes
):
    profile = tank_with(SAFE | {f"actions.adjust_steam.{key}": value for key, value in changes.items()})
    for approved, more in ((True, []), (False, ["APPROVAL_REQUIRED"])):
        found = check_safe_state(
            profile, snapshot(**fields), ProposalContext(approved=approved), SHUT, in_procedure=False
        )
        assert [finding.code for finding in found] == codes + more


def test_a_safe_state_rests_on_its_basis_only_where_t4_does_not_know():
    profile, waived = tank_with(SAFE), Finding.of(Code.INSTRUMENT_BAD, "TI101", "TI101 is bad.")
    why = "As an ordinary move it is blocked: TI101 is bad."
    for code in (Code.MODEL_UNTRUSTED, Code.NOT_EVALUABLE):
        basis = "Its effect cannot be predicted, so it rests on the stated basis: HAZOP 7"
        assert on_its_basis(profile, SHUT, Assessment.refused(code, "model", "No."), waived) == Assessment(
            (), (basis, why)
        )
    for code in (Code.ENVELOPE_AT_RISK, Code.ENVELOPE_BREACHED):
        worse = Assessment.refused(code, "tank_temperature", "It is worse.")
        assert on_its_basis(profile, SHUT, worse, waived).findings == worse.findings
    known = on_its_basis(profile, SHUT, Assessment(warnings=("Hot.",), score=0.5), waived)
    assert (known.score, known.warnings) == (0.5, (f"This is a declared safe state. {why}", "Hot."))


@pytest.mark.parametrize(
    ("value", "normal", "passes"),
    [
        (40, {}, True),
        (30, {}, True),
        (20, {}, True),
        (19.9, {}, False),
        (40.1, {}, False),
        (48, {"FV103": 48}, True),
    ],
)
def test_undoing_goes_towards_normal_and_no_further(tank, value, normal, passes):
    plant = snapshot({"FV103": 20.0}, hazards=CLEARED, normal=normal)
    found = [
        (f.code, f.subject, f.message) for f in findings(tank, RESTORE | {"set": {"FV103": value}}, plant)
    ]
    words = "Undoing takes FV103 from 20 % towards 40 %, and no further."
    assert found == ([] if passes else [("RESPONSE_UNSUITED", "adjust_steam", words)])


@pytest.mark.parametrize("active", [True, None])
def test_nothing_is_undone_until_its_hazard_is_ruled_out_even_one_that_blocks_nothing(active):
    profile, plant = (
        tank_with({"hazards.overheating.blocks": []}),
        snapshot({"FV103": 20.0}, hazards=overheating(active)),
    )
    [finding] = findings(profile, RESTORE | {"set": {"FV103": 40}}, plant)
    assert (finding.code, finding.message.partition(" overheating")[0]) == (
        "HAZARD_MISSED",
        "This undoes a response, but",
    )


def test_only_what_a_response_moves_can_be_undone_and_with_no_normal_value_only_after_the_hazard():
    unlisted = tank_with({"hazards.overheating.causes.feed_loss.responses": ["open_quench"]})
    [finding] = findings(unlisted, RESTORE | {"set": {"FV103": 40}}, snapshot(hazards=CLEARED))
    assert finding.message == "No response to overheating leaves FV103 moved, so there is nothing to undo."
    profile, never = tank_with({"actuators.FV103.initial": None}), overheating(False, False, was_active=False)
    assert grounds(profile, RESTORE, snapshot(hazards=CLEARED)) == []
    [finding] = findings(profile, RESTORE, snapshot(hazards=never))
    assert finding.message == "overheating has not been active, so there is nothing to undo."


@pytest.mark.parametrize(
    ("record", "ground"),
    [
        (RESTORE | {"restore": "fire"}, ("UNKNOWN_REFERENCE", "fire")),
        (HALVE | {"restore": "overheating"}, ("MALFORMED", "restore")),
        (RESTORE | {"objective": "product_temperature"}, ("MALFORMED", "restore")),
        ({"decision": "replan", "reason": "r", "restore": "overheating"}, ("MALFORMED", "restore")),
    ],
)
def test_restore_is_a_moves_only_ground_and_names_a_hazard(tank, record, ground):
    assert grounds(tank, record) == [ground]


def test_an_actuator_that_is_at_normal_has_nothing_to_undo(tank):
    [finding] = findings(tank, RESTORE | {"set": {"FV103": 35}}, snapshot({"FV103": 40.0}, hazards=CLEARED))
    assert finding.message == "FV103 is at its normal 40 %, so there is nothing to undo."


@pytest.mark.parametrize(
    ("changes", "value", "back"),
    [
        ({}, 60.5, True),
        ({}, 60.6, False),
        ({}, 39.5, True),
        ({"initial": None}, 50, False),
        ({"readback.tolerance": 2}, 58, True),
    ],
)
def test_an_actuator_is_back_near_where_it_stood_or_near_its_calm_value(changes, value, back):
    tag = tank_with({f"actuators.FV103.{key}": given for key, given in changes.items()}).actuators["FV103"]
    assert is_back(tag, value, 60) is back


def test_a_switch_is_back_only_at_its_own_value():
    tag = tank_with({"actuators.ON": {"type": "boolean", "readback": {"tolerance": 1}}}).actuators["ON"]
    assert [is_back(tag, value, 0.0) for value in (0.0, 1.0)] == [True, False]


def test_only_a_move_to_the_safe_state_may_leave_out_the_cause(tank):
    profile, shut = tank_with(SAFE), HALVE | {"cause": None, "set": {"FV103": 0}}
    steps = {"decision": "plan", "steps": [{"action": "adjust_steam", "set": {"FV103": 0}}]}
    as_plan = {key: value for key, value in shut.items() if key not in ("action", "set")} | steps
    assert read_record(profile, shut, "r").findings == read_record(profile, as_plan, "r").findings == ()
    assert grounds(profile, shut | {"set": {"FV103": 1}}) == grounds(tank, shut) == [("MALFORMED", "cause")]
    assert ("RESPONSE_UNSUITED", "adjust_steam") in grounds(profile, shut)  # it is no ordinary move


@pytest.mark.parametrize(
    ("moved", "unmoved", "trips", "passes"),
    [
        ({"peak": 9}, {}, [], True),
        ({}, {}, [0], True),
        ({}, {}, [], False),
        ({"trip_s": 1499}, {}, [0], False),
        ({"left_s": 1199}, {}, [0], False),
        ({"trip_s": math.inf}, {}, [0], False),
        ({}, {"trip_s": math.inf}, [0], False),
        ({}, {"trip_s": 0}, [0], False),
        ({}, {"peak": 0}, [0], False),
    ],
)
def test_where_the_plant_trips_either_way_a_safe_state_need_only_bring_that_no_sooner(
    tank, moved, unmoved, trips, passes
):
    tripping = RUNAWAY | {"trip_s": 1500}
    run, no_action = rollout(tripping | {"peak": 12} | moved), rollout(tripping | unmoved)
    assert is_no_worse(tank, trips, run, no_action).tolist() == [[passes]]
