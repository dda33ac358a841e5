"""The shortcuts of a search give what whole verdicts give."""

import numpy as np
import pytest

from console.judging.attempts import Attempt, Write
from console.judging.prediction import Prediction
from console.records.snapshot import Move
from simulators.twin.risk.mixture import Effort
from tests.console.judging.small import KILN, bench_of, heating, move, outcomes

WANDERING = {"model.states.T.drift": 0.3}
RESCUE = WANDERING | {"envelope.hot.recover_within": "2min"}
SCENES = {
    "sharp": ({}, 60, 40),
    "wandering": (WANDERING, 60, 40),
    "heading out": (WANDERING, 30, 70),
    "outside": (RESCUE, 90, 70),
    "a loose risk": (WANDERING | {"consequence.risk": 0.05}, 60, 40),
    "a difference": (WANDERING | {"envelope.hot": {"of": "T - room - 60", "max": 0}}, 60, 40),
}


def scene(name):
    changes, start, power = SCENES[name]
    return heating(bench_of(KILN, changes), start, power, 60)


def prediction_on(bench):
    return Prediction(bench.judge.profile, bench.judge.model, bench.snapshot())


@pytest.mark.parametrize("name", SCENES)
def test_edges_and_offers_pass_in_full_and_a_little_more_does_not(name):
    bench = scene(name)
    found = bench.evaluator().explore(bench.read(move(HC=100)))
    [(low, high)] = found.safe_range["HC"]
    offered = (low, high, found.nearest["HC"], found.best["HC"])
    assert outcomes(bench, *(move(HC=value) for value in offered)) == ["eligible"] * 4
    assert outcomes(bench, move(HC=high + 0.5)) != ["eligible"]


def test_the_last_safe_moment_passes_in_full_and_a_little_later_does_not():
    bench = scene("heading out")
    moment_s = bench.evaluator().last_safe_moment_s(bench.read(move(HC=0)))
    cut = Move(action="HC", values={"HC": 0})
    in_time, late = prediction_on(bench).assess([Attempt.of(cut, moment_s), Attempt.of(cut, 1.03 * moment_s)])
    assert not in_time.findings
    assert late.findings


@pytest.mark.parametrize("name", SCENES)
def test_deciding_agrees_with_estimating(name):
    prediction = prediction_on(scene(name))
    for value in np.linspace(0, 100, 26).tolist():
        heat = Move(action="HC", values={"HC": value})
        quick, whole = prediction.assess([Attempt.of(heat, effort=Effort.DECIDE), Attempt.of(heat)])
        assert bool(quick.findings) == bool(whole.findings), value


@pytest.mark.parametrize("name", SCENES)
def test_a_rough_peak_is_well_within_its_doubt(name):
    [contingency] = prediction_on(scene(name)).contingencies
    wide, plan = contingency.plants.widened, contingency.plan([Write(30.0, {"HC": 55})])
    [rough], [exact] = wide.roll([plan], rough=True), wide.roll([plan])
    assert (abs(rough.peak - exact.peak) < 0.1 * wide.doubt(rough)).all()


def test_a_limit_on_a_difference_is_as_doubtful_as_its_terms():
    assert scene("a difference").judge.model.side_scales == pytest.approx([60])


@pytest.mark.parametrize("members", [[7], [63, 0, 5]])
def test_members_that_are_taken_apart_run_as_they_did_together(members):
    [contingency] = prediction_on(scene("outside")).contingencies
    wide, plan, members = (
        contingency.plants.widened,
        contingency.plan([Write(10.0, {"HC": 5})]),
        np.array(members),
    )
    [apart], together = wide.take(members).roll([plan]), wide.roll([plan])[0].take(members)
    for field in ("peak", "back_s", "outside_s", "course", "miss"):
        assert np.array_equal(getattr(apart, field), getattr(together, field))


@pytest.mark.parametrize("proposed", [7, 35])
@pytest.mark.parametrize("can_predict", [True, False])
def test_a_safe_state_is_offered_when_nothing_else_passes(proposed, can_predict):
    action = {"evidence": ["FLOW"], "max_step": 10, "safe_state": {"set": {"HC": 7}, "basis": "Tested."}}
    changes = {
        "instruments.FLOW": {"range": [0, 1]},
        "hazards.warm": {"when": "TI > 50"},
        "actions.HC": action,
    }
    if not can_predict:
        changes["instruments.SUN"] = {"range": [0, 10], "drives": "sun"}
        changes["model.states.T.rate"] = "(room + power + sun - T) / 100"
    bench = bench_of(KILN, changes).hold({"TI": 60, "HC": 40})
    response = move(HC=proposed) | {"objective": None, "hazard": "warm", "cause": "any"}
    found = bench.evaluator().explore(bench.read(response))
    assert (found.safe_range, found.nearest, found.best) == ({"HC": ((7, 7),)}, {"HC": 7}, {"HC": 7})
    assert (
        (found.last_safe_moment_s is not None)
        == found.can_wait_out_horizon
        == (can_predict and proposed == 7)
    )
