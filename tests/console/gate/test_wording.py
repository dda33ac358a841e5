"""Agents repair their records from these sentences and operators act on them, so each is pinned whole."""

import pytest

from console.records.parsing import NOT_FINITE, REPEATED
from console.records.snapshot import Move
from tests.console.gate.cases import HALVE, QUENCH, findings, overheating, snapshot, tank_with
from tests.console.gate.test_hazard import stop

KINDS = "act, plan, observe, run_procedure, ask_human, wait, replan, stop_success, stop_partial, stop_blocked"
SEND = f'Send a JSON object with "decision" ({KINDS}) and "reason".'
HOT = "(TI101 > 70: TI101 is 74 degC)"


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("prose", f"The record is not an object. {SEND}"),
        ([], f"The record is a list: send one decision at a time. {SEND}"),
        ({}, f'"decision" is missing. Give exactly one of: {KINDS}.'),
        (HALVE | {"reason": ""}, '"reason" is empty.'),
        (HALVE | {"confidence": {NOT_FINITE: "NaN"}}, '"confidence" is not a finite number.'),
        (
            HALVE | {"cause": {REPEATED: []}},
            '"cause" is given twice. Send one decision, with one move, in each record.',
        ),
        (
            HALVE | {"set": [1]},
            '"set" is a list. Send one move in each record, and put the rest under alternatives.',
        ),
        (
            HALVE | {"set": {"FV103": None}},
            '"set.FV103" is not usable. None is not a finite number, true or false, or a label.',
        ),
        (HALVE | {"evidence": 1}, '"evidence" is not usable. Input should be a valid list.'),
        (HALVE | {"hazard": None}, '"cause" needs the "hazard" that it explains.'),
        (
            HALVE | {"objective": "product_temperature"},
            'Give "hazard" and "cause", or "objective", not both.',
        ),
        (
            {"decision": "stop_success", "reason": "r"},
            'Say what it is for: give the "hazard" that is cleared, or an "objective".',
        ),
        (
            {"decision": "observe", "reason": "r", "instruments": ["fi102"]},
            "'fi102' is not an instrument. Did you mean 'FI102'?",
        ),
        (
            {"decision": "run_procedure", "reason": "r", "procedure": "x"},
            "'x' is not a procedure. None is declared.",
        ),
    ],
)
def test_t0(tank, raw, message):
    assert findings(tank, raw)[0].message == message


def test_a_field_that_is_merely_unknown_is_not_taken_for_a_misspelling(tank):
    assert "Choose from: id, reason" in findings(tank, HALVE | {"force": 1})[0].message


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (snapshot(readings={}), "TI101 has not been read."),
        (snapshot(hazards=overheating(None)), f"overheating cannot be confirmed {HOT}."),
        (
            snapshot(hazards=overheating(feed_loss=False)),
            "The cause feed_loss is ruled out (FI102 < 40: FI102 is 25 L/min).",
        ),
        (
            snapshot(hazards=overheating(feed_loss=None)),
            "The cause feed_loss cannot be confirmed (FI102 < 40: FI102 is 25 L/min).",
        ),
        (
            snapshot(hazards=overheating(passing=None), problems={"ZI103": "INSTRUMENT_BAD"}),
            "The rival cause steam_valve_passing is not ruled out (ZI103 > FV103 + 10: "
            "ZI103 cannot be trusted, FV103 is 40 %), and adjust_steam does not suit it.",
        ),
        (
            snapshot(failed_moves=[Move(action="adjust_steam", values={"FV103": 20})]),
            "This move was tried and did not work. Use another, or have a person clear it.",
        ),
    ],
)
def test_t1_to_t3(tank, plant, message):
    assert findings(tank, HALVE, plant)[0].message == message


def test_an_observation_with_no_reading(tank):
    [finding] = findings(tank, HALVE | {"observed": {"TI101": 74}}, on_arrival={})
    assert (
        finding.message == "The proposer saw TI101 at 74 degC, but on arrival it had no reading. Look again."
    )


def test_every_rule_behind_a_hazard_is_shown():
    profile = tank_with(
        {"hazards.overheating.applies_when": "LI106 > 90", "hazards.overheating.clears_when": "TI104 < 65"}
    )
    assert findings(profile, HALVE, snapshot(hazards=overheating(False)))[0].message == (
        "overheating is not active (TI101 > 70: TI101 is 74 degC; applies when LI106 > 90: LI106 is 80 %; "
        "clears when TI104 < 65: TI104 is 74 degC)."
    )


def test_a_signature_names_every_actuator_of_the_action():
    profile = tank_with({"actions.open_quench.actuators": ["HV105", "FV103"]})
    assert findings(profile, QUENCH)[0].message == "Only a supervisor may approve moving HV105, FV103."


def test_stops(tank):
    calm, target = overheating(False), {"objective": "product_temperature"}
    assert stop(tank, "stop_success", overheating(None), 66, **target) == [
        f"Success is claimed, but overheating cannot be ruled out {HOT}.",
        "Success is claimed, but product_temperature is about 66, off its target of 60 ± 3.",
    ]
    assert stop(tank, "stop_success", calm, None, **target) == [
        "Success is claimed, but product_temperature cannot be estimated."
    ]
    assert stop(tank, "stop_partial", calm) == [
        "This says that work remains, but every hazard is ruled out and every target is met."
    ]
