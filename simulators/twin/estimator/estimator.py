"""Takes in readings as they come, and works the filter through them when an estimate is wanted."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simulators.twin.estimate import Estimate
from simulators.twin.estimator.allowances import progress
from simulators.twin.estimator.channels import Channel
from simulators.twin.estimator.filter import Belief, Filter
from simulators.twin.estimator.history import History, Sample
from simulators.twin.estimator.layout import Layout
from simulators.twin.estimator.outlook import Outlook
from simulators.twin.estimator.suspects import Suspects
from simulators.twin.model import Model

# Beliefs are kept for the latest few steps and for one older step in so many, to go back to.
RECENT_BELIEFS = 6
STRIDE = 16
USUAL_BELIEF_BYTES = 500_000  # larger beliefs are kept further apart
# Late samples wait for this share of their lateness after the last ones, which bounds the work of going back.
LATE_SAMPLES_WAIT = 0.125
# How far a value may have moved in a horizon, as a share of its range, if it was sampled before we listened.
UNSEEN_MOVEMENT = 0.05
# On a link, a changed input waits for the server's scan and then ours, and its effect may be heard first.
UNSEEN_SCANS = 2
# Readings may all be late by the same share of a scan, which no averaging removes. As a standard deviation:
LATE_SCANS = 0.25


class Measurement(NamedTuple):
    instrument: str
    value: float
    taken_s: float  # earlier than its arrival for a late value
    is_timed: bool = False  # `taken_s` is as good as the instrument's `timed_within` says


class Estimator:
    """The estimate depends on what was observed, and never on when earlier estimates were asked for."""

    def __init__(self, model: Model, link_scan_s: float = 0.0) -> None:
        """`link_scan_s` is the scan of a link, which dates values by their arrival; zero for a file."""
        self._link_scan_s = link_scan_s
        self._layout = layout = Layout(model)
        self._filter = Filter(layout)
        self._outlook = Outlook(layout)
        self._instruments = {name: model.profile.instruments[name] for name in model.instruments}
        self._stride = STRIDE * (1 + Suspects.none(layout).size_in_bytes // USUAL_BELIEF_BYTES)
        self.memory_s = layout.memory_s  # how far back readings still matter
        self._forget()

    def _forget(self) -> None:
        self._history: History | None = None
        self._channels = {name: Channel(self._instruments[name]) for name in self._layout.gauges}
        self._beliefs: dict[int, Belief] = {}  # by the number of steps taken, those trimmed included
        self._trimmed = 0
        self._late: list[tuple[str, Sample]] = []
        self._went_back_s = -math.inf
        self._timed: dict[str, bool] = {}  # whether each gauge's latest sample was

    def observe(
        self, at_s: float, inputs: Mapping[str, float | None], measurements: Sequence[Measurement]
    ) -> None:
        """Healthy, new samples only. `inputs` hold from `at_s` on; None is unreadable."""
        if self._history and at_s - self._history.end_s > self.memory_s:
            self._forget()
        history = self._history = self._history or History(self._layout, at_s, inputs)
        usable = [m for m in measurements if m.instrument in self._instruments and math.isfinite(m.value)]
        samples, jumped = self._vetted(history, usable, at_s)
        self._go_back(history.extend(at_s, inputs, UNSEEN_SCANS * self._link_scan_s, apart=jumped))
        for name, sample in samples:
            if at_s - sample.taken_s > RECENT_BELIEFS * self._layout.step_s:
                self._late.append((name, sample))
            else:
                self._file(history, name, sample)
        if self._late and at_s - self._went_back_s >= LATE_SAMPLES_WAIT * (at_s - self._late[0][1].taken_s):
            for name, sample in self._late:
                self._file(history, name, sample)
            self._late, self._went_back_s = [], at_s
        if len(history.steps) > 2 * self._stride and (
            at_s - history.steps[2 * self._stride].start_s > self.memory_s
        ):
            self._trim(history)

    def retract(self, instrument: str, since_s: float) -> None:
        """Take out an instrument's samples from this moment on, as if they had never come."""
        if self._history is None or instrument not in self._instruments:
            return
        if instrument in self._channels:
            self._channels[instrument] = Channel(self._instruments[instrument])
        self._remove(self._history, instrument, since_s)
        if self._trimmed and since_s < self._history.steps[0].start_s:
            self._beliefs.clear()

    def estimate(self, now_s: float) -> Estimate:
        """Raises ArithmeticError if there is none."""
        history = self._history
        if history is None:
            raise ArithmeticError("There have been no readings yet.")
        if now_s - history.end_s > self.memory_s:
            return self._outlook.estimate(self._filter.prior(history.steps[-1].inputs), now_s, None)
        belief = self._belief_before(history, len(history.steps))
        for step in history.ahead(now_s):
            belief = self._filter.take(belief, step)
        if late_s := LATE_SCANS * self._link_scan_s:
            timed = [row for row in self._layout.timed_within_s if self._timed.get(self._layout.gauges[row])]
            further = progress(self._layout, belief.plant.mean, history.inputs, late_s, belief.slopes[timed])
            belief = belief._replace(plant=belief.plant.widened(further))
        return self._outlook.estimate(belief, now_s, self._why_untrusted(belief))

    def _vetted(
        self, history: History, measurements: Sequence[Measurement], at_s: float
    ) -> tuple[list[tuple[str, Sample]], bool]:
        """The samples with their errors, and whether any jumped. Spikes go as soon as they are known."""
        samples: list[tuple[str, Sample]] = []
        jumped = False
        for name, value, taken_s, is_timed in measurements:
            taken_s = min(taken_s, at_s)
            channel = self._channels.get(name)
            if channel is None:
                samples.append((name, Sample(value, taken_s, 0.0, 0.0)))
                continue
            suspect_s = channel.jumped_s
            surprise = channel.take(value, taken_s)
            if surprise == "last_was_spike" and suspect_s is not None:
                samples = [(n, s) for n, s in samples if n != name or s.taken_s < suspect_s]
                self._remove(history, name, suspect_s)
            self._timed[name] = is_timed
            jumped = jumped or surprise is not None
            errors = channel.noise, channel.resolution / 2
            marks = surprise == "jump", channel.is_abrupt, is_timed
            samples.append((name, Sample(value, taken_s, *errors, *marks)))
        return samples, jumped

    def _file(self, history: History, name: str, sample: Sample) -> None:
        early_s = history.steps[0].start_s - sample.taken_s
        if early_s > 0:
            if self._trimmed or early_s > self.memory_s:
                return
            moved = UNSEEN_MOVEMENT * self._instruments[name].span * early_s / self._layout.horizon_s
            sample = sample._replace(offset=sample.offset + moved)
        index = history.index_at(sample.taken_s)
        history.steps[index].samples.setdefault(name, []).append(sample)
        self._go_back(index)

    def _remove(self, history: History, name: str, since_s: float) -> None:
        self._late = [(n, s) for n, s in self._late if n != name or s.taken_s < since_s]
        for index in range(history.index_at(since_s), len(history.steps)):
            samples = history.steps[index].samples
            if name in samples:
                if kept := [sample for sample in samples.pop(name) if sample.taken_s < since_s]:
                    samples[name] = kept
                self._go_back(index)

    def _go_back(self, index: int) -> None:
        """Drop the beliefs that rest on a step that has changed."""
        while self._beliefs and next(reversed(self._beliefs)) > self._trimmed + index:
            self._beliefs.popitem()

    def _belief_before(self, history: History, index: int) -> Belief:
        if not self._beliefs:
            self._beliefs[self._trimmed] = self._filter.prior(history.steps[0].inputs)
        wanted = self._trimmed + index
        known = next(taken for taken in reversed(self._beliefs) if taken <= wanted)
        belief = self._beliefs[known]
        for taken in range(known + 1, wanted + 1):
            belief = self._filter.take(belief, history.steps[taken - 1 - self._trimmed])
            if taken - self._trimmed < len(history.steps):  # the last step may yet grow
                self._beliefs[taken] = belief
                if (taken - RECENT_BELIEFS) % self._stride:
                    self._beliefs.pop(taken - RECENT_BELIEFS, None)
        return belief

    def _trim(self, history: History) -> None:
        self._belief_before(history, self._stride)
        del history.steps[: self._stride]
        self._trimmed += self._stride
        self._beliefs = {taken: belief for taken, belief in self._beliefs.items() if taken >= self._trimmed}

    def _why_untrusted(self, belief: Belief) -> str | None:
        """One sample is no reason: the next will show whether it was a spike."""
        trust = belief.trust
        distrust = trust.distrust or (trust.shock.distrust if trust.shock else None)
        if distrust is None:
            return None
        why, began = distrust
        for name, channel in self._channels.items():
            if any(sample.taken_s == channel.jumped_s for sample in began.samples.get(name, ())):
                return None
        return why
