from dataclasses import replace

import pytest

from console.engineering.tuning import Tuning, chosen_parameters
from profiles.errors import InputError
from profiles.loading import load_profile
from simulators.twin.fitting.fit import Fit, Fitted
from simulators.twin.fitting.least_squares import Solution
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
    tuning = Tuning(tank, FIT, {"TI101": float("nan")}, "the end")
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
    assert bool(Tuning(tank, fit, {"TI101": held_out}, "").poor) == poor


@pytest.mark.parametrize(("rmse", "drift"), [(0.3, 0.05), (0.5, 0.05), (1.52, 0.15)])
def test_drift_is_widened_to_account_for_the_error_and_never_narrowed(tmp_path, rmse, drift):
    path = tmp_path / "tank.toml"
    path.write_text(
        TANK_TEXT + '\n[model.states.wall]\nvalue = 0\ndrift = 0.05\nrate = "-wall"\n', encoding="utf-8"
    )
    fitted = replace(FIT, residuals={"TI101": Residual(rmse, 0.25, 1.0, drift=0.5)})
    Tuning(load_profile(path), fitted, {}, "").write(path)
    assert load_profile(path).model.states["wall"].drift == drift
