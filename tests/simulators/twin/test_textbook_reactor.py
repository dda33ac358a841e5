"""The figures come from DOP853 at a tolerance of 1e-11, with event location, on the same equations."""

import numpy as np
import pytest
from scipy.optimize import brentq

from profiles.loading import load_profile
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Change
from tests.conftest import DATA
from tests.simulators.twin.building import roll

COLD, NOMINAL = (0.87725294608097, 324.475443431599), (0.5, 350.0)
LIMIT_K = 350


@pytest.fixture(scope="module")
def model():
    return Model(load_profile(DATA / "textbook_reactor.toml"))


def at(model, state):
    batch = model.start({"Tc": 300})
    batch[:2, 0] = state
    return batch


@pytest.mark.parametrize(
    ("jacket", "state", "eigenvalue"),
    [
        (300, (0.87725295, 324.475443), -1.0489 + 0.5388j),
        (300, (0.49991829, 350.005529), 2.8344),
        (300, (0.20876138, 369.704913), 1.3573 + 1.5402j),
        (290, (0.95194123, 312.656209), -1.0918),
        (305, (0.13519600, 378.065223), 0.2934 + 3.4219j),
        (310, (0.09914138, 383.887593), -0.9943 + 4.3600j),
    ],
)
def test_steady_states_and_their_eigenvalues_match_the_table(model, jacket, state, eigenvalue):
    def per_minute(offset):
        return 60 * model.rates(at(model, np.add(state, offset)), {"Tc": jacket})[:2, 0]

    jacobian = np.transpose([(per_minute(step) - per_minute(-step)) / 2e-5 for step in 1e-5 * np.eye(2)])
    assert np.linalg.solve(jacobian, per_minute(0)) == pytest.approx(0, abs=1e-6)
    assert np.sort_complex(np.linalg.eigvals(jacobian))[-1] == pytest.approx(eigenvalue, abs=1e-4)


@pytest.mark.parametrize(
    ("start", "jacket", "concentrations", "temperatures"),
    [
        (
            COLD,
            290,
            (0.89196, 0.91220, 0.93710, 0.94679, 0.95135, 0.95194),
            (316.930, 313.966, 312.710, 312.630, 312.651, 312.656),
        ),
        (
            COLD,
            305,
            (0.86634, 0.84012, 0.74287, 0.03212, 0.14660, 0.10029),
            (328.835, 332.417, 342.242, 402.608, 390.397, 379.689),
        ),
        (
            NOMINAL,
            290,
            (0.58214, 0.71158, 0.86437, 0.92170, 0.94848, 0.95193),
            (332.004, 318.602, 312.740, 312.477, 312.625, 312.656),
        ),
        (
            NOMINAL,
            305,
            (0.34482, 0.04460, 0.23043, 0.05202, 0.22626, 0.08137),
            (379.733, 395.887, 364.045, 405.087, 376.114, 383.846),
        ),
    ],
)
def test_steps_in_the_jacket_match_the_table(model, start, jacket, concentrations, temperatures):
    found = [model.advance(at(model, start), {"Tc": jacket}, 60 * t)[:2, 0] for t in (0.5, 1, 2, 3, 5, 10)]
    assert [c for c, _ in found] == pytest.approx(concentrations, abs=2e-5)
    assert [t for _, t in found] == pytest.approx(temperatures, abs=2e-3)


@pytest.mark.parametrize(
    ("start", "jacket", "left_min", "peak", "peak_min"),
    [
        (COLD, 303, np.inf, 333.21, pytest.approx(5.15, abs=0.01)),
        (COLD, 304, 3.400, 469.62, pytest.approx(3.683, abs=1e-3)),
        (COLD, 305, 2.271, 476.32, pytest.approx(2.521, abs=1e-3)),
        (NOMINAL, 305, 0.0, 441.45, pytest.approx(0.580, abs=1e-3)),
    ],
)
def test_peaks_and_crossings_are_found_between_samples(model, start, jacket, left_min, peak, peak_min):
    rollout = Ensemble(model, at(model, start), {"Tc": 300}).roll([(Change(0, {"Tc": jacket}),)])[0]
    assert not rollout.failed.item()
    assert rollout.peak.item() + LIMIT_K == pytest.approx(peak, abs=0.01)
    assert rollout.peak_s.item() / 60 == peak_min
    assert rollout.left_s.item() / 60 == pytest.approx(left_min, abs=1e-3)


def test_just_short_of_ignition_it_settles(model):
    assert model.advance(at(model, COLD), {"Tc": 303}, 7200)[1, 0] == pytest.approx(332.602, abs=1e-3)


@pytest.mark.parametrize("start", [COLD, NOMINAL])
def test_after_ignition_it_reaches_the_limit_cycle(model, start):
    times_s = 3600 + np.arange(0, 300, 0.02)
    temperature = model.simulate(at(model, start), times_s, np.full((len(times_s), 1), 305.0))[:, 1, 0]
    rises_s = times_s[1:][(temperature[:-1] < 390) & (temperature[1:] >= 390)]
    assert (temperature.min(), temperature.max()) == pytest.approx((362.45, 405.45), abs=0.01)
    assert np.diff(rises_s) / 60 == pytest.approx(2.193, abs=1e-3)


@pytest.mark.parametrize(("back_to", "by_min"), [(300, 1.909), (290, 2.231)])
def test_the_last_moment_to_undo_a_step_matches_the_table(model, back_to, by_min):
    def peak(undone_s):
        return roll(model, (0, {"Tc": 305}), (undone_s, {"Tc": back_to}), Tc=300).peak.item()

    assert brentq(peak, 60, 140, xtol=1e-3) / 60 == pytest.approx(by_min, abs=1e-3)
