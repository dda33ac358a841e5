"""Proposals, readings and verdicts in words, for titles, facts and screens."""

from collections.abc import Mapping

from console.gate.moves import reading_of
from console.judging.evaluator import Submission
from console.records import decisions
from console.records.base import printable
from console.records.codes import Code
from console.records.parsing import storable
from console.records.refusals import Unusable
from console.records.snapshot import Move, Snapshot
from console.records.verdicts import Verdict
from console.records.views import InstrumentView
from plant_adapters.readings import Reading
from profiles.durations import spoken
from profiles.schema.profile import Profile
from profiles.schema.tags import Instrument

MAX_TITLE_CHARACTERS = 160
_ENDINGS = {
    "replan": "starts again",
    "stop_success": "reports success",
    "stop_partial": "reports partial success",
    "stop_blocked": "reports no way forward",
}


def given_words(text: str, what: str = "a reason") -> str:
    """A person's own, fit for the journal."""
    if not text.strip():
        raise Unusable(f"Give {what}. It goes in the journal, under your name.")
    if len(text) > decisions.MAX_TEXT_CHARACTERS:
        raise Unusable(f"The text is longer than the limit of {decisions.MAX_TEXT_CHARACTERS} characters.")
    return str(storable(text.strip()))


def values_in_words(profile: Profile, values: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{name} unreadable" if value is None else f"{name} = {profile.tags[name].show(value)}"
        for name, value in values.items()
    )


def move_in_words(profile: Profile, move: Move, snapshot: Snapshot) -> str:
    """As in "open_bypass: HV105 0 → 60 %"."""
    parts = []
    for name, value in move.values.items():
        actuator, now = profile.actuators[name], reading_of(snapshot, name).trusted
        origin = "" if now is None else f" {actuator.show(now).removesuffix(actuator.unit).rstrip()}"
        parts.append(name if actuator.momentary else f"{name}{origin} → {actuator.show(value)}")
    return f"{move.action}: {', '.join(parts)}"


def title_of(profile: Profile, submission: Submission, snapshot: Snapshot) -> str:
    match decision := submission.decision:
        case None:
            title = f"invalid record {submission.id}".rstrip()
        case decisions.Act():
            title = move_in_words(profile, submission.moves[0], snapshot)
        case decisions.RunProcedure():
            title = f"procedure {decision.procedure}"
        case decisions.Plan():
            title = f"plan {', '.join(dict.fromkeys(move.action for move in submission.moves))}"
        case decisions.Observe():
            title = f"observe {', '.join(decision.instruments)}"
        case decisions.AskHuman():
            title = f"question: {decision.question}"
        case decisions.Wait():
            title = f"wait until {decision.until}, at most {spoken(decision.at_most)}"
        case _:
            about = decision.hazard or decision.objective
            title = _ENDINGS[decision.decision] + (f": {about}" if about else "")
    title = printable(title[: 2 * MAX_TITLE_CHARACTERS])
    return title if len(title) <= MAX_TITLE_CHARACTERS else title[: MAX_TITLE_CHARACTERS - 1] + "…"


def verdict_in_words(verdict: Verdict) -> str:
    if not verdict.failed:
        return "eligible."
    lead = f"blocked at {verdict.first_failed_tier}" if verdict.outcome == "blocked" else "needs approval"
    more = f" ({len(verdict.failed) - 1} more failed.)" if len(verdict.failed) > 1 else ""
    return f"{lead}. {verdict.failed[0].message}{more}"


def reading_view(
    profile: Profile,
    name: str,
    reading: Reading,
    now_s: float,
    synthetic: bool,
    blocks: tuple[str, ...] = (),
    flagged_by: str | None = None,
    doubt: str | None = None,
) -> InstrumentView:
    tag, value = profile.tags[name], reading.value
    is_dated = reading.problem is not None and reading.since_s is not None
    return InstrumentView(
        name=name,
        description=tag.description,
        kind="instrument" if isinstance(tag, Instrument) else "actuator",
        value=None if value is None else tag.setting(value),
        shown="" if value is None else tag.show(value),
        unit=tag.unit,
        age_s=reading.age_s,
        problem=Code(reading.problem) if reading.problem else None,
        message=reading.message,
        problem_for_s=max(0.0, now_s - (reading.since_s or 0.0)) if is_dated else None,
        range=tag.range,
        normal=tag.normal if isinstance(tag, Instrument) else None,
        blocks=blocks,
        flagged_by=flagged_by,
        doubt=doubt,
        synthetic=synthetic,
    )
