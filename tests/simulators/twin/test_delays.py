"""True delays, against closed forms and a fixed-step integration that shares no code with the twin."""

import math

import numpy as np
import pytest

from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Change, Forcing
from tests.simulators.twin.building import course, model_of, roll

SHOT_PEAK = 10 * (1 - math.exp(-2))  # 60 s into a mixing time of 30 s


@pytest.fixture(scope="module")
def pipe():
    return model_of(
        {"c": (0, "(10 * delay(u, transit) - c) / 30")},
        inputs=["u"],
        horizon="30min",
        limits={"strong": {"of": "c", "max": 4}},
        model={"parameters": {"transit": {"value": 600, "sd": 60}}},
    )


def test_a_pulse_comes_through_whole_after_each_members_own_delay(pipe):
    members = np.repeat(pipe.start({"u": 0}), 4, axis=1)
    members[-1] = transits = [0, 10, 600, 1234.5]
    [run] = Ensemble(pipe, members, {"u": 0}).roll([(Change(0, {"u": 1}), Change(60, {"u": 0}))])
    assert run.peak[0] + 4 == pytest.approx(SHOT_PEAK, rel=1e-5)
    assert run.peak_s[0] == pytest.approx(np.add(transits, 60), abs=0.1)


def test_a_pulse_in_transit_survives_many_short_advances_and_reaches_the_roll_out(pipe):
    batch = pipe.with_history(pipe.start({"u": 0}))
    for second in range(400):
        batch = pipe.advance(batch, {"u": float(100 <= second < 160)}, 1.0)
    members, history = np.repeat(batch[: len(pipe.variables)], 3, axis=1), batch[len(pipe.variables) :, 0]
    members[-1] = [500, 600, 700]
    run = Ensemble(pipe, members, {"u": 0}, forcing=Forcing(history=history)).baseline
    assert run.peak[0] + 4 == pytest.approx(SHOT_PEAK, rel=1e-5)
    assert run.peak_s[0] == pytest.approx([260, 360, 460], abs=0.1)


def test_more_changes_than_the_history_holds_keep_their_whole_dose():
    model = model_of({"total": (0, "delay(u, 500)")}, inputs=["u"])
    batch, doses = model.with_history(model.start({"u": 0})), np.random.default_rng(0).uniform(size=400)
    for dose in doses:
        batch = model.advance(batch, {"u": dose}, 1.0)
    assert model.advance(batch, {"u": 0}, 600)[0] == pytest.approx(doses.sum(), rel=1e-4)


def test_a_change_to_the_hidden_states_changes_what_is_in_transit():
    model = model_of({"total": (0, "delay(u, 500)")}, inputs=["u"])
    batch = model.advance(model.with_history(model.start({"u": 0})), {"u": 1}, 100)
    batch[1:9] += 0.5
    assert model.advance(batch, {"u": 0}, 600)[0] == pytest.approx(100 + 0.5 * 500, rel=1e-5)


def stepped(rate, start, until_s, step_s=1e-3):
    """Heun's method for x' = rate(t, x, past), where past(t) is x at any earlier time."""
    xs = [start]

    def past(t):
        i, share = divmod(max(t, 0) / step_s, 1)
        i = min(int(i), len(xs) - 1)
        return xs[i] + share * (xs[min(i + 1, len(xs) - 1)] - xs[i])

    for k in range(round(until_s / step_s)):
        x, first = xs[-1], rate(k * step_s, xs[-1], past)
        xs.append(x + step_s * first)
        xs[-1] = x + step_s * (first + rate((k + 1) * step_s, xs[-1], past)) / 2
    return past


@pytest.mark.parametrize(
    ("text", "rate", "within"),
    [
        ("-1.5 * delay(x, 1)", lambda t, x, past: -1.5 * past(t - 1), 1e-4),
        ("-0.3 * delay(x, 0.01)", lambda t, x, past: -0.3 * past(t - 0.01), 1e-4),
        ("-delay(x, 1 + 0.5 * sin(t))", lambda t, x, past: -past(t - 1 - 0.5 * math.sin(t)), 2e-4),
        ("-delay(x ** 3, 1 + x * x / 2)", lambda t, x, past: -(past(t - 1 - x * x / 2) ** 3), 5e-4),
        ("1 - 2 * delay(x > 0, 1.3)", lambda t, x, past: 1 - 2 * (past(t - 1.3) > 0), 2e-2),
        ("200 * (cos(2 * delay(x, 2)) - x)", lambda t, x, past: 200 * (math.cos(2 * past(t - 2)) - x), 2e-3),
    ],
)
def test_feedback_through_a_delay_follows_the_true_solution(text, rate, within):
    model, times_s = model_of({"x": (1, text), "t": (0, "1")}), [0.7, 5.5, 11.1, 19.0]
    truth = stepped(rate, 1.0, 20)
    assert course(model, times_s)["x"] == pytest.approx([truth(t) for t in times_s], abs=within)


def test_a_limit_on_a_delayed_signal_sees_a_brief_pulse_without_overshoot():
    model = model_of(inputs=["u"], limits={"late": {"of": "delay(delay(u, 10), 20)", "max": 0.5}})
    run = roll(model, (5, {"u": 1}), (5.01, {"u": 0}), u=0)
    assert (run.peak.item(), run.left_s.item(), run.back_s.item()) == pytest.approx((0.5, 35, 35.01))


def test_a_delay_that_an_input_sets_changes_with_it():
    model = model_of(
        {"t": (0, "1")}, inputs=["flow"], limits={"late": {"of": "delay(t, 40 / flow)", "max": 45}}
    )
    run = roll(model, (50, {"flow": 20}), (60, {"flow": 2}), flow=1)
    assert (run.left_s.item(), run.end.item() + 45) == pytest.approx((50, 80))


def test_results_do_not_depend_on_the_other_members(pipe):
    members = np.repeat(pipe.start({"u": 0}), 40, axis=1)
    members[-1] = np.linspace(1, 900, 40)
    plan = (Change(0, {"u": 1}), Change(60, {"u": 0}))
    together, alone = (Ensemble(pipe, m, {"u": 0}).roll([plan])[0] for m in (members, members[:, [7]]))
    assert (together.peak[0, 7], together.end[0, 7]) == (alone.peak.item(), alone.end.item())


@pytest.mark.parametrize(("gain", "settles"), [(1.0, True), (1.5, True), (1.6, False)])
def test_a_tight_loop_with_a_short_delay_runs_for_weeks_and_is_unstable_when_it_should_be(gain, settles):
    """It is unstable above a gain of pi / 2."""
    model = model_of(
        {"x": (50, "gain * (u - delay(x, 1))")},
        inputs=["u"],
        horizon="30d" if settles else "1h",
        limits={"high": {"of": "x", "max": 51}},
        model={"parameters": {"gain": gain}},
    )
    run = roll(model, (0, {"u": 50.01}), u=50)
    assert not run.failed.item() and (run.peak.item() < 0) == settles
    assert not settles or run.end.item() == pytest.approx(-0.99, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_strokes_trends_and_a_history_together_follow_a_plain_simulation(seed):
    model = model_of(
        {"x": (0, "(delay(u * (1 + d), late) - 0.5 * delay(x, back) - x) / lag")},
        horizon="20s",
        limits={"high": {"of": "x", "max": 100}},
        model={"disturbances": {"d": 0}, "parameters": {"late": 1, "back": 1, "lag": 1}},
        actuators={"U": {"range": [0, 10], "drives": "u", "readback": {"within": "5s"}}},
    )
    random = np.random.default_rng(seed)
    late, back, lag = 10 ** random.uniform(-1.5, 1, 3)
    past_us, stroke, trend = random.uniform(0, 5, 10), random.uniform(0.2, 1), random.uniform(-0.03, 0.03)

    def source(t):
        if t < 10:
            return past_us[int(t)] if t >= 0 else 0.0
        return np.interp(t, [10, 10 + 5 * stroke], [past_us[-1], 9]) * (1 + trend * (t - 10))

    truth = stepped(lambda t, x, past: (source(t - late) - 0.5 * past(t - back) - x) / lag, 0.0, 30)
    batch = model.with_history(model.start({"u": 0}))
    batch[len(model.variables) - 3 : len(model.variables), 0] = late, back, lag
    for u in past_us.repeat(5):
        batch = model.advance(batch, {"u": u}, 0.2)
    forcing = Forcing(trends={"d": trend}, strokes={"u": stroke})
    traced = Ensemble(model, batch, {"u": past_us[-1]}, forcing=forcing).trace((Change(0, {"u": 9}),), 9)
    assert traced.limits["high"][:, 0] == pytest.approx([truth(10 + t) for t in traced.times_s], abs=5e-3)
