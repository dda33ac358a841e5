"""The search, on the bundled plants and the starter. Whatever it finds must pass the gate."""

import math
from functools import cache
from pathlib import Path

import pytest

import console.engineering
from console.engineering.situations import Situation, simulate
from console.judging.evaluator import Judge
from console.judging.planning import way_forward
from console.records.snapshot import ProposalContext
from profiles.loading import load_profile
from simulators.twin.model import Model
from tests.console.judging.small import KILN, bench_of

OVEN = Path(console.engineering.__file__).parent / "starter" / "profile.toml"


def change(target, value, at="30s"):
    return {"kind": "change", "target": target, "value": value, "at": at}


def stale(target, at="40s"):
    return {"kind": "stale", "target": target, "at": at}


COOLING_LOSS = change("supply", 0.29)


@cache
def judge_of(name):
    return Judge(profile := load_profile(name), Model(profile))


def search(name, after, *faults, start=None, **options):
    judge = judge_of(name)
    situation = Situation.model_validate({"faults": faults, "after": after, "start": start or {}})
    snapshot = simulate(judge.model, situation)
    way = way_forward(judge.profile, judge.evaluator_for(snapshot), **options)
    if way.proposal:
        verdict = judge.evaluator_for(snapshot).verdict(
            judge.read(way.proposal, "found"), ProposalContext(approved=True)
        )
        assert verdict.outcome == "eligible"
    return way


def settings(way):
    return [step["set"] for step in way.proposal.get("steps", [way.proposal])]


def test_a_calm_plant_needs_no_move():
    way = search("reactor", "30s")
    assert (way.proposal, way.purpose, way.obstacles) == (None, None, ())


@pytest.mark.parametrize(
    ("after", "more"),
    [("90s", ()), ("6min", ()), ("6min", [stale("TI101")])],
    ids=["coming", "active", "stand-in"],
)
def test_lost_cooling_gets_the_bypass_with_a_wide_margin(after, more):
    way = search("reactor", after, COOLING_LOSS, *more)
    assert (way.purpose, settings(way)) == ("rescue", [{"HV105": 80}])


@pytest.mark.parametrize(
    "second", [change("preheat_error", 12), stale("TI107")], ids=["hot feed", "unread feed"]
)
def test_a_second_cause_does_not_block_the_rescue(second):
    way = search("reactor", "4min", COOLING_LOSS, second)
    assert way.purpose == "rescue"
    assert all(limit.holds for limit in way.verdict.consequence.limits)


def test_it_leaves_out_the_actions_that_it_is_told_to():
    way = search("reactor", "6min", COOLING_LOSS, without=["open_bypass"])
    assert "open_bypass" not in way.model_dump_json()
    assert way.purpose == "rescue"


def test_a_role_that_may_propose_nothing_is_offered_nothing():
    way = search("reactor", "6min", COOLING_LOSS, context=ProposalContext(role="engineer"))
    assert way.proposal is None
    assert way.fallbacks == ("Stop the feed and inject inhibitor from the trip panel.",)


def test_a_failed_instrument_leaves_the_safe_state_and_names_who_can_mend_it():
    way = search(OVEN, "2min", stale("TI1"), start={"HC1": 90})
    assert (way.purpose, settings(way)) == ("safe_state", [{"HC1": 0}])
    assert (way.obstacles[0].subject, way.obstacles[0].owner) == ("TI1", "instrument technician")


def test_the_valves_are_closed_once_the_cause_has_gone():
    way = search("reactor", "6min", change("HV108", 40))
    assert (way.proposal["restore"], settings(way)[-1]) == ("overheating", {"HV108": 0})


def test_the_bypass_stays_open_while_the_cause_remains():
    way = search("reactor", "10min", COOLING_LOSS, change("HV105", 80, "3min"))
    assert way.purpose == "restore"
    assert 12 <= settings(way)[-1]["HV105"] < 40
    assert "cannot go all the way back yet, since the readings still show cooling loss" in way.summary


def test_nobody_is_asked_to_take_back_a_trifle():
    way = search("reactor", "10min", COOLING_LOSS, change("HV105", 10))
    assert (way.proposal, way.summary) == (None, "HV105 cannot go back to normal yet.")


def test_a_safe_state_asserts_no_cause_that_the_readings_do_not_support():
    way = search("reactor", "6min", COOLING_LOSS, *map(stale, ("TI101", "TI104", "FI102")))
    assert (way.purpose, "cause" in way.proposal) == ("safe_state", False)


def test_a_response_is_not_whittled_down_until_its_cause_shows_again():
    way = search("reactor", "4min", change("preheat_error", 19), change("TIC107", 55, "1min"))
    assert way.proposal is None or settings(way)[-1]["TIC107"] + 19 < 85


def test_a_far_target_is_reached_in_stages_within_step_and_travel():
    way = search("reactor", "1min", start={"FIC103": 50})
    assert way.purpose == "target"
    assert settings(way) == [{"FIC103": 70}, {"FIC103": 80}, {"FIC103": 100}]


def test_a_recent_response_is_taken_back_without_waiting_out_its_travel_window():
    judge = judge_of("reactor")
    cut = Situation.model_validate({"faults": [change("FIC103", 62)], "after": "4min"})
    snapshot = simulate(judge.model, cut).model_copy(update={"normal": {"FIC103": 100.0}})
    way = way_forward(judge.profile, judge.evaluator_for(snapshot))
    assert (way.purpose, settings(way)) == ("restore", [{"FIC103": 82}])


def test_a_step_that_gains_nothing_is_left_out():
    way = search("reactor", "1min", start={"FIC103": 60})
    assert settings(way) == [{"FIC103": 80}, {"FIC103": 100}]


def test_steps_of_one_actuator_are_apart_in_time():
    hot = {"hazards.hot.when": "TI > 70", "actions.HC.max_step": 15, "actuators.HC.initial": 90}
    bench = bench_of(KILN, hot | {"model.states.T.rate": "(room + power - T) / 600"})
    for second in range(20):
        bench.hold({"TI": 71 + 0.065 * second, "HC": 90}, 1)
    first, *later = way_forward(bench.profile, bench.evaluator()).proposal["steps"]
    assert ("after" in first, {"after" in step for step in later}) == (False, {True})


def test_a_fault_that_is_still_growing_gets_the_safe_state_before_the_hazard_is_active():
    growing = {"over": "90s"}
    way = search("reactor", "80s", change("supply", 0.12) | growing, change("preheat_error", 16) | growing)
    assert (way.purpose, settings(way)[0]) == ("safe_state", {"HV105": 100})
    assert way.summary.startswith("Overheating is coming")


def test_a_hazard_stays_foreseen_when_the_instrument_that_showed_its_cause_fails():
    judge = judge_of("reactor")
    faults = [change("supply", 0.2), stale("FI102", "60s")]
    evaluator = judge.evaluator_for(
        simulate(judge.model, Situation.model_validate({"faults": faults, "after": "100s"}))
    )
    way = way_forward(judge.profile, evaluator)
    assert (list(evaluator.foreseen()), way.purpose) == (["overheating"], "safe_state")
    assert way.obstacles[0].subject == "FI102"


def test_a_valve_is_opened_and_shut_again_where_holding_it_open_would_overfill():
    """Heat makes the vessel foam up. Water cools it, and fills it too."""
    vessel = {
        "instruments": {n: {"range": [0, 200], "measures": n[0], "noise": 0.01} for n in ("TI", "LI")},
        "actuators": {"HV": {"range": [0, 100], "drives": "water", "initial": 0}},
        "model": {
            "time_unit": "min",
            "states": {
                "T": {"value": 72, "sd": 1, "rate": "0.3 * max(T - 65, 0) - 0.003 * water * (T - 20)"},
                "L": {"value": 45, "sd": 1, "rate": "30 * clip(T - 68, 0, 1) + 0.1 * water"},
            },
        },
        "consequence": {"horizon": "10min"},
        "envelope": {"hot": {"of": "T", "max": 90}, "full": {"of": "L", "max": 80}},
        "hazards": {"runaway": {"when": "TI > 70"}},
    }
    bench = bench_of(vessel)
    for second in range(1, 11):
        bench.hold({"TI": 65 + 7 * math.exp(0.005 * (second - 10)), "LI": 45 + 0.5 * second, "HV": 0}, 1)
    way = way_forward(bench.profile, bench.evaluator())
    opened, shut = settings(way)
    assert (opened["HV"] > 0, shut["HV"], way.verdict.outcome) == (True, 0, "eligible")


def test_an_alternative_says_why_it_lost():
    way = search("reactor", "6min", COOLING_LOSS)
    assert {each["action"]: each["why_not"] for each in way.proposal["alternatives"]}["open_quench"] == (
        "It cannot be undone."
    )


def test_a_robot_is_not_sped_up_for_its_target_while_a_person_is_in_the_cell():
    way = search("robot", "3s", start={"PersonDistance": 3.2, "SpeedOverride": 15, "scaling": 15})
    assert way.proposal is None


def test_a_stopped_robot_is_slowed_and_then_reset():
    person = change("PersonDistance", 1.6, "0.5s"), change("PersonDistance", 2.7, "3s")
    way = search("robot", "6s", change("Base", -180, "0s"), *person, start={"SpeedOverride": 100})
    assert settings(way) == [{"SpeedOverride": 12}, {"Reset": True}]
