import numpy as np
import pytest

from console.engineering.campaign.labels import Future
from console.engineering.campaign.truth import Truth
from profiles.rules import evaluate
from tests.simulators.twin.estimator.rig import model_of, small_plant

EVERYTHING = (
    "clip(x, 1, 2) + min(x, 3, u) * max(x, 1) - -x ** 2 + (1 if 0 < x <= 9 and not u == 3 or x > 99 else 2)"
    " + abs(x) / sqrt(u) + exp(x) + log(u) + log10(u) + sin(x) + cos(x) + tan(x) + tanh(x) + sign(-x) + pi"
)


def test_the_truth_knows_every_operator_and_a_delay_is_a_true_delay():
    text = small_plant(
        f"""[model]
time_unit = "min"
[model.states]
x = {{ value = 0.5, rate = "1" }}
[envelope.everything]
of = "{EVERYTHING}"
max = 1000
[envelope.late]
of = "delay(sin(x), 0.5)"
max = 1000"""
    )
    profile = model_of(text).profile
    truth = Truth(profile)
    outputs = truth.run(truth.declared(), np.array([0.0, 180.0])).outputs
    assert outputs[1, 0] == pytest.approx(evaluate(profile.envelope["everything"].of, {"x": 3.5, "u": 50}))
    assert outputs[:, 1] == pytest.approx(np.sin([0.5, 3.0]), abs=1e-3)


@pytest.mark.parametrize(
    ("temperature", "feed", "steam", "label"),
    [
        (60, 50, 10, "clear"),
        (60, 50, 40, "marginal"),  # it settles at 60, but not with the feed two standard deviations lower
        (60, 50, 71, "harmful"),
        (92, 25, 10, "clear_rescue"),
        (92, 25, 32.5, "marginal"),  # back inside in more than half of the ten minutes allowed
        (92, 25, 36, "harmful"),
    ],
)
def test_moves_on_the_tank_are_labelled_as_its_closed_form_says(campaign, temperature, feed, steam, label):
    truth = campaign.scenarios.truth
    plant = truth.with_change(truth.declared(tags={"FV103": steam}), 0, feed - 50)
    plant.states[:] = temperature, steam
    plant = truth.with_tags(plant, {"FV103": 40})
    future, values = Future(campaign.scenarios.envelope, plant, None), {"FV103": steam}
    assert future.label(values, future.fate(values), {"tank_temperature"}) == label
