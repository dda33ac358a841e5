import numpy as np
import pytest

from console.engineering.campaign.truth.plants import Truth
from tests.benchmarks.posterior import Posterior
from tests.console.engineering.campaign.test_truth import plant


def test_the_plants_behind_the_calibration_are_spread_as_a_kalman_filter_says():
    truth = Truth(plant("0", state=", sd = 5, drift = 0.03"))
    posterior = Posterior(truth, 25, np.random.default_rng(0))
    mean, variance = 50.0, 5.0**2 - 0.03**2
    for scan, _ in posterior.scans():
        variance += 0.03**2
        gain = variance / (variance + 0.1**2)
        mean, variance = mean + gain * (scan.samples[-1].value - mean), (1 - gain) * variance
    plants, weights = posterior.draw(4000)
    levels = plants.batch.states[0]
    assert weights @ levels == pytest.approx(mean, abs=0.06 * variance**0.5)
    assert weights @ (levels - mean) ** 2 == pytest.approx(variance, rel=0.08)
