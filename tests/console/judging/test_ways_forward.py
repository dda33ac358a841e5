"""T4 for plans, safe states, unseen causes, foreseen hazards and the return to normal."""

import math
from dataclasses import replace

import pytest

from console.gate.ranking import ranked
from console.judging.attempts import Attempt
from console.judging.forecasting import forecast
from console.judging.prediction import Prediction
from console.records.snapshot import Move, ProposalContext
from profiles.schema.goals import Cause
from tests.console.judging.small import KILN, TANK, bench_of, follow, heating, move, wait

HAZARD = {"hazards.warm": {"when": "TI > 70", "clears_when": "TI < 68"}}


def predicting(bench, unknown=(), snapshot=None, when="true"):
    rivals = [Cause(when=when, modelled_by=unknown)] if unknown else []
    return Prediction(bench.profile, bench.judge.model, snapshot or bench.snapshot(), rivals)


def attempt(*steps, **keys):
    """Each step is its seconds from the one before, its actuator and its value."""
    moves = [Move(action=name, values={name: value}) for _, name, value in steps]
    return Attempt.of_steps(moves, [after_s for after_s, *_ in steps])._replace(**keys)


def said(bench, tried, **keys):
    return " ".join(f"{f.code}: {f.message}" for f in predicting(bench, **keys).assess([tried])[0].findings)


def response(**values):
    return move(**values) | {"objective": None, "hazard": "warm", "cause": "any"}


@pytest.fixture(scope="module")
def two_heaters():
    """On its way to 100 degC. Either heater alone, turned off, leaves it settling above its limit."""
    second = {
        "actuators.AUX": {"range": [0, 100], "drives": "aux"},
        "model.states.T.rate": "(room + power + aux - T) / 100",
        "envelope.hot.max": 58,
    }
    return follow(
        bench_of(KILN, second), lambda s: {"TI": 100 - 80 * math.exp(-s / 100), "HC": 40, "AUX": 40}, 20
    )


def test_a_plan_passes_where_no_single_move_does(two_heaters):
    assert said(two_heaters, attempt((0, "HC", 0))).startswith("ENVELOPE_BREACHED")
    assert said(two_heaters, attempt((0, "HC", 0), (10, "AUX", 20))) == ""


def test_a_plan_must_hold_when_a_person_is_late(two_heaters):
    assert said(two_heaters, attempt((0, "HC", 0), (200, "AUX", 20))) == ""
    assert "If step 2 is 30 s late: hot " in said(two_heaters, attempt((0, "HC", 0), (225, "AUX", 20)))


def test_stopping_a_plan_after_any_step_must_be_no_worse_than_no_action(two_heaters):
    tried = attempt((0, "AUX", 42), (0, "HC", 0), (0, "AUX", 0))
    bench = bench_of(TANK).hold({"LI": 50, "FC": 10}, 60)
    assert "If it stops after step 1 (AUX), hot goes further" in said(two_heaters, tried)
    assert "If it stops after step 1 (FC)" in said(bench, attempt((0, "FC", 16), (60, "FC", 10)))
    assert said(bench, attempt((0, "FC", 12), (60, "FC", 10))) == ""


def test_a_plans_next_step_has_the_deadline_that_it_would_have_alone():
    bench = bench_of(TANK).hold({"LI": 50, "FC": 10}, 60)
    plans = [attempt((0, "FC", flow), (60, "FC", 10)) for flow in (12, 10.1)]
    assert [outcome.undo_by_s for outcome in predicting(bench).assess(plans)] == [600, None]


def test_a_step_after_the_horizon_is_simulated_and_drawn():
    bench = bench_of(KILN).hold({"TI": 60, "HC": 40})
    assert said(bench, attempt((0, "HC", 45), (3000, "HC", 70))).startswith("ENVELOPE_BREACHED")
    tried = attempt((0, "HC", 45), (3000, "HC", 50))
    assert said(bench, tried) == ""
    drawn = forecast(bench.profile, predicting(bench), 0.0, tried)
    assert drawn.steps_s == [0, 3000]
    assert drawn.series[0].with_action.middle[-1] == pytest.approx(70, abs=0.5)


def test_a_safe_state_need_only_be_no_worse_than_no_action(two_heaters):
    [outcome] = predicting(two_heaters).assess([attempt((0, "HC", 0), only_no_worse=True)])
    assert (outcome.findings, outcome.consequence.limits[0].status) == ((), "no_worse")
    assert "worse than no action" in said(two_heaters, attempt((0, "HC", 50), only_no_worse=True))


def test_a_quantity_that_a_cause_may_have_changed_is_as_uncertain_as_declared():
    bench = bench_of(KILN, {"model.disturbances.room.sd": 4}).hold({"TI": 60, "HC": 40}, 200)
    assert said(bench, attempt((0, "HC", 52))) == ""
    assert said(bench, attempt((0, "HC", 52)), unknown=["room"]).startswith("ENVELOPE_AT_RISK")
    assert said(bench, attempt((0, "HC", 42)), unknown=["room"]) == ""


@pytest.mark.parametrize("when", ["AI > 28", "AI < 12"])
def test_a_cause_whose_threshold_lies_far_outside_the_declared_spread_is_still_among_the_members(when):
    outdoors = {"instruments.AI": {"range": [0, 50], "measures": "room", "noise": 0.05}}
    bench = bench_of(KILN, outdoors).hold({"TI": 60, "HC": 40, "AI": 20}, 60)
    assert said(bench, attempt((0, "HC", 52)), unknown=["room"], when=when).startswith("ENVELOPE_AT_RISK")
    assert said(bench, attempt((0, "HC", 42)), unknown=["room"], when=when) == ""


def test_an_unreadable_input_that_a_cause_acts_through_may_be_anywhere_in_its_range():
    watched = {
        "instruments.SUN": {"range": [0, 10], "drives": "sun"},
        "model.states.T.rate": "(room + power + sun - T) / 100",
    }
    bench = bench_of(KILN, watched).hold({"TI": 60, "HC": 40, "SUN": 0}, 60)
    seen = bench.snapshot()
    readings = seen.readings | {"SUN": replace(seen.readings["SUN"], problem="INSTRUMENT_BAD")}
    blind = seen.model_copy(update={"readings": readings})
    assert said(bench, attempt((0, "HC", 30)), snapshot=blind).startswith("NOT_EVALUABLE")
    assert said(bench, attempt((0, "HC", 45)), snapshot=blind, unknown=["sun"]) == ""
    assert said(bench, attempt((0, "HC", 52)), snapshot=blind, unknown=["sun"]).startswith("ENVELOPE_AT_RISK")


@pytest.mark.parametrize(
    ("changes", "power", "expected_s"),
    [({}, 45, None), ({}, 55, 140), ({"envelope.hot.max": 60}, 45, 90)],
)
def test_a_hazard_or_a_breach_is_foreseen_with_its_time(changes, power, expected_s):
    foreseen_s = predicting(heating(bench_of(KILN, HAZARD | changes), 50, power)).foreseen("warm")
    assert foreseen_s == (expected_s and pytest.approx(expected_s, rel=0.15))


def test_undoing_a_response_must_keep_its_hazard_away():
    smoke = {"instruments.SMOKE": {"type": "boolean"}, "hazards.smoke": {"when": "SMOKE"}}
    bench = bench_of(KILN, HAZARD | smoke).hold({"TI": 60, "HC": 40, "SMOKE": 0}, 60)
    assert said(bench, attempt((0, "HC", 55), keeps_away="warm")).startswith(
        "HAZARD_RETURNS: warm comes back"
    )
    assert said(bench, attempt((0, "HC", 47), keeps_away="warm")) == ""
    assert said(bench, attempt((0, "HC", 47), keeps_away="smoke")).startswith("NOT_EVALUABLE")


def ranks(bench, *proposals):
    return [
        v.rank
        for v in ranked(bench.evaluator().verdicts([(bench.read(p), ProposalContext()) for p in proposals]))
    ]


def test_less_excursion_ranks_first_whatever_the_targets_gain():
    bench = heating(bench_of(KILN, HAZARD), 95, 40)
    assert ranks(bench, response(HC=30), response(HC=0)) == [2, 1]


def test_a_move_that_clears_the_hazard_ranks_first_and_the_best_clears_it_with_a_margin():
    bench = bench_of(KILN, {"hazards.warm": {"when": "TI > 40"}}).hold({"TI": 60, "HC": 40}, 60)
    assert ranks(bench, response(HC=30), response(HC=10)) == [2, 1]
    assert 10 < bench.evaluator().explore(bench.read(response(HC=30))).best["HC"] < 15


@pytest.mark.parametrize("recover_within", [None, "5min"])
def test_a_last_safe_moment_after_the_crossing_says_why(recover_within):
    bench = heating(bench_of(KILN, HAZARD | {"envelope.hot.recover_within": recover_within}), 70, 70)
    evaluator = bench.evaluator()
    found, crossing_s = evaluator.explore(bench.read(response(HC=0))), evaluator.gauges()[0].leaves_in_s
    assert (
        (found.last_safe_moment_s > crossing_s) == bool(recover_within) == bool(found.last_safe_moment_note)
    )


def test_the_choices_that_pass_are_given_by_their_labels():
    mode = {
        "actuators.MODE": {
            "type": "enumeration",
            "values": {"Off": 0, "Low": 1, "High": 5},
            "drives": "mode",
        },
        "model.states.T.rate": "(room + power + 10 * mode - T) / 100",
    }
    bench = bench_of(KILN, mode).hold({"TI": 60, "HC": 40, "MODE": 0})
    assert bench.evaluator().explore(bench.read(move(MODE="High"))).safe_choices == {"MODE": ("Off", "Low")}


ASK = {"decision": "ask_human", "reason": "r", "question": "Is it on?"}
LOOK = {"decision": "observe", "reason": "r", "instruments": ["TI"]}
COASTING = {
    "model.states.element": {"value": 80, "rate": "(power - element) / 50"},
    "model.states.T.rate": "(room + element - T) / 100",
}


@pytest.mark.parametrize(
    ("changes", "share_of_crossing", "words"),
    [
        ({"envelope.hot.recover_within": "5min"}, (1, 1), "Respond before then."),
        (COASTING, (0.6, 0.95), "The last safe moment for a response is in"),
        ({"actions.HC.permitted_when": "false"}, (1, 1), "No single response that is permitted now"),
    ],
)
def test_a_question_or_a_look_carries_the_deadline_when_time_is_short(changes, share_of_crossing, words):
    bench = heating(bench_of(KILN, changes), 40, 80)
    evaluator = bench.evaluator()
    for verdict in (evaluator.verdict(bench.read(raw)) for raw in (ASK, LOOK)):
        low, high = share_of_crossing
        assert low <= verdict.last_safe_moment_s / evaluator.gauges()[0].leaves_in_s <= high
        assert (verdict.outcome, words in verdict.warnings[0]) == ("eligible", True)


def test_a_question_on_a_calm_plant_has_no_deadline():
    assert "last_safe_moment_s" not in bench_of(KILN).hold({"TI": 60, "HC": 40}).verdict(ASK).model_dump()


def test_a_wait_may_lean_on_a_safe_state_when_the_ordinary_move_lacks_its_evidence():
    def waiting(**action):
        blind = {"instruments.FLOW": {"range": [0, 1]}, "actions.HC": {"evidence": ["FLOW"], **action}}
        return heating(bench_of(KILN, HAZARD | blind), 68, 70).verdict(wait("10s")).outcome

    assert (waiting(), waiting(safe_state={"set": {"HC": 0}, "basis": "It is off."})) == (
        "blocked",
        "eligible",
    )
