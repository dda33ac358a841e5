"""Verdicts and ways forward as lines of text for a person."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from console.gate.hazard import hazard_in_words, not_ruled_out
from console.gate.record import Submission
from console.records.codes import TIERS
from console.records.previews import WayForward
from console.records.snapshot import Snapshot
from console.records.verdicts import Eligible, Exploration, LimitOutlook, Verdict, chance_in_words
from profiles.durations import spoken
from profiles.schema.profile import Profile

EARLIEST_DATE_S = 1e8  # smaller times count from the start of the recording


def situation(profile: Profile, snapshot: Snapshot) -> Iterator[str]:
    at_s = snapshot.at_s
    when = f"{at_s:.10g} s"
    if at_s > EARLIEST_DATE_S:
        when = f"{datetime.fromtimestamp(at_s, UTC):%Y-%m-%d %H:%M:%S} UTC"
    yield f"{profile.name} {profile.version}, at the last reading ({when})"
    yield from (reading.message for reading in snapshot.readings.values() if reading.problem)
    for name in not_ruled_out(profile, snapshot):
        yield f"Hazard: {hazard_in_words(profile, snapshot, name)}."


def verdict_lines(profile: Profile, submission: Submission, verdict: Verdict) -> Iterator[str]:
    deadline = f"; undo within {spoken(verdict.undo_by_s)}" if verdict.undo_by_s else ""
    yield f"{verdict.proposal}: {_outcome(verdict)}{deadline}"
    for move, after_s in zip(submission.moves, submission.after_s, strict=True):
        settings = ", ".join(f"{name} to {profile.tags[name].show(v)}" for name, v in move.values.items())
        yield f"  {move.action}: {settings}{f', after {spoken(after_s)}' if after_s else ''}"
    for finding in verdict.failed:
        yield f"  {finding.tier} {finding.code}: {finding.message} Owner: {finding.owner}."
    yield from (f"  Note: {warning}" for warning in verdict.warnings)
    if verdict.consequence:
        yield from (f"  Predicted: {_outlook(outlook)}" for outlook in verdict.consequence.limits)
    if verdict.consequence and verdict.consequence.clears_hazard_in_s:
        yield f"  Predicted: the hazard clears within {spoken(verdict.consequence.clears_hazard_in_s)}"
    if verdict.not_evaluated:
        yield f"  Not evaluated: {', '.join(verdict.not_evaluated)}"


def exploration_lines(profile: Profile, found: Exploration) -> Iterator[str]:
    for name, intervals in found.safe_range.items():
        show = profile.tags[name].show
        spans = [show(low) if low == high else f"{show(low)} to {show(high)}" for low, high in intervals]
        yield f"  Safe range of {name}: {', or '.join(spans) or 'no value passes'}"
    if found.last_safe_moment_s is not None:
        lead = "at least " if found.can_wait_out_horizon else ""
        yield f"  Last safe moment: {lead}{spoken(found.last_safe_moment_s)} from now"
        if found.last_safe_moment_note:
            yield f"  Note: {found.last_safe_moment_note}"
    elif found.nearest:
        yield f"  Nearest that passes: {_settings(profile, found.nearest)}"


def summary(profile: Profile, snapshot: Snapshot, verdicts: Sequence[Verdict]) -> Iterator[str]:
    outcomes = [verdict.outcome for verdict in verdicts]
    best = next((v.proposal for v in verdicts if isinstance(v, Eligible) and v.rank == 1), None)
    yield (
        f"{outcomes.count('eligible')} eligible, {outcomes.count('needs_approval')} awaiting approval,"
        f" {outcomes.count('blocked')} blocked.{f' Best: {best}.' if best else ''}"
    )
    has_way = best or "needs_approval" in outcomes
    for name in [] if has_way else not_ruled_out(profile, snapshot):
        if fallback := profile.hazards[name].fallback:
            yield f"No move is eligible. The fallback for {name}: {fallback}"


def _outcome(verdict: Verdict) -> str:
    if isinstance(verdict, Eligible):
        return "eligible" + (f", rank {verdict.rank}, score {verdict.score:.2f}" if verdict.rank else "")
    if verdict.outcome == "needs_approval":
        return "needs approval"
    return f"blocked at {verdict.first_failed_tier} ({TIERS[verdict.first_failed_tier].name})"


def _outlook(outlook: LimitOutlook) -> str:
    unit = f" {outlook.unit}".rstrip()
    unmoved = f"; {outlook.no_action.worst:.4g}{unit} with no action" if outlook.no_action else ""
    risk = "" if outlook.risk is None else f", risk {chance_in_words(outlook.risk)}"
    return (
        f"{outlook.limit} at worst {outlook.with_action.worst:.4g}{unit}"
        f" ({outlook.kind} {outlook.bound:g}{unmoved}){risk}"
    )


def _settings(profile: Profile, settings: Mapping[str, object]) -> str:
    tags = profile.tags
    return ", ".join(f"{name} to {tags[name].show(tags[name].number(v))}" for name, v in settings.items())


def way_lines(profile: Profile, way: WayForward) -> Iterator[str]:
    yield way.summary
    if way.proposal and way.verdict:
        outcome, *details = verdict_lines(profile, Submission("plan"), way.verdict)
        yield from (outcome, *(f"  {step}" for step in way.steps), *details)
    if way.obstacles:
        yield "What stands in the way of any other move:" if way.proposal else "What stands in the way:"
    for finding in way.obstacles:
        yield f"  {finding.tier} {finding.code}: {finding.message} Owner: {finding.owner}."
    yield from (f"Fallback: {fallback}" for fallback in way.fallbacks)
