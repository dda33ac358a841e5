"""Tests a surrogate against runs of the FMU that it was not learnt from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from console.judging.evaluator import Evaluator, Judge
from console.judging.snapshot_builder import SnapshotBuilder
from console.records.snapshot import Move
from plant_adapters.interface import Sample, Scan
from simulators.fmu.bound import STEPS_IN_HORIZON, Leg
from simulators.fmu.experiments import Experiments, FmuRun, Probe
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

LINES = 4  # of moves, for each situation
LEAD_IN_HORIZONS = (1.0, 4.0)
TRIES = 6  # runs for each case, since many end near a limit or on their way to one
CLEAR = -1 / 3  # an excess


class FreshCase(NamedTuple):
    """A plant that would stay inside its limits, and what each of several moves would then do to it."""

    run: FmuRun
    probes: list[Probe]


class Miss(NamedTuple):
    """The surrogate's error in the change that a move brings, for a move that stays near the envelope."""

    case: FreshCase
    probe: Probe
    errors: Floats  # [step, output]


def fresh_cases(experiments: Experiments, count: int) -> list[FreshCase]:
    cases: list[FreshCase] = []
    for horizons in np.resize(np.linspace(*LEAD_IN_HORIZONS, count), TRIES * count):
        run = experiments.run(horizons=horizons)
        earlier = (run.until(leg) for leg in range(len(run.legs), 1, -1))
        if calm := next(filter(experiments.stays_inside, earlier), None):
            cases.append(FreshCase(calm, [probe for _ in range(LINES) for probe in experiments.probes(calm)]))
        if len(cases) == count:
            break
    return cases


def misses(model: Model, experiments: Experiments, cases: Sequence[FreshCase]) -> Iterator[Miss]:
    """With an output that the surrogate lacks counted as no error."""
    names, step_s = experiments.fmu.outputs, experiments.step_s
    rows = [model.instruments.index(name) if name in model.instruments else None for name in names]
    tags = [model.profile.inputs[name] for name in model.inputs]
    for case in cases:
        first = dict(
            zip(model.inputs, (case.run.legs[0].settings.get(tag, 0.0) for tag in tags), strict=True)
        )
        start, now = (
            model.advance(model.start(first), first, 3 * experiments.fmu.horizon_s),
            len(case.run.outputs),
        )
        for probe in (probe for probe in case.probes if probe.excess < -CLEAR):
            legs = (*case.run.legs, Leg(probe.settings, step_s, STEPS_IN_HORIZON))
            inputs = np.transpose([FmuRun(legs, probe.outputs).inputs(tag) for tag in tags])
            path = model.simulate(
                start, step_s * np.arange(1.0, len(inputs) + 1), inputs, function="measures"
            )
            true, change = probe.outputs - case.run.outputs[-1], (path[now:] - path[now - 1])[..., 0]
            errors = [
                0 * own if row is None else change[:, row] - own
                for row, own in zip(rows, true.T, strict=True)
            ]
            yield Miss(case, probe, np.nan_to_num(np.transpose(errors), nan=np.inf))


def admitted(model: Model, experiments: Experiments, cases: Sequence[FreshCase]) -> list[FreshCase]:
    """Each case with only the moves that T4 passes, given noisy readings of its run."""
    judge, found = Judge(model.profile, model), []
    for case in (case for case in cases if case.probes):
        evaluator = _at_its_end(judge, experiments, case.run)
        found.append(case._replace(probes=[p for p in case.probes if _passes(evaluator, case.run, p)]))
    return found


def _passes(evaluator: Evaluator, run: FmuRun, probe: Probe) -> bool:
    now = run.legs[-1].settings
    values = {name: value for name, value in probe.settings.items() if value != now[name]}
    return not evaluator.assessment(Move(action="", values=values)).findings


def _at_its_end(judge: Judge, experiments: Experiments, run: FmuRun) -> Evaluator:
    fmu, model = experiments.fmu, judge.model
    noise = [model.profile.instruments[name].noise_sd for name in fmu.outputs]
    read = run.outputs + noise * np.random.default_rng(len(run.outputs)).standard_normal(run.outputs.shape)
    columns = dict(zip(fmu.outputs, read.T.tolist(), strict=True))
    # A scan shows the setting that holds from then on.
    columns |= {name: [*(held := run.inputs(name).tolist())[1:], held[-1]] for name in fmu.inputs}
    builder, at_s = SnapshotBuilder(model.profile, model, live=False), 0.0
    for step in range(len(read)):
        at_s = step * experiments.step_s
        builder.feed(Scan(at_s, [Sample(name, column[step], at_s) for name, column in columns.items()]))
    return judge.evaluator_for(builder.snapshot(at_s, synthetic=True))
