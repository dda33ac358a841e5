from dataclasses import replace

import pytest

from console.engineering.tuning import Tuning, chosen_parameters, without_error
from profiles.errors import InputError
from profiles.loading import load_profile, restore_profile
from simulators.twin.fitting.fit import Fit, Fitted, HeldOut
from simulators.twin.fitting.least_squares import Solution
from simulators.twin.fitting.model_error import ModelError
from simulators.twin.fitting.residuals import Residual
from tests.tank import TANK_TEXT

FIT = Fit(
    {
        "heating": Fitted(0.112345, 0.00123, False),
        "volume": Fitted(481.26, 5.04, False),
        "feed": Fitted(48, 1, False),
    },
    {"inlet": "the readings hardly depend on it"},
    {"TI101": Residual(0.3, 0.251, 1.0)},
    Solution([], [], [{"TI101": [0.0] * 100}], True),
)


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_writing_back_changes_the_fitted_figures_and_nothing_else(tank, tmp_path, mark, line_end):
    path, link = tmp_path / "tank.toml", tmp_path / "link.toml"
    path.write_bytes((mark + TANK_TEXT.replace("\n", line_end)).encode())
    path.chmod(0o640)
    link.symlink_to(path)
    Tuning(tank, FIT, {}, "").write(link)
    expected = (
        TANK_TEXT.replace("value = 0.1, sd = 0.005", "value = 0.1123, sd = 0.0012")
        .replace("volume = 500", "volume = { value = 481.3, sd = 5.0 }")
        .replace("value = 50, sd = 15", "value = 48, sd = 15")
        .replace("noise = 0.2 ", "noise = 0.25 ")
    )
    assert path.read_bytes().decode() == mark + expected.replace("\n", line_end)
    assert (path.stat().st_mode & 0o777, link.is_symlink(), load_profile(path).name) == (
        0o640,
        True,
        "heated-tank",
    )


def test_the_report_says_what_could_not_be_identified(tank):
    tuning = Tuning(tank, FIT, {"TI101": HeldOut(float("nan"))}, "the end")
    assert "inlet cannot be identified: the readings hardly depend on it." in tuning.text()
    assert list(tuning.records())[-1] == {
        "instrument": "TI101",
        "noise": 0.251,
        "rmse": 0.3,
        "held_out_rmse": None,
        "poor": True,
    }


def test_parameters_with_an_sd_are_fitted_unless_others_are_named(tank):
    assert chosen_parameters(tank, []) == ["heating"]
    assert chosen_parameters(tank, ["volume, feed", "inlet"]) == ["volume", "feed", "inlet"]
    with pytest.raises(InputError, match="Did you mean 'volume'"):
        chosen_parameters(tank, ["volum"])


def test_naming_parameters_leaves_every_noise_alone(tank, tmp_path):
    path = tmp_path / "tank.toml"
    path.write_text(TANK_TEXT)
    Tuning(tank, FIT, {}, "", sets_noise=False).write(path)
    written = load_profile(path)
    assert written.instruments == tank.instruments and written.model.parameters["heating"].value == 0.1123


@pytest.mark.parametrize(
    ("residual", "held_out", "poor"),
    [
        (Residual(0.3, 0.25, 1.0), 0.4, False),
        (Residual(0.3, 0.25, 1.0), 2.5, True),
        (Residual(0.3, 0.25, 1.0, drift=1.0), 2.5, False),
        (Residual(1.0, 0.25, 9.0, spread=1.1), 1.0, True),
        (Residual(0.25, 0.25, 1.0, spread=0.25), 0.25, False),
    ],
)
def test_an_error_that_neither_noise_nor_drift_accounts_for_is_a_poor_fit(tank, residual, held_out, poor):
    fit = Fit(FIT.parameters, {}, {"TI101": residual}, FIT.solution)
    assert bool(Tuning(tank, fit, {"TI101": HeldOut(held_out)}, "").poor) == poor


ERROR = ModelError({"feed": 0.7}, {"T": 0.3}, {"steam": 0.1}, 7200.0, {})


@pytest.mark.parametrize(("expected", "poor"), [(2.0, False), (0.3, True)])
def test_a_large_error_is_accepted_only_if_it_was_foretold_and_is_always_remarked(tank, expected, poor):
    tuning = Tuning(tank, replace(FIT, error=ERROR), {"TI101": HeldOut(2.5, expected)}, "")
    assert bool(tuning.poor) == poor
    assert "The held-out error is 2.5 and the noise 0.25" in tuning.text()


def test_the_error_is_written_beside_the_equations_and_replaced_by_the_next_fit(tank, tmp_path):
    path = tmp_path / "tank.toml"
    path.write_text(TANK_TEXT, encoding="utf-8")
    for _ in range(2):
        Tuning(without_error(path), replace(FIT, error=ERROR), {}, "").write(path)
    written = load_profile(path)
    assert written.model.disturbances["feed"].drift == 0.7
    added = {name: state.sd for name, state in written.model.states.items() if name not in tank.model.states}
    assert added == {"steam_past": 0.0, "steam_gain_error": 0.1, "T_speed_error": 0.3}
    assert restore_profile(written.canonical).model == written.model
    assert without_error(path).model.states == tank.model.states
    Tuning(without_error(path), replace(FIT, error=ModelError({}, {}, {}, 1.0, {})), {}, "").write(path)
    assert load_profile(path).model.states == tank.model.states


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("speed = { openin = 0.1 }", "Did you mean 'opening'"),
        ("gain = { feed = { sd = 0.1, usual = 1 } }", "feed, which is no input"),
    ],
)
def test_an_error_of_something_that_the_model_lacks_is_refused(tmp_path, terms, words):
    (path := tmp_path / "tank.toml").write_text(f"{TANK_TEXT}\n[model.error]\nlasts = 9\n{terms}\n")
    with pytest.raises(InputError, match=words):
        load_profile(path)
