import numpy as np
import pytest

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from simulators.twin.fitting import experiment as experiments
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.fit import fit, score_on, score_on_the_rest, with_error
from simulators.twin.fitting.residuals import Residual
from simulators.twin.fitting.sensitivities import sensitivities_of
from simulators.twin.model import Model
from tests.benchmarks.fitting import STEP_TEST_REFERENCE, cascaded_tanks, step_test
from tests.conftest import recording

LAG = """
format = 1
name = "lag"
version = "1"
instruments.Y = { range = [0, 100], measures = "y" }
actuators.U = { range = [0, 100], drives = "u" }
model.parameters = { gain = 1, boost = 1, lag = { value = 10, min = 1 }, idle = 3, runaway = 0 }
model.states.y = { value = 10, sd = 20, drift = 0, rate = "(gain * boost * u - y) / lag + runaway * y ** 2" }
"""
GAIN, LAG_S, NOISE = 2.0, 30.0, 0.2


def model_of(text=LAG):
    return Model(parse_profile(Document("lag", text)))


def run(model, seed=0, *, start=5.0, steps=(30, 10, 20), gains=(GAIN,) * 3):
    """The exact response to steps of 100 s, read each second with noise."""
    inputs, levels = np.repeat(steps, 100).astype(float), [start]
    for settled in (inputs * np.repeat(gains, 100))[:-1]:
        levels.append(settled + (levels[-1] - settled) * np.exp(-1 / LAG_S))
    values = np.minimum(levels + np.random.default_rng(seed).normal(0, NOISE, len(levels)), 100)
    return Experiment.of(model, lambda tag: (np.arange(300.0), inputs if tag == "U" else values))


def test_parameters_and_noise_are_recovered_from_recordings_with_different_starts():
    model = model_of()
    found = fit([run(model, 0), run(model, 1, start=60)], ["gain", "lag"])
    assert [p.value for p in found.parameters.values()] == pytest.approx([GAIN, LAG_S], rel=0.005)
    assert found.residuals["Y"].noise == pytest.approx(NOISE, rel=0.1)
    assert score_on(run(model, 2, start=40, steps=(5, 40, 15)), found)["Y"].rmse == pytest.approx(
        NOISE, rel=0.2
    )


def test_the_reported_sd_matches_the_scatter_over_many_recordings():
    model = model_of()
    fits = [fit([run(model, seed)], ["gain", "lag"]).parameters for seed in range(12)]
    misses = [
        (p[name].value - true) / p[name].sd for p in fits for name, true in (("gain", GAIN), ("lag", LAG_S))
    ]
    assert 0.5 < np.sqrt(np.mean(np.square(misses))) < 1.5


def test_a_declared_drift_widens_the_sd():
    still, drifting = (
        fit([run(model_of(LAG.replace("drift = 0", f"drift = {d}")))], ["gain", "lag"]) for d in (0, 0.1)
    )
    assert drifting.parameters["gain"].sd > 5 * still.parameters["gain"].sd


def test_a_parameter_with_no_effect_or_with_a_twin_is_not_identified():
    found = fit([run(model_of())], ["gain", "boost", "lag", "idle"])
    [twin] = {"gain", "boost"} & found.parameters.keys()
    assert found.unidentified.pop("idle") == "the readings hardly depend on it"
    assert list(found.unidentified.values()) == [f"its effect cannot be told from that of {twin}"]
    assert found.parameters[twin].value == pytest.approx(GAIN, rel=0.005)


def test_a_recording_at_rest_gives_no_time_constant():
    assert list(fit([run(model_of(), start=40, steps=(20, 20, 20))], ["gain", "lag"]).unidentified) == ["lag"]


def test_the_held_out_part_is_not_fitted():
    changed = run(model_of(), gains=(GAIN, GAIN, GAIN + 0.5))
    missed = 10 * (1 - np.exp(-np.arange(100) / LAG_S))
    assert score_on_the_rest([changed], ["gain", "lag"], 1 / 3)["Y"].rmse == pytest.approx(
        np.sqrt(np.mean(missed**2)), rel=0.02
    )


def test_a_saturated_reading_does_not_pull_the_fit_down():
    found = fit([run(model_of(), steps=(80, 10, 20))], ["gain", "lag"])
    assert found.parameters["gain"].value == pytest.approx(GAIN, rel=0.005)


def test_a_long_recording_is_thinned_and_still_fitted(monkeypatch):
    monkeypatch.setattr(experiments, "MAX_STEPS", 70)
    thinned = run(model_of())
    assert len(thinned.grid_s) == 70
    assert fit([thinned], ["gain", "lag"]).parameters["lag"].value == pytest.approx(LAG_S, rel=0.03)


def test_a_measured_disturbance_follows_its_readings(tank):
    feed, levels = np.repeat([50.0, 25.0, 70.0], 100), [60.0]
    for flow in feed[:-1]:
        settled = 20 + 0.11 * 40 * 450 / flow
        levels.append(settled + (levels[-1] - settled) * np.exp(-flow / 450 / 6))
    noise = np.random.default_rng(0).normal(0, 0.2, (2, 300))
    columns = {"TI101": levels + noise[0], "FI102": feed + noise[1], "ZI103": [40] * 300, "FV103": [40] * 300}
    series = {tag: (np.arange(300.0) * 10, np.array(values)) for tag, values in columns.items()}
    series |= {"HV105": (np.zeros(1), np.zeros(1)), "TI104": (np.empty(0), np.empty(0))}
    found = fit([Experiment.of(Model(tank), series.get)], ["heating", "volume"]).parameters
    assert [p.value for p in found.values()] == pytest.approx([0.11, 450], rel=0.02)


def test_a_start_that_diverges_is_refused():
    with pytest.raises(InputError, match="diverges"):
        fit([run(model_of(LAG.replace("runaway = 0", "runaway = 1")))], ["gain"])


def test_a_recording_without_an_input_is_refused():
    with pytest.raises(InputError, match="needs U"):
        Experiment.of(model_of(), lambda _: (np.empty(0), np.empty(0)))


def test_the_real_step_test_gives_the_reference_figures_within_5_percent():
    found = step_test(recording("tclab/step_test.csv"))
    assert {n: p.value for n, p in found.parameters.items()} == pytest.approx(STEP_TEST_REFERENCE, rel=0.05)


def test_the_cascaded_tanks_run_freely_within_0_3_volts_on_the_test_record():
    assert cascaded_tanks(recording("cascaded_tanks/dataBenchmark.csv"))[1]["level"] < 0.3


SWING = """
format = 1
name = "swing"
version = "1"
instruments.Y = { range = [-100, 100], measures = "gain * speed", noise = 0.2 }
actuators.U = { range = [0, 10], drives = "u" }
model.parameters = { rate = { value = RATE, sd = 0.1, min = 0.01 }, gain = { value = GAIN, sd = 6 } }
model.states.place = { value = 0, rate = "rate * speed" }
model.states.speed = { value = 0, rate = "rate * (u - place - 0.2 * speed)" }
"""


@pytest.mark.parametrize(("rate", "gain"), [(0.2, -3), (0.2, 3), (0.04, 3), (0.6, 1)])
def test_a_guess_of_the_wrong_sign_or_size_reaches_the_same_fit(rate, gain):
    times_s, ringing = np.arange(300.0), np.sqrt(1 - 0.1**2)
    turns = 0.25 * np.maximum(times_s - 20, 0)
    readings = -4.5 * 5 * np.exp(-0.1 * turns) * np.sin(ringing * turns) / ringing
    columns = {"U": 5.0 * (times_s >= 20), "Y": readings + np.random.default_rng(0).normal(0, 0.2, 300)}
    model, told = model_of(SWING.replace("RATE", str(rate)).replace("GAIN", str(gain))), []
    found = fit([Experiment.of(model, lambda tag: (times_s, columns[tag]))], ["rate", "gain"], told.append)
    assert [p.value for p in found.parameters.values()] == pytest.approx([0.25, -4.5], rel=0.01)
    assert told[0].startswith("searching") and told[-1].startswith("refining")


@pytest.mark.parametrize("decimals", [2, 8])
@pytest.mark.parametrize("stored_every", [1, 3, 10, 60, 300])
@pytest.mark.parametrize("held", [False, True])
def test_an_interpolated_export_is_not_taken_for_a_quiet_instrument(stored_every, decimals, held):
    stored = np.random.default_rng(0).normal(0, 0.5, 3000 // stored_every + 1)
    places = np.arange(3000) / stored_every
    readings = np.interp(np.floor(places) if held else places, np.arange(len(stored)), stored).round(decimals)
    noise = Residual.of(-readings, readings).noise
    assert (noise is None and stored_every > 1) or noise == pytest.approx(0.5, rel=0.35)


def test_derivatives_are_those_of_the_closed_form():
    model = model_of()
    start, rows = model.mean.copy(), [model.variables.index(name) for name in ("gain", "lag", "y")]
    found = run(model, steps=(30, 30, 30)).derivatives(sensitivities_of(model), start, rows)["Y"]
    left = np.exp(-np.arange(300) / 10)
    exact = [30 * (1 - left), (10 - 30) * left * np.arange(300) / 10**2, left]
    assert found == pytest.approx(np.transpose(exact), abs=1e-5)


@pytest.mark.parametrize("term", ["delay(u, idle)", "(u if y < idle else 0)"])
def test_a_parameter_that_moves_a_jump_in_time_is_left_to_differences(term):
    assert sensitivities_of(model_of(LAG.replace("boost * u", f"boost * {term}"))) is None


def test_a_run_that_is_held_at_a_bound_is_left_to_differences():
    model = model_of(LAG.replace("drift = 0,", "max = 25,"))
    assert run(model).derivatives(sensitivities_of(model), model.mean, [0]) is None


def learnt_error(declared=0.0, drift=0.0, lag_s=lambda level, settled: LAG_S, rows=4000):
    text = LAG.replace("drift = 0,", f"drift = {declared},") + 'consequence.horizon = "100s"'
    model, random = model_of(text), np.random.default_rng(0)
    inputs, levels = np.repeat(random.uniform(10, 40, rows // 200), 200), [50.0]
    for settled in GAIN * inputs[:-1]:
        kept = np.exp(-1 / lag_s(levels[-1], settled))
        levels.append(settled + (levels[-1] - settled) * kept + drift * random.normal())
    values = levels + random.normal(0, NOISE, rows)
    runs = [Experiment.of(model, lambda tag: (np.arange(rows) * 1.0, inputs if tag == "U" else values))]
    return with_error(runs, fit(runs, ["gain", "lag"])).error


def test_right_equations_get_no_error():
    error = learnt_error()
    assert not (error.drifts or error.speeds or error.gains)


@pytest.mark.parametrize("declared", [0.0, 0.01, 3.0])
def test_a_drift_is_estimated_whatever_was_guessed(declared):
    assert learnt_error(declared, drift=0.3).drifts["y"] == pytest.approx(0.3, rel=0.3)


def test_a_short_test_narrows_no_drift():
    assert not learnt_error(3.0, drift=0.3, rows=1000).drifts


def test_a_plant_that_rises_faster_than_it_falls_gets_an_error_of_speed():
    error = learnt_error(lag_s=lambda level, settled: 20 if settled > level else 45)
    assert error.speeds["y"] == pytest.approx(np.log(45 / 20) / 2, rel=0.3)
