"""A plant with known truth, read by an estimator."""

from functools import cache

import numpy as np

from profiles.documents import Document
from profiles.loading import parse_profile
from simulators.twin.estimator import Estimator, Measurement
from simulators.twin.model import Model
from tests.conftest import DATA

TANK = (DATA / "heated_tank.toml").read_text()


@cache
def model_of(text):
    return Model(parse_profile(Document("rig.toml", text)))


def small_plant(model, gauge='measures = "x"\nrange = [0, 100]\nnoise = 0.1'):
    """One instrument X, one actuator U that drives u, and this model."""
    return f"""
format = 1
name = "small"
version = "1"
[instruments.X]
{gauge}
[actuators.U]
range = [0, 100]
drives = "u"
initial = 50
[consequence]
horizon = "10min"
{model}
"""


class Rig:
    def __init__(self, text=TANK, *, seed=0, scan_s=2.0, noise=1.0, **truth):
        self.model = model = model_of(text)
        self.estimator = Estimator(model)
        self.inputs = {name: model.profile.tags[tag].start for name, tag in model.profile.inputs.items()}
        self.values = model.start(self.inputs)
        self.set(**truth)
        self.values = model.with_history(model.start(self.inputs, self.values))
        self.now_s, self.scan_s = 0.0, scan_s
        self.random = np.random.default_rng(seed)
        self.noise = noise * np.array([model.profile.instruments[n].noise_sd for n in model.instruments])

    def set(self, **truth):
        for name, value in truth.items():
            if name in self.inputs:
                self.inputs = {**self.inputs, name: value}
            else:
                self.values[self.model.variables.index(name)] = value

    def scan(self, unreadable=(), **spoil):
        """`spoil` maps an instrument to a function of its reading; None gives no sample."""
        self.values = self.model.advance(self.values, self.inputs, self.scan_s)
        self.now_s += self.scan_s
        true = self.model.measure(self.values, self.inputs)[:, 0]
        noisy = (true + self.noise * self.random.standard_normal(len(true))).tolist()
        read = {n: spoil.get(n, float)(v) for n, v in zip(self.model.instruments, noisy, strict=True)}
        measurements = [Measurement(n, v, self.now_s) for n, v in read.items() if v is not None]
        self.estimator.observe(self.now_s, self.inputs | dict.fromkeys(unreadable), measurements)

    def run(self, seconds, **changes):
        for _ in range(round(seconds / self.scan_s)):
            self.scan(**changes)
        return self

    def complaints(self, seconds, **changes):
        """Runs on, and gives each reason for distrust that a look every few scans finds."""
        looks = round(seconds / self.scan_s / 3)
        return {why for _ in range(looks) if (why := self.run(3 * self.scan_s, **changes).untrusted)}

    @property
    def estimate(self):
        return self.estimator.estimate(self.now_s)

    @property
    def untrusted(self):
        return self.estimate.untrusted

    def moments(self, name):
        """The mean and standard deviation of the whole Gaussian sum."""
        row, parts = self.model.variables.index(name), self.estimate.components
        mean = sum(part.weight * part.mean[row] for part in parts)
        squares = (p.weight * ((p.mean[row] - mean) ** 2 + p.spread[row] @ p.spread[row]) for p in parts)
        return mean, sum(squares) ** 0.5

    def mean(self, name):
        return self.moments(name)[0]

    def sd(self, name):
        return self.moments(name)[1]

    def error(self, name):
        return abs(self.mean(name) - self.values[self.model.variables.index(name), 0])

    def knows(self, name, within):
        """The truth lies inside the estimate, and the estimate is that narrow."""
        return self.error(name) <= 3 * self.sd(name) and self.sd(name) <= within

    def __repr__(self):
        shown = zip(self.model.variables, self.values[:, 0], strict=False)
        return ", ".join(f"{n} {self.mean(n):.4g}±{self.sd(n):.2g} ({v:.4g})" for n, v in shown if self.sd(n))


def silent(_):
    return None
