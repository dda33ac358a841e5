"""`profile fit` on real recordings: its figures, and its time. Run: python -m tests.benchmarks.fitting"""

import time

from plant_adapters.files import FileOptions, read_recording
from profiles.loading import load_profile
from simulators.twin.fitting.experiment import Experiment
from simulators.twin.fitting.fit import fit, score_on
from simulators.twin.model import Model
from tests.benchmarks.timing import print_table, show_time
from tests.conftest import DATA, SHARED

# Least squares with an exact dead time, started from the first sample.
STEP_TEST_REFERENCE = {"gain": 0.364, "time_constant": 139.1, "dead_time": 13.9}


def experiment(model, path, **options):
    return Experiment.of(model, read_recording(path, model.profile, FileOptions(**options)).series)


def step_test(path):
    model = Model(load_profile(DATA / "step_test.toml"))
    return fit([experiment(model, path, header=("time", "Q", "T"))], list(STEP_TEST_REFERENCE))


def fitted_and_scored(name, fitted, unseen):
    model = Model(load_profile(DATA / name))
    found = fit([fitted(model)], [n for n, p in model.profile.model.parameters.items() if p.sd])
    return found, {name: score.rmse for name, score in score_on(unseen(model), found).items()}


def cascaded_tanks(path):
    return fitted_and_scored(
        "cascaded_tanks.toml",
        lambda model: experiment(model, path, period_s=4),
        lambda model: experiment(model, path, period_s=4, columns={"pump": "uVal", "level": "yVal"}),
    )


def two_heaters(folder):
    return fitted_and_scored(
        "two_heater.toml",
        lambda model: experiment(model, folder / "two_heater_a.txt"),
        lambda model: experiment(model, folder / "two_heater_b.txt"),
    )


def main():
    data = SHARED / "data"
    if not data.exists():
        print("The fitting benchmark is skipped: its third-party recordings are not beside the project.")
        return
    found = step_test(data / "tclab" / "step_test.csv").parameters
    rows = [
        (name, known, f"{found[name].value:.4g}", f"{found[name].value / known - 1:+.1%}")
        for name, known in STEP_TEST_REFERENCE.items()
    ]
    print_table("Fitting the step test", ("Parameter", "Reference", "Fitted", "Difference"), rows)
    rows = []
    for label, work, path in (
        ("Cascaded tanks, V", cascaded_tanks, data / "cascaded_tanks" / "dataBenchmark.csv"),
        ("Two heaters, degC", two_heaters, data / "tclab"),
    ):
        began = time.perf_counter()
        fitted, scores = work(path)
        took = show_time(time.perf_counter() - began)
        rows += [
            (label, n, f"{fitted.residuals[n].rmse:.3f}", f"{rmse:.3f}", took) for n, rmse in scores.items()
        ]
    print_table("Free-run RMSE", ("Recording", "Instrument", "Fitted record", "Test record", "Time"), rows)


if __name__ == "__main__":
    main()
