"""Tracks a plant's states, disturbances and parameters from its healthy readings.

An iterated Kalman filter does the tracking (`correction`), one step of `history` at a time. Beside it runs
a test for sudden changes (`suspects`), which reopens the uncertainty when readings leave the prediction.
"""

from simulators.twin.estimator.estimator import Estimator, Measurement

__all__ = ["Estimator", "Measurement"]
