"""A way forward, or the lack of one, as lines of text for a person."""

from collections.abc import Iterator

from console.engineering.verdict_text import verdict_lines
from console.gate.record import Submission
from console.records.ways import WayForward
from profiles.schema.profile import Profile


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
