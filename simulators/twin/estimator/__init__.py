"""Tracks a plant's states, disturbances and parameters from its healthy readings.

The `recorder` files readings into steps. A `bank` of hypotheses is taken through each step: every one has an
iterated `kalman` filter, and `change_detection` that weighs what else may have happened. A likely change is
split off by `branching`, and the bank is pruned. The estimate is the bank's `gaussian_sum`.
"""

from simulators.twin.estimator.estimator import Estimator
from simulators.twin.estimator.recorder import Measurement

__all__ = ["Estimator", "Measurement"]
