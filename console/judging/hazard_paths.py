"""Predicts what the tags of a hazard's rule will read, and so whether it comes, clears or stays away."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from console.gate.consequence import Assessment
from console.gate.hazard_course import HazardCourse
from console.gate.moves import reading_of
from console.judging.attempts import Attempt, Write
from console.judging.contingencies import Contingency
from console.judging.rollout_requests import RolloutRequest
from console.records.snapshot import Snapshot
from simulators.twin.ensemble import Ensemble
from simulators.twin.rollout import Floats, Traces

CLEARING_POINTS, RETURNING_POINTS = 25, 121  # times at which a hazard's rule is tried


def with_hazards(
    snapshot: Snapshot,
    outcome: Assessment,
    attempt: Attempt,
    contingency: Contingency,
    request: RolloutRequest,
) -> Assessment:
    """For a move that passes so far: whether the hazard that it names stays away, or clears."""
    if outcome.findings or outcome.consequence is None:
        return outcome
    plants, writes, beyond_s = contingency.plants, request.writes, request.beyond_s
    if hazard := attempt.keeps_away:
        course = hazard_course(
            contingency, plants.plain, snapshot, hazard, writes, RETURNING_POINTS, beyond_s
        )
        if findings := tuple(course.check_stays_away()):
            return Assessment(findings, consequence=outcome.consequence)
    elif (hazard := attempt.against) and request.runs_on:
        course = hazard_course(
            contingency, plants.typical, snapshot, hazard, writes, CLEARING_POINTS, beyond_s
        )
        cleared = outcome.consequence.model_copy(update={"clears_hazard_in_s": course.clears_in_s()})
        return replace(outcome, consequence=cleared)
    return outcome


def hazard_course(
    contingency: Contingency,
    ensemble: Ensemble,
    snapshot: Snapshot,
    name: str,
    writes: Sequence[Write],
    points: int,
    beyond_s: float = 0.0,
    traces: Callable[[], Traces] | None = None,
) -> HazardCourse:
    """An instrument that the model does not know keeps its reading if nothing is written, else is unknown.

    `traces` gives the same paths, for a caller that needs them for several hazards.
    """
    model = contingency.plants.model
    profile, hazard = model.profile, model.profile.hazards[name]
    rules = (hazard.when, hazard.applies_when, hazard.clears_when)
    tags = {tag: None for rule in rules if rule for tag in rule.names}
    length_s = model.longest_s + beyond_s
    traces = traces or partial(
        ensemble.trace, contingency.plan(writes), points, length_s, rough=contingency.plants.is_thin
    )
    times_s = np.linspace(0.0, length_s, points)
    measured = traces().instruments if any(tag in model.instruments for tag in tags) else {}

    def course(tag: str) -> Floats:
        now, instrument = reading_of(snapshot, tag).trusted, profile.instruments.get(tag)
        is_unknown = now is None or (writes and instrument and not instrument.drives)
        values = np.full((points, 1), np.nan if is_unknown else now)
        for write in (Write(0.0, contingency.landed), *writes):
            if tag in write.values and not profile.actuators[tag].momentary:
                values[times_s >= write.at_s] = write.values[tag]
        return values

    readings = {tag: measured[tag] if tag in measured else course(tag) for tag in tags}
    return HazardCourse(name, hazard, times_s, readings, ensemble.members.shape[1])
