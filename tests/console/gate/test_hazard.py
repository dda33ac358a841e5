import pytest

from console.gate.hazard import check_stop, still_true
from console.gate.record import read_record
from tests.console.gate.cases import (
    HALVE,
    QUENCH,
    ROUTINE,
    findings,
    grounds,
    overheating,
    snapshot,
    tank_with,
)


@pytest.mark.parametrize(
    ("state", "expected", "says"),
    [
        (
            {"active": False},
            ("HAZARD_NOT_ACTIVE", "overheating"),
            "is not active (TI101 > 70: TI101 is 74 degC)",
        ),
        ({"active": None}, ("HAZARD_NOT_ACTIVE", "overheating"), "cannot be confirmed"),
        ({"feed_loss": False}, ("CAUSE_UNSUPPORTED", "feed_loss"), "is ruled out"),
        ({"feed_loss": None}, ("CAUSE_UNSUPPORTED", "feed_loss"), "cannot be confirmed"),
        ({"passing": True}, ("CAUSE_AMBIGUOUS", "steam_valve_passing"), "adjust_steam does not suit it"),
        ({"passing": None}, ("CAUSE_AMBIGUOUS", "steam_valve_passing"), "is not ruled out"),
    ],
)
def test_neither_false_nor_unknown_supports_a_response(tank, state, expected, says):
    [finding] = findings(tank, HALVE, snapshot(hazards=overheating(**state)))
    assert (finding.code, finding.subject, finding.owner) == (*expected, "process engineer")
    assert says in finding.message


def test_an_action_that_suits_every_standing_cause_is_not_ambiguous(tank):
    assert grounds(tank, QUENCH, snapshot(hazards=overheating(passing=None)), approved=True) == []


def test_the_action_must_be_a_listed_response_to_the_named_cause(tank):
    plant = snapshot(hazards=overheating(feed_loss=False, passing=True))
    assert grounds(tank, HALVE | {"cause": "steam_valve_passing"}, plant) == [
        ("RESPONSE_UNSUITED", "adjust_steam")
    ]


def test_a_hazard_with_no_causes_has_no_response():
    profile = tank_with({"hazards.overheating.causes": None})
    assert grounds(profile, HALVE | {"cause": None}) == [("RESPONSE_UNSUITED", "adjust_steam")]


@pytest.mark.parametrize("hazards", [overheating(True), overheating(None), {}])
def test_a_routine_move_waits_until_every_hazard_is_ruled_out(tank, hazards):
    assert grounds(tank, ROUTINE, snapshot(hazards=hazards)) == [("HAZARD_MISSED", "overheating")]


def test_a_routine_move_must_be_listed_by_its_target(tank):
    calm = snapshot(hazards=overheating(False))
    assert grounds(tank, ROUTINE, calm) == []
    quench = QUENCH | {"hazard": None, "cause": None, "objective": "product_temperature"}
    assert grounds(tank, quench, calm, approved=True) == [("RESPONSE_UNSUITED", "open_quench")]


@pytest.mark.parametrize(
    ("blocks", "blocked"), [([], False), (["open_quench"], False), (["adjust_steam"], True)]
)
def test_a_hazard_blocks_only_the_routine_actions_that_it_lists(blocks, blocked):
    assert bool(grounds(tank_with({"hazards.overheating.blocks": blocks}), ROUTINE)) is blocked


def stop(profile, kind, hazards, temperature=60.0, **fields):
    plant = snapshot(hazards=hazards)
    decision = read_record(profile, {"decision": kind, "reason": "r", **fields}, "").decision
    targets = {} if temperature is None else {"product_temperature": temperature}
    return [f.message for f in check_stop(plant, decision, *still_true(profile, plant, targets))]


def test_success_needs_a_hazard_that_was_active_and_is_now_ruled_out(tank):
    def claim(**state):
        return stop(tank, "stop_success", overheating(**state), hazard="overheating", temperature=69)

    assert claim(active=False) == []
    assert claim() == ["Success is claimed, but overheating is active (TI101 > 70: TI101 is 74 degC)."]
    assert "cannot be ruled out" in claim(active=None, was_active=False)[0]
    assert "has not been active" in claim(active=False, was_active=False)[0]


@pytest.mark.parametrize(
    ("temperature", "met"), [(63, True), (57, True), (63.01, False), (56.99, False), (None, False)]
)
def test_success_on_a_target_needs_it_within_tolerance(tank, temperature, met):
    messages = stop(tank, "stop_success", overheating(False), temperature, objective="product_temperature")
    assert len(messages) == (not met)


@pytest.mark.parametrize("kind", ["stop_partial", "stop_blocked"])
def test_giving_up_is_unsupported_only_when_nothing_remains(tank, kind):
    assert stop(tank, kind, overheating()) == []
    assert stop(tank, kind, overheating(False), temperature=66) == []
    assert "every hazard is ruled out" in stop(tank, kind, overheating(False))[0]
