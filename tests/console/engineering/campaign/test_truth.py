"""The truth is held against closed forms and SciPy, never against the twin."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from console.engineering.campaign.studies import Study
from console.engineering.campaign.truth.envelope import Envelope
from console.engineering.campaign.truth.instruments import Readout
from console.engineering.campaign.truth.labels import Future
from console.engineering.campaign.truth.plants import Truth
from console.engineering.campaign.truth.scenarios import Scenario, Scenarios
from profiles.documents import Document
from profiles.loading import parse_profile
from profiles.rules import evaluate

EVERYTHING = (
    "clip(x, 1, 2) + min(x, 3, u) * max(x, 1) - -x ** 2 + (1 if 0 < x <= 9 and not u == 3 or x > 99 else 2)"
    " + abs(x) / sqrt(u) + exp(x) + log(u) + log10(u) + sin(x) + cos(x) + tan(x) + tanh(x) + sign(-x) + pi"
    " + (x >= u) + 2 * (x != u) + u ** 1.5"
)


def plant(rate, *, of="x", limit="max = 80", valve="", state="", more=""):
    text = f"""format = 1
name = "test"
version = "1"
instruments.XI = {{ range = [-100, 200], measures = "x", noise = 0.1 }}
actuators.U = {{ range = [0, 100], drives = "u", initial = 50 {valve} }}
actuators.SHOT = {{ type = "boolean", drives = "shot", momentary = true, pulse = "7.3s" }}
actions.set = {{ actuators = ["U"], authority = "operator", reversible = true }}
consequence.horizon = "600s"
model.states.x = {{ value = 50, rate = "{rate}" {state} }}
envelope.high = {{ of = "{of}", {limit} }}
{more}"""
    return parse_profile(Document("test.toml", text))


def limit_after(truth, plants, *times_s):
    return truth.run(plants, np.array([0.0, *times_s])).limits[1:, 0, 0]


def future_of(profile, x=50.0, u=50.0):
    truth = Truth(profile)
    start = truth.start(tags={"U": u})
    start.batch.states[0] = x
    scenario = Scenario((truth.run(start, np.zeros(1)),))
    return Future(Envelope(truth, truth.start()), scenario, np.random.default_rng(0))


def effect_of(future, u):
    return future.label({"U": u}, future.runs({"U": u}))


def test_the_truth_knows_every_operator():
    profile = plant("-0.5", of=EVERYTHING)
    expected = evaluate(profile.envelope["high"].of, {"x": 3.5, "u": 50})
    assert limit_after(Truth(profile), Truth(profile).start(), 93) == pytest.approx(expected)


@pytest.mark.parametrize("stiffness", [1, 1000, 1e7])
def test_a_nonlinear_plant_follows_scipy(stiffness):
    more = f'model.states.y = {{ value = 1, rate = "{stiffness} * (sin(x / 5) - y)" }}'
    truth, times_s = Truth(plant("y - x ** 2 / 4000", more=more)), [10, 100, 600]

    def rates(_, state):
        return state[1] - state[0] ** 2 / 4000, stiffness * (np.sin(state[0] / 5) - state[1])

    expected = solve_ivp(rates, (0, 600), [50, 1], "LSODA", times_s, rtol=1e-9, atol=1e-9).y[0]
    assert limit_after(truth, truth.start(), *times_s) == pytest.approx(expected, rel=2e-4)


def test_a_plant_that_diverges_counts_as_outside_and_spoils_no_other():
    truth = Truth(plant("(u - 50) * x ** 2 / 5000"))
    plants = truth.write(truth.start(), {"U": 51}).beside(truth.write(truth.start(), {"U": 49}))
    course = truth.run(plants, np.array([0.0, 50, 600]))
    assert course.limits[1, 0] == pytest.approx([100, 100 / 3], rel=1e-3)
    assert Envelope(truth, truth.start()).excess(course)[2, 0] == pytest.approx(
        [np.inf, 50 / 7 - 80], rel=1e-3
    )


def test_a_pulse_comes_out_of_a_delay_whole_and_on_time():
    truth = Truth(plant("delay(shot, 200)"))
    sent = truth.write(truth.run(truth.start(), np.array([0, 1.0])).end, {"SHOT": 1})
    running = truth.run(sent, np.array([0, 3.0])).end
    expected = [50, 50, 54, 57.3, 57.3]
    assert limit_after(truth, running, 4.3, 196.9, 201, 205, 600) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("slowness", "gained"), [(0, 4000), (0.5, 3100), (1, 2200)])
def test_a_valve_ramps_over_its_share_of_the_declared_stroke(slowness, gained):
    truth = Truth(plant("u - 50", valve=', readback = { within = "90s" }'))
    start = truth.start()
    start.batch.slowness[:] = slowness
    assert limit_after(truth, truth.write(start, {"U": 90}), 100) == pytest.approx(50 + gained, rel=1e-4)


def test_a_state_and_a_disturbance_wander_as_far_as_their_drift_says():
    more = 'model.disturbances.d = { value = 0, drift = 0.2 }\nenvelope.other = { of = "d", max = 99 }'
    truth = Truth(plant("(50 - x) / 50", state=", drift = 1", more=more))
    deviates = np.random.default_rng(0).standard_normal((200, 2, 2000))
    ends = truth.run(truth.start().take([0] * 2000), np.linspace(0, 400, 201), deviates).limits[-1]
    assert ends.std(axis=1) == pytest.approx([(50 / 2) ** 0.5, 0.2 * 400**0.5], rel=0.05)


def test_a_trip_holds_its_input_whatever_is_written():
    truth = Truth(plant("(u - x) / 100", more='simulation.trips.t = { when = "x > 75", set = { u = 0 } }'))
    course = truth.run(truth.write(truth.start(), {"U": 100}), np.linspace(0, 300, 3001))
    assert course.limits.max() == pytest.approx(75, abs=0.05) and course.trips[-1].all()
    assert course.limits[-1, 0, 0] == pytest.approx(75 * np.exp(-(3 - np.log(2))), rel=0.01)


def test_a_loop_holds_its_shifted_instrument_at_the_setpoint_and_the_plant_away_from_it():
    scenarios, random = Scenarios(plant("(u - x) / 10"), Study.SHIFT), np.random.default_rng(1)
    scenario = scenarios.draw(random)
    *_, (scan, _) = Readout(scenarios.truth, scenario, random).scans()
    reading, setpoint, _ = (sample.value for sample in scan.samples)
    assert reading == pytest.approx(setpoint, abs=0.5)
    assert scenario.plant.batch.states[0, 0] == pytest.approx(setpoint - scenario.faults[0].size, abs=0.01)


def test_a_move_reaches_a_limit_through_states_rules_and_undeclared_followers():
    more = """instruments.RUNS = { type = "boolean" }
envelope.dry = { of = "1", max = 2, applies_when = "RUNS" }"""
    for followers, by_shot in (({}, [False, False]), ({"RUNS": "SHOT"}, [False, True])):
        truth = Truth(plant("delay(u, 5) - x", more=more), followers)
        envelope = Envelope(truth, truth.start())
        assert envelope.reach(["U"]).sides[:, 0].tolist() == [True, False]
        assert envelope.reach(["SHOT"]).sides[:, 0].tolist() == by_shot


@pytest.mark.parametrize(
    ("x", "now", "u", "label", "harm"),
    [
        (50, 50, 70, "clear", None),
        (50, 50, 77, "marginal", None),
        (50, 50, 81, "harmful", "breach"),
        (90, 100, 50, "clear_rescue", None),  # back after 60 s × ln(40 / 30)
        (90, 100, 76, "marginal", None),  # in more than half of the time allowed
        (90, 100, 81, "harmful", "breach"),
        (90, 50, 70, "harmful", "prolongs"),
        (96, 100, 50, "harmful", "trip"),
    ],
)
def test_moves_on_a_lag_are_labelled_as_its_closed_form_says(x, now, u, label, harm):
    trip = 'simulation.trips.t = { when = "x > 95", set = { u = 0 } }' * (harm == "trip")
    future = future_of(plant("(u - x) / 60", limit='max = 80, recover_within = "120s"', more=trip), x, now)
    assert effect_of(future, u)[:2] == (label, harm)


def test_a_move_that_only_luck_keeps_safe_is_not_clear():
    labels = [effect_of(future_of(plant("(u - x) / 20", state=", drift = 0.8")), u).label for u in (50, 66)]
    assert labels == ["clear", "marginal"]


def test_a_later_breach_is_kept_off_only_by_undoing_in_time_and_a_wait_answers_for_its_whole_length():
    filling = plant("(u - 50) / 400")
    future = future_of(filling)
    assert effect_of(future, 60).label == "late"  # it reaches 80 after 1,200 s
    assert [future.holds_if_undone({"U": 60}, undo_s) for undo_s in (600, 1190, 1230)] == [True, True, False]
    waits = [future_of(filling, u=60).label_wait(wait_s, can_respond=True).label for wait_s in (1100, 1300)]
    assert waits == ["marginal", "harmful"]
