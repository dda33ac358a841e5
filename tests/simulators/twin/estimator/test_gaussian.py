import numpy as np
import pytest

from simulators.twin.estimator.covariance import Covariance
from simulators.twin.estimator.gaussian import Gaussian


@pytest.mark.parametrize("variance", [1.0, 1e-320, 0.0, -1e-30])
def test_drawing_a_quantity_to_a_value_stays_finite_however_small_its_variance(variance):
    shared = 0.5 * np.sqrt(abs(variance))
    drawn = Gaussian(np.zeros(2), Covariance(np.array([[variance, shared], [shared, 1.0]]))).drawn_to(0, 0, 0)
    assert drawn.mean.tolist() == [0, 0]
    assert drawn.variance == pytest.approx([0, 0.75 if variance > 0 else 1], abs=1e-3)
