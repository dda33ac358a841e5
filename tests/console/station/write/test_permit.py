"""The permit alone, on hand-made Reads and verdicts, at each of its boundaries."""

import math
from dataclasses import replace

import pytest

from console.gate.record import read_record
from console.records.codes import Code
from console.records.snapshot import Move, ProposalContext
from console.records.verdicts import Blocked, Eligible, Finding, NeedsApproval
from console.records.views import Actor
from console.station.core.evaluation import Evaluation, Freshness
from console.station.write.permit import (
    NO_HEARTBEAT,
    Denial,
    Instant,
    PermitSignature,
    Read,
    WriteCommand,
    authorise,
)
from tests.console.gate.cases import HALVE, snapshot, tank_with

OPERATOR = Actor(name="ana", role="operator")
FRESH, AT = Freshness(3, 40), Instant(1000.0, 50.0)
READ = Read(Instant(999.5, 49.5), AT, None, 7, FRESH, 1.0)
BOTH = {"actions.adjust_steam.actuators": ["FV103", "HV105"]}
TWO_WRITES = HALVE | {"set": {"FV103": 20, "HV105": 5}}


def evaluation_of(changes=(), record=HALVE, approved=False, plant=None):
    profile = tank_with(changes)
    submission = read_record(profile, record, "p")
    verdict, context = Eligible(proposal="p"), ProposalContext(approved=approved)
    return Evaluation(verdict, submission, context, profile, plant or snapshot(), FRESH)


def answer(evaluation=None, read=READ, actor=OPERATOR, signature=None):
    evaluation = evaluation or evaluation_of()
    return authorise(WriteCommand(actor, evaluation.move), read, evaluation, signature)


def later(plant_s=0.0, real_s=0.0):
    return Instant(AT.plant_s + plant_s, AT.real_s + real_s)


def test_a_permit_gives_each_command_once_in_order():
    permit = answer(evaluation_of(BOTH, TWO_WRITES))
    given = [permit.next_command(AT, FRESH, ()) for _ in range(3)]
    assert given == [{"FV103": 20}, {"HV105": 5}, Denial("Its permit has been used.")]
    assert (permit.commands, permit.read) == (({"FV103": 20}, {"HV105": 5}), READ)


def test_a_denied_permit_stays_denied():
    permit = answer()
    assert permit.next_command(AT, FRESH, ["TI101"]) == Denial("TI101 could no longer be trusted.", True)
    assert permit.next_command(AT, FRESH, ()) == Denial("Its permit has been used.")


@pytest.mark.parametrize(
    ("changes", "speed", "plant_s", "real_s"),
    [
        ({}, 1.0, 2.0, 2.0),
        ({"connection.scan": "100ms"}, 1.0, 2.0, 2.0),
        ({"connection.scan": "1.5s"}, 1.0, 3.0, 3.0),
        ({"connection.permit_lasts": "0.5s"}, 1.0, 0.5, 0.5),
        ({}, 10.0, 20.0, 2.0),
        ({}, 0.0, 2.0, 2.0),
    ],
)
def test_a_permit_lasts_two_scans_and_at_least_two_seconds_by_either_clock(changes, speed, plant_s, real_s):
    permit = answer(evaluation_of(changes), READ._replace(speed=speed))
    assert permit.expires == later(plant_s, real_s)
    assert permit.denial(later(plant_s, real_s), FRESH, ()) is None
    assert "ran out" in permit.denial(later(plant_s + 0.001, 0), FRESH, ()).detail
    assert "ran out" in permit.denial(later(0, real_s + 0.001), FRESH, ()).detail


@pytest.mark.parametrize("now", [later(8, 1), later(1, 8)])
def test_a_permit_that_ran_out_says_how_old_its_readings_were(now):
    words = "Its permit ran out: the readings that it was judged on were 8 s old."
    assert answer().denial(now, FRESH, ()) == Denial(words, True)


def test_any_new_condition_stops_the_first_command_but_not_a_later_one():
    permit, changed = answer(evaluation_of(BOTH, TWO_WRITES)), Freshness(4, 41)
    assert permit.denial(AT, changed, ()) == Denial("The plant changed after it was judged.", True)
    assert permit.next_command(AT, Freshness(3, 41), ()) == {"FV103": 20}
    assert permit.next_command(AT, changed, ()) == {"HV105": 5}


def test_only_an_instrument_that_the_verdict_trusted_can_end_the_permit():
    permit = answer(evaluation_of(plant=snapshot(problems={"LI106": "INSTRUMENT_BAD"})))
    assert permit.denial(AT, FRESH, ["LI106", "elsewhere"]) is None
    lost = permit.denial(AT, FRESH, ["ZI103", "TI104", "TI101", "HV105", "FV103", "FI102"])
    assert lost.detail == "FI102, FV103, HV105, TI101, TI104 could no longer be trusted."


@pytest.mark.parametrize("role", ["advisor", "engineer", "instructor"])
def test_only_the_crew_commands_a_write(role):
    refused = Denial("Only an operator or a supervisor commands a write.")
    assert answer(actor=Actor(name="x", role=role)) == refused
    assert answer(actor=Actor(name="x", role="supervisor")).commands == ({"FV103": 20},)


@pytest.mark.parametrize(
    ("kind", "code", "lead"),
    [
        (Blocked, Code.STEP_TOO_LARGE, "blocked at T3"),
        (NeedsApproval, Code.APPROVAL_REQUIRED, "needs approval"),
    ],
)
def test_only_an_eligible_verdict_gives_a_permit(kind, code, lead):
    verdict = kind(proposal="p", first_failed_tier="T3", failed=(Finding.of(code, "x", "No."),))
    denial = answer(replace(evaluation_of(), verdict=verdict))
    assert denial == Denial(f"Judged again on fresh readings: {lead}. No.")


def test_a_failed_read_gives_no_permit_whatever_the_verdict():
    denial = answer(read=READ._replace(problem="It timed out."))
    assert denial == Denial("The Read that was made for it failed. It timed out.")


def test_the_verdict_must_be_on_this_move_and_this_read():
    evaluation, wrong = evaluation_of(), Denial("The verdict is not on this move and its Read.")
    other = WriteCommand(OPERATOR, Move(action="adjust_steam", values={"FV103": 21}))
    assert authorise(other, READ, evaluation, None) == wrong
    assert answer(read=READ._replace(freshness=Freshness(3, 39))) == wrong
    assert answer(evaluation_of(record={"decision": "replan", "reason": "Why."})) == wrong


@pytest.mark.parametrize("asked", [later(-4.001, 0), later(0, -4.001)])
def test_a_read_that_took_longer_than_two_permits_last_gives_none(asked):
    words = "The Read that was made for it took over 4 s."
    words += " If this recurs, an engineer must raise connection.permit_lasts."
    assert answer(read=READ._replace(asked=asked)) == Denial(words, True)
    assert answer(read=READ._replace(asked=later(-4, -4))).commands
    assert answer(read=READ._replace(asked=later(-40, -4), speed=10.0)).commands


def test_real_equipment_needs_a_heartbeat_or_a_reason_for_having_none():
    without = {"connection.heartbeat": None}
    assert answer(evaluation_of(without)) == Denial(NO_HEARTBEAT)
    assert answer(evaluation_of(without | {"connection.no_heartbeat": "It is a relay."})).commands
    assert answer(evaluation_of(without, plant=snapshot(synthetic=True))).commands


def test_a_verdict_that_counts_on_a_signature_needs_another_persons_under_this_profile():
    evaluation = evaluation_of(approved=True)
    signed = PermitSignature("sam", evaluation.profile.digest, math.inf)
    for signature in (None, signed._replace(signer="ana"), signed._replace(profile="older")):
        refused = Denial("It needs another person's signature, given under this profile.")
        assert answer(evaluation, signature=signature) == refused
    assert answer(evaluation, signature=signed).expires == later(2, 2)
    assert answer(evaluation, signature=signed._replace(until_s=AT.plant_s + 1)).expires == later(1, 2)


@pytest.mark.parametrize("other", [0.0, 12.0])
def test_a_method_is_given_the_judged_value_of_each_argument_that_was_not_proposed(other):
    method = {"object": "ns=1;s=Tank", "node": "ns=1;s=Set"}
    changes = {"actuators.FV103.method": method, "actuators.HV105.method": method, **BOTH}
    permit = answer(evaluation_of(changes, plant=snapshot({"HV105": other})))
    assert permit.commands == ({"FV103": 20, "HV105": other},)
