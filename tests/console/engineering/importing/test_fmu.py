"""A surrogate for an FMU, and the FMU as the truth that it is tested against."""

import json

import pytest

from console.engineering.campaign.trials import Campaign, PlantTrial
from console.engineering.lint import refuse_lint_errors
from profiles.errors import InputError
from simulators.twin.model import Model
from tests.console.engineering.importing.units import imported, steady_judge
from tests.simulators.fmu.heaters import TAGS, heater, settles_at

FEED = '[instruments.TI2]\nfmu = "feed"\nunit = "degC"\nrange = [0, 50]\nmax_age = "20s"\n'


def linearised(folder, gain=1.0):
    """The heater's profile, with a linear model written as MATLAB saves one."""
    model = {"A": -1 / 40, "B": gain / 40, "C": 1.04, "inputs": "steam", "outputs": "TI1", "u0": 50, "y0": 60}
    (path := folder / "model.json").write_text(json.dumps(model | {"time_unit": "s", "dt": None}))
    return imported(folder, TAGS, path)[0]


@pytest.fixture(scope="module")
def surrogate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heater")
    with pytest.MonkeyPatch.context() as patch:  # fewer runs, to be quick
        for name, value in {"FIRST_HORIZONS": 10, "FRESH_CASES": 3, "NOISES": (0.02,)}.items():
            patch.setattr(f"console.engineering.importing.surrogate.{name}", value)
        return folder, *imported(folder, TAGS + FEED, heater(folder))


def test_the_surrogate_blocks_what_breaks_the_fmus_limits_and_passes_the_rest(surrogate):
    folder, profile, report = surrogate
    refuse_lint_errors(Model(profile))
    assert "more where the first surrogate was worst" in report and "converted from the FMU's K" in report
    codes = steady_judge(folder, profile, 900, 5, TI1=settles_at(45) + 3, TI2=23, steam=45)
    for steam in range(0, 101, 2):
        if abs(settles_at(steam) + 3 - 60) > 20:
            assert codes(steam=steam), steam
        elif abs(settles_at(steam) + 3 - 60) < 14:
            assert not codes(steam=steam), steam


@pytest.mark.parametrize(("gain", "is_caught"), [(1.0, False), (0.3, True)])
def test_a_campaign_on_the_fmu_finds_out_a_model_that_is_wrong(tmp_path, gain, is_caught):
    campaign = Campaign(linearised(tmp_path, gain), fmu=heater(tmp_path))
    cases = [case for plant in range(3) for case in PlantTrial(campaign, plant).cases() if not case.wait_s]
    for case in cases:
        if abs(settles_at(case.values["steam"]) - 60) > 20.5:
            assert case.label == "harmful"
        assert case.label != "clear" or abs(settles_at(case.values["steam"]) - 60) < 16.1
    assert any(case.label == "harmful" and not case.t4 for case in cases) == is_caught


def test_an_fmu_that_fails_inside_the_limits_is_refused_and_changes_nothing(tmp_path):
    text = TAGS.replace("max = 80", "max = 140")
    with pytest.raises(InputError, match="failed inside every limit, with steam at"):
        imported(tmp_path, text, heater(tmp_path, misbehave="return 3"))
    assert (tmp_path / "unit.toml").read_text() == text
