"""A plan at T0 to T3: each step as it would find the plant, and T2 for the whole."""

import pytest

from tests.console.gate.cases import HALVE, findings, grounds, overheating, snapshot, tank_with

STEAM_ONLY = {"hazards.overheating.causes.feed_loss.responses": ["adjust_steam"]}
QUENCH = {"action": "open_quench", "set": {"HV105": 50}}


def steam(value, after="0s"):
    return {"action": "adjust_steam", "set": {"FV103": value}, "after": after}


def plan(*steps, **changes):
    record = {key: value for key, value in HALVE.items() if key not in ("action", "set")}
    return (
        record | {"decision": "plan", "steps": list(steps), "evidence": ["TI101", "FI102", "LI106"]} | changes
    )


@pytest.mark.parametrize(
    ("record", "ground"),
    [
        (plan(), ("MALFORMED", "steps")),
        (plan(*[steam(30)] * 13), ("MALFORMED", "steps")),
        (plan(steam(30, "8d")), ("MALFORMED", "steps.0.after")),
        (plan(steam(30, 60)), ("MALFORMED", "steps.0.after")),
        (plan(steam(30) | {"afer": "1s"}), ("UNKNOWN_FIELD", "steps.0.afer")),
        (plan(steam(30), steam(101)), ("VALUE_OUT_OF_RANGE", "FV103")),
        (plan(steam(30), QUENCH | {"action": "boil"}), ("UNKNOWN_ACTION", "boil")),
        (plan(steam(30), hazard=None, cause=None), ("MALFORMED", "hazard")),
    ],
)
def test_every_step_is_read_as_a_move_is(tank, record, ground):
    assert grounds(tank, record) == [ground]


def test_a_misspelt_field_of_a_step_is_put_right(tank):
    assert "after" in findings(tank, plan(steam(30) | {"afer": "1s"}))[0].message


def test_each_step_is_measured_from_the_one_before(tank):
    assert grounds(tank, plan(steam(10), steam(0))) == []
    [finding] = findings(tank, plan(steam(15), steam(50)))
    assert (finding.code, finding.message[:19]) == ("STEP_TOO_LARGE", "Step 2: FV103 may m")
    assert findings(tank, plan(steam(70), steam(15), steam(50)), step=1)[0].message.startswith("Step 3: ")


@pytest.mark.parametrize(
    ("steps", "origins", "passes"),
    [
        ((steam(70), steam(85)), {}, True),
        ((steam(70), steam(86)), {}, False),
        ((steam(70), steam(100, "10min")), {}, False),
        ((steam(70), steam(100, "601s")), {}, True),
        ((steam(60), steam(70, "5min"), steam(100, "6min")), {}, True),
        ((steam(70), steam(80, "1min")), {"FV103": 30.0}, False),
        ((steam(70), steam(80, "10min")), {"FV103": 30.0}, True),
        ((steam(70), steam(90)), {"FV103": 50.0}, True),
        ((steam(70), steam(90, "1s")), {"FV103": (50.0, 55.0)}, False),
    ],
)
def test_travel_counts_from_wherever_each_steps_window_may_open(tank, steps, origins, passes):
    found = grounds(tank, plan(*steps), snapshot(origins={"adjust_steam": origins}))
    assert found == ([] if passes else [("TRAVEL_EXCEEDED", "FV103")])


def test_the_part_of_a_wait_that_has_passed_is_not_waited_again(tank):
    record, plant = plan(steam(40), steam(70, "10min")), snapshot(origins={"adjust_steam": {"FV103": 10.0}})
    assert grounds(tank, record, plant, step=1) == []
    assert grounds(tank, record, plant, step=1, waited_s=700) == [("TRAVEL_EXCEEDED", "FV103")]


def test_a_later_steps_evidence_rules_and_authority_count_now(tank):
    record = plan(steam(20), QUENCH)
    assert grounds(tank, record) == [("APPROVAL_REQUIRED", "open_quench")]
    assert grounds(tank, record, approved=True) == []
    assert grounds(tank, record, snapshot({"LI106": 5.0}), approved=True) == [
        ("PRECONDITION_FAILED", "LI106 > 20")
    ]
    bad = snapshot(problems={"LI106": "INSTRUMENT_BAD"})
    assert [tier for tier, *_ in (f.model_dump().values() for f in findings(tank, record, bad))] == [
        "T1",
        "T3",
        "T3",
    ]


def test_a_rule_sees_what_earlier_steps_set_but_not_a_command_that_resets_itself():
    changes = {
        "actuators.GO": {"type": "boolean", "momentary": True},
        "actions.go": {
            "actuators": ["GO"],
            "authority": "operator",
            "reversible": True,
            "requires": ["not GO"],
        },
        "actions.open_quench.requires": ["FV103 < 25"],
        "hazards.overheating.causes.feed_loss.responses": ["adjust_steam", "open_quench", "go"],
    }
    profile, go, plant = tank_with(changes), {"action": "go", "set": {"GO": True}}, snapshot({"GO": 0.0})
    assert grounds(profile, plan(steam(20), go, go, QUENCH), plant, approved=True) == []
    assert grounds(profile, plan(QUENCH, steam(20)), plant, approved=True) == [
        ("PRECONDITION_FAILED", "FV103 < 25")
    ]


@pytest.mark.parametrize(
    ("passing", "expected"),
    [
        (True, []),
        (None, [("RESPONSE_UNSUITED", "open_quench"), ("CAUSE_AMBIGUOUS", "steam_valve_passing")]),
        (False, [("RESPONSE_UNSUITED", "open_quench")]),
    ],
)
def test_one_plan_answers_two_causes_only_if_both_are_supported(passing, expected):
    plant = snapshot(hazards=overheating(passing=passing))
    assert grounds(tank_with(STEAM_ONLY), plan(steam(20), QUENCH), plant, approved=True) == expected


def test_some_step_must_answer_the_cause_that_is_named():
    plant = snapshot(hazards=overheating(passing=True))
    assert grounds(tank_with(STEAM_ONLY), plan(QUENCH), plant, approved=True) == [
        ("RESPONSE_UNSUITED", "open_quench")
    ]


def test_what_is_under_way_keeps_its_grounds_but_must_face_a_new_rival():
    steps = [{"action": "adjust_steam", "set": {"FV103": value}} for value in (20, 10)]
    profile, cleared = tank_with({"procedures.cool": {"steps": steps}}), overheating(False, False)
    procedure = {key: value for key, value in plan().items() if key != "steps"}
    for record in (plan(*steps), procedure | {"decision": "run_procedure", "procedure": "cool"}):
        assert len(grounds(profile, record, snapshot(hazards=cleared))) == 2
        assert grounds(profile, record, snapshot(hazards=cleared), step=1) == []
        rival = snapshot(hazards=overheating(False, False, passing=True))
        assert grounds(profile, record, rival, step=1) == [("CAUSE_AMBIGUOUS", "steam_valve_passing")]
    assert (
        grounds(
            tank_with(STEAM_ONLY), plan(steam(20), QUENCH), snapshot(hazards=cleared), step=1, approved=True
        )
        == []
    )


def test_a_procedures_later_step_is_checked_in_its_turn():
    steps = [{"action": "adjust_steam", "set": {"FV103": 20}}, QUENCH]
    profile = tank_with({"procedures.cool": {"steps": steps}})
    record = {key: value for key, value in plan().items() if key != "steps"}
    record |= {"decision": "run_procedure", "procedure": "cool"}
    assert [grounds(profile, record, step=step) for step in (0, 1)] == [
        [],
        [("APPROVAL_REQUIRED", "open_quench")],
    ]


def test_an_empty_plan_and_too_long_a_wait_are_refused_in_plain_words(tank):
    assert findings(tank, plan())[0].message == '"steps" is empty.'
    assert (
        findings(tank, plan(steam(30, "8d")))[0].message == '"steps.0.after" is over the longest wait, 7 d.'
    )


@pytest.mark.parametrize(("waited_s", "passes"), [(0, True), (300, True), (659, True), (660, False)])
def test_a_step_that_waits_out_a_travel_window_passes_until_it_is_due_and_then_on_the_real_travel(
    tank, waited_s, passes
):
    record, plant = plan(steam(40), steam(70, "11min")), snapshot(origins={"adjust_steam": {"FV103": 10.0}})
    assert (not grounds(tank, record, plant, step=1, waited_s=waited_s)) == passes


def test_the_waits_of_other_actuators_steps_count_towards_a_travel_window(tank):
    plant = snapshot(origins={"adjust_steam": {"FV103": 10.0}})
    found = [
        grounds(tank, plan(steam(40), QUENCH | {"after": wait}, steam(70, "2min")), plant, step=2)
        for wait in ("9min", "7min")
    ]
    assert found == [[], [("TRAVEL_EXCEEDED", "FV103")]]
