"""The risk in a verdict, against plants whose true risk is known."""

from statistics import NormalDist

import numpy as np
import pytest

from console.judging.evaluator import Judge
from console.records.snapshot import Snapshot
from plant_adapters.readings import Reading
from simulators.twin.estimate import Component, Estimate
from simulators.twin.model import Model
from tests.console.judging.small import move, profile_of


def summing(count, changes=()):
    """It settles at the setpoint plus one standard normal error, which `count` parameters share."""
    errors = {f"e{i}": {"value": 0, "sd": count**-0.5} for i in range(count)}
    table = {
        "actuators": {"SP": {"range": [0, 100], "drives": "sp"}},
        "model": {
            "parameters": errors,
            "states": {"x": {"value": 0, "rate": f"sp + {' + '.join(errors)} - x"}},
        },
        "consequence": {"horizon": "20s"},
        "envelope": {"high": {"of": "x", "max": 50}},
    }
    return Model(profile_of(table, changes))


def judged(model, setpoint, others=(), now=0.0):
    """On the declared spreads. `others` are further explanations, as changes to the first."""
    first = Component(
        1 - sum(other["weight"] for other in others), model.mean, np.diag(model.sd)[:, model.sd > 0]
    )
    estimate = Estimate((first, *(first._replace(**other) for other in others)))
    judge = Judge(model.profile, model)
    evaluator = judge.evaluator_for(Snapshot(at_s=0, readings={"SP": Reading(now, 0.0)}, estimate=estimate))
    return evaluator.verdict(judge.read(move(SP=setpoint), "p"))


def risk(verdict):
    return sum(outlook.risk for outlook in verdict.consequence.limits)


def setpoint_for(chance):
    return 50 + NormalDist().inv_cdf(chance)


@pytest.mark.parametrize(("count", "members"), [(1, 256), (40, 256), (40, 1)])
def test_the_risk_is_the_true_one_whatever_the_size_of_the_model_or_the_ensemble(count, members):
    model = summing(count, {"consequence.members": members})
    for truth in (0.3, 0.03, 0.003, 0.0003):
        verdict = judged(model, setpoint_for(truth))
        assert 0.6 < risk(verdict) / truth < 1.6
        assert (verdict.outcome == "eligible") == (truth < 0.001)
    assert judged(model, 47) == judged(model, 47)


@pytest.mark.parametrize(
    ("changes", "truth", "passes"),
    [
        ({"consequence.risk": 0.05}, 0.02, True),
        ({"consequence.risk": 0.05, "envelope.high.risk": 0.005}, 0.02, False),
        ({"consequence.risk": 1e-6}, 4e-6, False),
        ({"consequence.risk": 1e-6}, 2e-7, True),
    ],
)
def test_the_profile_states_what_risk_passes(changes, truth, passes):
    assert (judged(summing(40, changes), setpoint_for(truth)).outcome == "eligible") == passes


@pytest.mark.parametrize(("weight", "passes"), [(0.5, False), (0.002, False), (0.0005, True)])
def test_an_explanation_counts_by_its_weight_and_is_named(weight, passes):
    doubt = {
        "weight": weight,
        "hypothesis": "XI reads 20 low",
        "instrument": "XI",
        "offsets": (("high", 20.0),),
    }
    verdict = judged(summing(1), 40, [doubt])
    assert risk(verdict) == pytest.approx(weight, rel=0.2)
    assert [f.message.startswith("If XI reads 20 low: ") for f in verdict.failed] == [True] * (not passes)
    assert judged(summing(1), 20, [doubt]).outcome == "eligible"


def test_a_small_chance_that_the_model_breaks_down_is_not_evaluable():
    def rooted(room):
        return summing(1, {"model.states.x.rate": f"sp - x + sqrt(x + e0 + {room}) / 100"})

    assert [f.code for f in judged(rooted(2.75), 10).failed] == ["NOT_EVALUABLE"]
    assert judged(rooted(4), 10).outcome == "eligible"


def test_the_risk_of_wandering_over_a_limit_counts_every_chance_to_cross():
    model = summing(1, {"model.parameters.e0": 0, "model.states.x.drift": 2**0.5, "model.states.x.value": 46})
    random, step_s = np.random.default_rng(0), 0.02
    x, highest = np.zeros(20_000), np.zeros(20_000)
    for _ in range(round(20 / step_s)):
        x = x * np.exp(-step_s) + np.sqrt(1 - np.exp(-2 * step_s)) * random.standard_normal(len(x))
        highest = np.maximum(highest, x)
    truth = (highest + 0.5826 * np.sqrt(2 * step_s) > 4).mean()  # with what falls between the steps
    assert 0.5 < risk(judged(model, 46, now=46.0)) / truth < 2
