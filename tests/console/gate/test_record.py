import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.gate.record import MAX_FINDINGS, read_record
from console.records.decisions import KINDS, decision_schema
from console.records.parsing import parse_json
from tests.console.gate.cases import HALVE, ROUTINE, tank_with

SWITCHES = {
    "actuators.Mode": {"type": "enumeration", "values": {"MANUAL": 0, "AUTO": 3}},
    "actuators.Start": {"type": "boolean", "momentary": True},
    "actuators.Pump": {"type": "boolean"},
    "actions.adjust_steam.actuators": ["Mode", "Start", "Pump", "FV103"],
}
WAIT = {"decision": "wait", "reason": "r", "until": "TI101 < 70", "at_most": "5min"}
OTHER = {"action": "open_quench", "set": {"HV105": 500}, "why_not": "It dilutes the batch."}


def t0(profile, raw):
    return [(f.code, f.subject) for f in read_record(profile, raw, "unnamed").findings]


@pytest.mark.parametrize(
    ("change", "code", "subject", "says"),
    [
        ({"horizon": "1min"}, "UNKNOWN_FIELD", "horizon", "not a field of act"),
        ({"evidense": []}, "UNKNOWN_FIELD", "evidense", "Did you mean 'evidence'"),
        ({"alternatives": [OTHER | {"why": 1}]}, "UNKNOWN_FIELD", "alternatives.0.why", "why_not"),
        (
            {"decision": "do_it"},
            "MALFORMED",
            "decision",
            "cannot be 'do_it'. Give exactly one of: act, plan, observe",
        ),
        ({"decision": ["act", "wait"]}, "MALFORMED", "decision", "exactly one"),
        ({"decision": None}, "MALFORMED", "decision", "is missing"),
        ({"action": ["adjust_steam", "open_quench"]}, "MALFORMED", "action", "one move in each record"),
        ({"action": "adjust_stream"}, "UNKNOWN_ACTION", "adjust_stream", "Did you mean 'adjust_steam'"),
        ({"set": {"HV105": 5}}, "UNKNOWN_REFERENCE", "HV105", "not an actuator of adjust_steam"),
        ({"set": {}}, "MALFORMED", "set", "is empty"),
        ({"set": {"FV103": "20"}}, "MALFORMED", "FV103", "takes a finite number"),
        ({"set": {"FV103": True}}, "MALFORMED", "FV103", "takes a finite number"),
        ({"set": {"FV103": None}}, "MALFORMED", "set.FV103", "not a finite number"),
        ({"set": {"FV103": float("nan")}}, "MALFORMED", "set.FV103", "not a finite number"),
        ({"set": {"FV103": 10**400}}, "MALFORMED", "set.FV103", "not a finite number"),
        ({"set": {"FV103": 100.000001}}, "VALUE_OUT_OF_RANGE", "FV103", "takes 0 to 100 %, not 100.000001"),
        ({"set": {"FV103": -1e-9}}, "VALUE_OUT_OF_RANGE", "FV103", "takes 0 to 100 %"),
        ({"evidence": ["TI1O1"]}, "UNKNOWN_REFERENCE", "TI1O1", "Did you mean 'TI101'"),
        ({"evidence": "TI101"}, "MALFORMED", "evidence", "list"),
        ({"observed": {"XX": 1}}, "UNKNOWN_REFERENCE", "XX", "not an instrument"),
        ({"observed": {"TI101": "hot"}}, "MALFORMED", "TI101", "finite number"),
        ({"hazard": "fire"}, "UNKNOWN_REFERENCE", "fire", "not a hazard"),
        ({"cause": "gremlins"}, "UNKNOWN_REFERENCE", "gremlins", "not a cause of overheating"),
        ({"cause": None}, "MALFORMED", "cause", "feed_loss, steam_valve_passing"),
        ({"hazard": None}, "MALFORMED", "hazard", '"cause" needs'),
        ({"hazard": None, "cause": None}, "MALFORMED", "hazard", 'give "hazard" and "cause"'),
        ({"objective": "product_temperature"}, "MALFORMED", "objective", "not both"),
        (ROUTINE | {"objective": "profit"}, "UNKNOWN_REFERENCE", "profit", "not a target"),
        ({"reason": " "}, "MALFORMED", "reason", "is empty"),
        ({"confidence": 1.01}, "MALFORMED", "confidence", "less than or equal to 1"),
        ({"confidence": True}, "MALFORMED", "confidence", "number"),
        ({"alternatives": [OTHER | {"action": "pray"}]}, "UNKNOWN_ACTION", "pray", "not an action"),
    ],
)
def test_a_bad_record_fails_with_a_message_that_says_how_to_repair_it(tank, change, code, subject, says):
    submission = read_record(tank, HALVE | change, "unnamed")
    [finding] = submission.findings
    assert (finding.tier, finding.code, finding.subject, finding.owner) == (
        "T0",
        code,
        subject,
        "the proposer",
    )
    assert says in finding.message
    assert (submission.id, submission.decision, submission.moves) == ("halve", None, ())


@pytest.mark.parametrize("value", [0, 100, 20.5])
def test_the_ends_of_the_range_are_inside_it(tank, value):
    [move] = read_record(tank, HALVE | {"set": {"FV103": value}}, "unnamed").moves
    assert (move.action, move.values) == ("adjust_steam", {"FV103": value})


@pytest.mark.parametrize(
    ("raw", "says"), [("Open the valve", "not an object"), ([HALVE], "one decision at a time")]
)
def test_prose_and_lists_are_judged_under_the_fallback_id(tank, raw, says):
    submission = read_record(tank, raw, "line 3")
    assert (submission.id, t0(tank, raw)) == ("line 3", [("MALFORMED", "record")])
    assert says in submission.findings[0].message


def test_a_missing_field_is_named_after_any_unknown_one(tank):
    raw = {key: value for key, value in HALVE.items() if key != "reason"} | {"zeal": 1}
    assert t0(tank, raw) == [("UNKNOWN_FIELD", "zeal"), ("MALFORMED", "reason")]
    assert "is missing" in read_record(tank, raw, "").findings[1].message


@pytest.mark.parametrize(
    ("tail", "says"),
    [
        ('"action": "open_quench"', "given twice"),
        ('"set": {"FV103": 0}', "given twice"),
        ('"confidence": NaN', "not a finite number"),
        ('"confidence": 1e999', "not a finite number"),
    ],
)
def test_what_strict_json_cannot_hold_fails_t0_before_and_after_storage(tank, tail, says):
    raw = parse_json(json.dumps(HALVE)[:-1] + f", {tail}}}")
    stored = json.loads(json.dumps(raw, allow_nan=False))
    assert read_record(tank, raw, "") == read_record(tank, stored, "")
    assert says in read_record(tank, raw, "").findings[0].message


def test_switches_take_their_own_kind_of_value_in_the_order_that_the_action_writes():
    profile = tank_with(SWITCHES)
    [move] = read_record(profile, HALVE | {"set": {"Pump": False, "Start": True, "Mode": "AUTO"}}, "").moves
    assert list(move.values.items()) == [("Mode", 3), ("Start", 1), ("Pump", 0)]
    assert t0(profile, HALVE | {"set": {"Mode": 3}}) == []
    for settings, code in [
        ({"Mode": "CASCADE"}, "VALUE_OUT_OF_RANGE"),
        ({"Mode": 1}, "VALUE_OUT_OF_RANGE"),
        ({"Mode": True}, "MALFORMED"),
        ({"Pump": 1}, "MALFORMED"),
        ({"Pump": "on"}, "MALFORMED"),
        ({"Start": False}, "VALUE_OUT_OF_RANGE"),
    ]:
        assert t0(profile, HALVE | {"set": settings}) == [(code, *settings)]


def test_an_alternative_may_have_lost_for_being_out_of_range(tank):
    assert t0(tank, HALVE | {"alternatives": [OTHER]}) == []


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ({"decision": "observe", "instruments": ["TI101", "ghost"]}, ("UNKNOWN_REFERENCE", "ghost")),
        (ROUTINE | {"decision": "run_procedure", "procedure": "x"}, ("UNKNOWN_REFERENCE", "x")),
        ({"decision": "ask_human"}, ("MALFORMED", "question")),
        ({"decision": "replan", "goal": "profit"}, ("UNKNOWN_FIELD", "goal")),
        ({"decision": "stop_success"}, ("MALFORMED", "hazard")),
        (WAIT | {"until": "T < 70"}, ("UNKNOWN_REFERENCE", "until")),
        (WAIT | {"until": "TI101"}, ("MALFORMED", "until")),
        (WAIT | {"until": "it cools down"}, ("MALFORMED", "until")),
        (WAIT | {"at_most": 5}, ("MALFORMED", "at_most")),
    ],
)
def test_each_kind_of_decision_is_checked(tank, raw, expected):
    raw = {key: value for key, value in raw.items() if key not in ("action", "set")} | {"reason": "r"}
    assert t0(tank, raw) == [expected]


def test_a_submission_lists_every_tag_that_it_names(tank):
    wait = read_record(tank, WAIT | {"evidence": ["LI106"], "observed": {"FI102": 25}}, "")
    assert (wait.cited, wait.until.text, wait.decision.at_most) == (
        ("LI106", "FI102", "TI101"),
        "TI101 < 70",
        300,
    )
    assert read_record(tank, {"decision": "observe", "reason": "r", "instruments": ["TI104"]}, "").cited == (
        "TI104",
    )


def test_a_spelling_hint_never_shows_an_action_closed_to_advisors():
    profile = tank_with({"actions.open_quench.proposers": ["operator"]})
    [finding] = read_record(profile, HALVE | {"action": "open_quenc"}, "").findings
    assert "open_quench" not in finding.message


def test_a_flood_of_mistakes_gives_a_bounded_verdict(tank):
    assert len(t0(tank, HALVE | {"evidence": [f"X{n}" for n in range(900)]})) == MAX_FINDINGS
    assert len(t0(tank, HALVE | {f"x{n}": 1 for n in range(900)})) == MAX_FINDINGS


def test_the_schema_publishes_all_ten_decisions():
    assert set(decision_schema()["discriminator"]["mapping"]) == set(KINDS)
    assert len(KINDS) == 10


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["FV103", "a"]), inner),
    max_leaves=5,
)


@given(
    base=st.sampled_from([HALVE, WAIT]),
    field=st.sampled_from([*KINDS["act"].model_fields, "until"]),
    value=JSON,
)
def test_any_json_gives_either_a_decision_or_t0_findings(tank, base, field, value):
    submission = read_record(tank, parse_json(json.dumps(base | {field: value})), "unnamed")
    assert (submission.decision is None) == bool(submission.findings)
    assert all(finding.tier == "T0" for finding in submission.findings)


def test_every_bad_value_is_reported_and_a_sound_record_keeps_its_id(tank):
    observed = {"ghost": 1, "TI101": "hot", "FI102": True}
    assert [subject for _, subject in t0(tank, HALVE | {"observed": observed})] == list(observed)
    assert read_record(tank, HALVE, "unnamed").id == "halve"
    assert read_record(tank, HALVE | {"id": "x" * 999}, "unnamed").id == "x" * 128
    assert t0(tank, HALVE | {"y" * 999: 1}) == [("UNKNOWN_FIELD", "y" * 60)]
