"""Feeds a watch with readings made up from a few lines, and judges on the compiled model."""

import numpy as np

from console.judging.evaluator import Judge
from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.files import read_recording
from plant_adapters.interface import Sample, Scan
from simulators.twin.model import Model
from tests.conftest import DATA

CALM = {"TI101": 60, "TI104": 60, "FI102": 50, "ZI103": 40, "LI106": 80, "FV103": 40, "HV105": 0}


class Bench:
    def __init__(self, profile):
        self.profile = profile
        model = Model(profile)
        self.judge, self.builder = Judge(profile, model), SnapshotBuilder(profile, model, live=False)
        self.now_s = 0.0
        self._random = np.random.default_rng(0)

    def replay(self, name="feed_loss.csv"):
        for scan in read_recording(DATA / name, self.profile).scans():
            self.builder.feed(scan)
            self.now_s = scan.at_s
        return self

    def hold(self, values, seconds=10):
        """These values, with each instrument's own noise, once a second."""
        for _ in range(seconds):
            self.now_s += 1
            noise = {n: self._random.normal(0, i.noise or 0) for n, i in self.profile.instruments.items()}
            samples = [Sample(name, value + noise.get(name, 0), self.now_s) for name, value in values.items()]
            self.builder.feed(Scan(self.now_s, samples))
        return self

    def snapshot(self, **fields):
        return self.builder.snapshot(self.now_s, also=self.profile.tags, **fields)

    def evaluator(self, **fields):
        return self.judge.evaluator_for(self.snapshot(**fields))

    def read(self, raw):
        return self.judge.read(raw, "unnamed")

    def verdict(self, raw, **fields):
        return self.evaluator(**fields).verdict(self.read(raw))


def codes(verdict):
    return [finding.code for finding in verdict.failed]
