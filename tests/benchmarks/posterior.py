"""Draws the true plants that could have given one set of readings, with no help from the twin's estimator.

Everything unknown is a standard normal deviate: the starting states, the constants, each instrument's bias
and each step of drift. Plants are proposed from a Gaussian round the likeliest deviates, and importance
weights make them an exact sample, however nonlinear the plant is.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from plant_adapters.interface import Sample, Scan

NUDGE = 1e-3
MOST_ITERATIONS = 12


class Posterior:
    """One plant is drawn from the profile's declared spreads, left alone, and read for so many scans."""

    def __init__(self, truth, scans, random):
        self._truth, self._profile, self._random = truth, truth.profile, random
        profile, instruments = truth.profile, truth.profile.instruments
        self._times_s = profile.connection.scan * np.arange(float(scans))
        self._gauges = [n for n, i in instruments.items() if (i.measures or i.drives) and not i.choices]
        self._watched = [name for name in self._gauges if instruments[name].drives]
        self._noise = np.array([instruments[name].noise_sd for name in self._gauges])
        self._bias = np.array([instruments[name].bias for name in self._gauges])
        sizes = [len(truth.sd), len(self._gauges), len(self._watched), (scans - 1) * truth.walks]
        self._splits, self._size = np.cumsum(sizes)[:-1], sum(sizes)
        self._late = np.array(
            [self._scans_in(i.sampled_at and i.sampled_at.ago) for i in self._instruments()]
        )
        periods = [
            self._scans_in(i.period) or max(late, 1)
            for i, late in zip(self._instruments(), self._late, strict=True)
        ]
        count = np.arange(scans)[:, None]
        self._is_read = (count % periods == 0) & (count + self._late < scans)

        self._true = random.standard_normal((self._size, 1))
        self.course, shown = self._past(self._true)
        self._readings = shown[..., 0] + self._noise * random.standard_normal(shown.shape[:2])

    @property
    def is_usable(self):
        """No trip has acted, and no instrument has left its range."""
        low, high = np.array([instrument.bounds for instrument in self._instruments()]).T
        return bool(((self._readings > low) & (self._readings < high)).all() and not self.course.trips.any())

    def scans(self):
        profile = self._profile
        others = [(row, name) for row, name in enumerate(profile.tags) if name not in self._gauges]
        for count, at_s in enumerate(self._times_s.tolist()):
            samples = [Sample(name, float(self.course.readings[count, row, 0]), at_s) for row, name in others]
            for column, name in enumerate(self._gauges):
                if (taken := count - self._late[column]) >= 0 and self._is_read[taken, column]:
                    sampled_s = float(self._times_s[taken]) if taken < count else None
                    samples.append(
                        Sample(name, float(self._readings[taken, column]), at_s, sampled_s=sampled_s)
                    )
            yield Scan(at_s, samples), ()

    def draw(self, count):
        """Plants as they are at the last scan, and their weights."""
        likeliest, root = self._fit()
        normals = self._random.standard_normal((self._size, count))
        deviates = likeliest + solve_triangular(root, normals, lower=True, trans="T")
        course, shown = self._past(deviates)
        logs = ((normals**2).sum(0) - (deviates**2).sum(0) - (self._misfit(shown) ** 2).sum(0)) / 2
        weights = np.nan_to_num(np.exp(logs - np.nanmax(logs)))
        return course.end, weights / weights.sum()

    def _fit(self):
        """Gauss and Newton's method. Where it starts affects only how even the weights are."""
        deviates, identity = self._true, np.eye(self._size)
        for _ in range(MOST_ITERATIONS):
            misfit = self._misfit(self._past(np.hstack([deviates, deviates + NUDGE * identity]))[1])
            jacobian = (misfit[:, 1:] - misfit[:, :1]) / NUDGE
            root = np.linalg.cholesky(jacobian.T @ jacobian + identity)
            step = cho_solve((root, True), jacobian.T @ misfit[:, :1] + deviates)
            deviates = deviates - step
            if np.linalg.norm(root.T @ step) < 0.2:
                break
        return deviates, root

    def _past(self, deviates):
        """The course, and what the instruments show of it before noise: [scan, instrument, plant]."""
        truth, tags = self._truth, self._profile.tags
        quantities, biases, watched, drift = np.split(deviates, self._splits)
        plants = truth.start(quantities)
        for name, deviate in zip(self._watched, watched, strict=True):
            plants = plants.sent(
                truth.program.tag_rows[name], tags[name].start + 0.01 * tags[name].span * deviate
            )
        drift = drift.reshape(len(self._times_s) - 1, truth.walks, len(plants))
        course = truth.run(plants, self._times_s, drift, read=True)
        rows = [list(tags).index(name) for name in self._gauges]
        return course, course.readings[:, rows] + self._bias[:, None] * biases

    def _misfit(self, shown):
        return ((shown - self._readings[..., None]) / self._noise[:, None])[self._is_read]

    def _instruments(self):
        return [self._profile.instruments[name] for name in self._gauges]

    def _scans_in(self, seconds):
        return round((seconds or 0) / self._profile.connection.scan)
