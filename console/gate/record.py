"""T0: is the record complete and typed, and does every name resolve in the profile?"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from console.records.codes import Code
from console.records.decisions import (
    KINDS,
    LONGEST_WAIT_S,
    Act,
    Alternative,
    Decision,
    Observe,
    Plan,
    PlanStep,
    RunProcedure,
    StopSuccess,
    Wait,
)
from console.records.parsing import NOT_FINITE, REPEATED
from console.records.snapshot import Move, ProposalContext
from console.records.verdicts import Finding
from profiles.durations import spoken
from profiles.errors import complaint, nearest
from profiles.expressions import Expression
from profiles.schema.fields import Setting
from profiles.schema.profile import Profile

MAX_FINDINGS = 20
_PARTS: dict[str, type[BaseModel]] = {"alternatives": Alternative, "steps": PlanStep}


@dataclass(frozen=True, slots=True)
class Submission:
    """A record after T0. It has a `decision` only if it passed."""

    id: str
    decision: Decision | None = None
    findings: tuple[Finding, ...] = ()
    moves: tuple[Move, ...] = ()  # an act's move, or the steps of a plan or a procedure
    until: Expression | None = None
    cited: tuple[str, ...] = ()  # every tag that it names

    @property
    def after_s(self) -> tuple[float, ...]:
        """How long each move waits after the one before."""
        if isinstance(self.decision, Plan):
            return tuple(step.after for step in self.decision.steps)
        return (0.0,) * len(self.moves)

    def remaining(self, context: ProposalContext) -> tuple[tuple[Move, ...], tuple[float, ...]]:
        """The moves that are still to be made, and their waits. The first wait counts from now."""
        first_s, *later_s = self.after_s[context.step :]
        return self.moves[context.step :], (max(0.0, first_s - context.waited_s), *later_s)


def read_record(profile: Profile, raw: object, fallback_id: str) -> Submission:
    given = raw.get("id") if isinstance(raw, dict) else None
    name = given[:128] if isinstance(given, str) and given else fallback_id
    decision = _typed(raw)
    if isinstance(decision, list):
        return Submission(name, findings=tuple(decision[:MAX_FINDINGS]))
    if findings := tuple(islice(_unresolved(profile, decision), MAX_FINDINGS)):
        return Submission(name, findings=findings)
    until = profile.rule(decision.until) if isinstance(decision, Wait) else None
    read = decision.instruments if isinstance(decision, Observe) else until.names if until else ()
    cited = tuple(dict.fromkeys((*decision.evidence, *decision.observed, *read)))
    return Submission(name, decision, moves=_moves(profile, decision), until=until, cited=cited)


def move_of(profile: Profile, action: str, settings: Mapping[str, Setting]) -> Move:
    """Settings that passed T0, as numbers in the order that the action writes them."""
    order = [name for name in profile.actions[action].actuators if name in settings]
    return Move(
        action=action, values={name: profile.actuators[name].number(settings[name]) for name in order}
    )


def _moves(profile: Profile, decision: Decision) -> tuple[Move, ...]:
    if isinstance(decision, Act):
        return (move_of(profile, decision.action, decision.set),)
    if isinstance(decision, Plan):
        return tuple(move_of(profile, step.action, step.set) for step in decision.steps)
    steps = profile.procedures[decision.procedure].steps if isinstance(decision, RunProcedure) else ()
    return tuple(move_of(profile, step.action, step.set) for step in steps)


def _typed(raw: object) -> Decision | list[Finding]:
    kinds = ", ".join(KINDS)
    if not isinstance(raw, dict):
        what = "a list: send one decision at a time" if isinstance(raw, list) else "not an object"
        message = f'The record is {what}. Send a JSON object with "decision" ({kinds}) and "reason".'
        return [Finding.of(Code.MALFORMED, "record", message)]
    kind = raw.get("decision")
    if not isinstance(kind, str) or kind not in KINDS:
        found = "is missing" if kind is None else f"cannot be {kind!r:.60}"
        return [Finding.of(Code.MALFORMED, "decision", f'"decision" {found}. Give exactly one of: {kinds}.')]
    try:
        return KINDS[kind].model_validate(raw)
    except ValidationError as error:
        # A list whose only item is wrong is also said to be too short, which would mislead.
        errors = (d for d in error.errors(include_url=False) if d["type"] != "too_short" or not d["input"])
        details = sorted(errors, key=lambda d: d["type"] != "extra_forbidden")
        return [_mistyped(kind, detail) for detail in details[:MAX_FINDINGS]]


def _mistyped(kind: str, detail: ErrorDetails) -> Finding:
    field = ".".join(str(part)[:60] for part in detail["loc"])
    given = detail["input"]
    if detail["type"] == "extra_forbidden":
        fields = _PARTS.get(str(detail["loc"][0]) if len(detail["loc"]) > 1 else "", KINDS[kind]).model_fields
        hint = nearest(str(detail["loc"][-1]), fields, cutoff=0.7)
        return Finding.of(Code.UNKNOWN_FIELD, field, f'"{field}" is not a field of {kind}. Remove it.{hint}')
    if detail["type"] == "missing":
        problem = f"is missing; {kind} needs it"
    elif isinstance(given, dict) and NOT_FINITE in given:
        problem = "is not a finite number"
    elif (isinstance(given, dict) and REPEATED in given) or REPEATED in detail["loc"]:
        problem = "is given twice. Send one decision, with one move, in each record"
    elif detail["type"] == "string_pattern_mismatch":
        problem = "is empty"
    elif isinstance(given, list) and field in ("action", "set"):
        problem = "is a list. Send one move in each record, and put the rest under alternatives"
    elif detail["type"] == "too_short" and not given:
        problem = "is empty"
    elif detail["type"] == "less_than_equal" and detail["loc"][-1] == "after":
        problem = f"is over the longest wait, {spoken(LONGEST_WAIT_S)}"
    else:
        problem = f"is not usable. {complaint(detail)}"
    return Finding.of(Code.MALFORMED, field, f'"{field}" {problem.rstrip(".")}.')


def _unknown(names: Iterable[str | None], valid: Collection[str], kind: str) -> Iterator[Finding]:
    for name in names:
        if name is not None and name not in valid:
            yield Finding.of(Code.UNKNOWN_REFERENCE, name, f"{name!r} is not {kind}.{nearest(name, valid)}")


def _unresolved(profile: Profile, decision: Decision) -> Iterator[Finding]:
    if isinstance(decision, Act):
        yield from _check_move(profile, decision)
    elif isinstance(decision, Plan):
        yield from (finding for step in decision.steps for finding in _check_move(profile, step))
    elif isinstance(decision, Observe):
        yield from _unknown(decision.instruments, profile.tags, "an instrument")
    elif isinstance(decision, RunProcedure):
        yield from _unknown([decision.procedure], profile.procedures, "a procedure")
    elif isinstance(decision, Wait):
        yield from _check_rule(profile, decision.until)
    yield from _check_purpose(profile, decision)
    yield from _unknown(
        dict.fromkeys((*decision.evidence, *decision.observed)), profile.tags, "an instrument"
    )
    yield from _check_types(profile, decision.observed)
    for alternative in decision.alternatives:
        yield from _check_move(profile, alternative)


def _check_purpose(profile: Profile, decision: Decision) -> Iterator[Finding]:
    yield from _unknown([decision.hazard, decision.restore], profile.hazards, "a hazard")
    yield from _unknown([decision.objective], profile.targets, "a target")
    hazard = profile.hazards.get(decision.hazard or "")
    if hazard:
        yield from _unknown([decision.cause], hazard.causes, f"a cause of {decision.hazard}")
    moves = isinstance(decision, Act | Plan | RunProcedure)
    if decision.cause and not decision.hazard:
        yield Finding.of(Code.MALFORMED, "hazard", '"cause" needs the "hazard" that it explains.')
    elif decision.restore and (decision.hazard or decision.objective or not moves):
        message = '"restore" is for a move that undoes a response, in place of "hazard" and "objective".'
        yield Finding.of(Code.MALFORMED, "restore", message)
    elif (moves or isinstance(decision, StopSuccess)) and not (
        decision.hazard or decision.objective or decision.restore
    ):
        wanted = '"hazard" and "cause"' if moves else 'the "hazard" that is cleared'
        yield Finding.of(Code.MALFORMED, "hazard", f'Say what it is for: give {wanted}, or an "objective".')
    elif moves and decision.hazard and decision.objective:
        yield Finding.of(Code.MALFORMED, "objective", 'Give "hazard" and "cause", or "objective", not both.')
    elif (
        moves and hazard and hazard.causes and not (decision.cause or _goes_to_safe_state(profile, decision))
    ):
        yield Finding.of(Code.MALFORMED, "cause", f'"cause" is missing.{nearest("", hazard.causes)}')


def _goes_to_safe_state(profile: Profile, decision: Decision) -> bool:
    """Such a move need name no cause, since the cause may be just what nobody knows."""
    steps = [decision] if isinstance(decision, Act) else decision.steps if isinstance(decision, Plan) else ()
    actions = (profile.actions.get(step.action) for step in steps)
    declared = [action.safe_state.set if action and action.safe_state else None for action in actions]
    return bool(steps) and declared == [step.set for step in steps]


def _check_move(profile: Profile, move: Act | PlanStep | Alternative) -> Iterator[Finding]:
    if move.action not in profile.actions:
        # An advisor is never shown an action that it may not use, not even as a spelling.
        shown = [name for name, action in profile.actions.items() if "advisor" in action.proposers]
        message = f"{move.action!r} is not an action.{nearest(move.action, shown)}"
        yield Finding.of(Code.UNKNOWN_ACTION, move.action, message)
        return
    own = profile.actions[move.action].actuators
    yield from _unknown(move.set, own, f"an actuator of {move.action}")
    # An alternative may have lost for being out of range, so only the chosen move is held to it.
    yield from _check_types(
        profile, {n: v for n, v in move.set.items() if n in own}, ranged=not isinstance(move, Alternative)
    )


def _check_types(
    profile: Profile, settings: Mapping[str, Setting], *, ranged: bool = False
) -> Iterator[Finding]:
    for name, setting in settings.items():
        if (tag := profile.tags.get(name)) is None:
            continue
        try:
            value = tag.number(setting)
        except ValueError as error:
            no_such_label = tag.type == "enumeration" and isinstance(setting, str)
            yield Finding.of(
                Code.VALUE_OUT_OF_RANGE if no_such_label else Code.MALFORMED, name, f"{name}: {error}"
            )
            continue
        if ranged and not tag.accepts(value):
            message = f"{profile.title(name)} takes {tag.allowed}, not {value:.10g}."
            yield Finding.of(Code.VALUE_OUT_OF_RANGE, name, message)
        elif ranged and profile.actuators[name].momentary and not value:
            message = f"{profile.title(name)} is a command that resets itself. It takes only true."
            yield Finding.of(Code.VALUE_OUT_OF_RANGE, name, message)


def _check_rule(profile: Profile, text: str) -> Iterator[Finding]:
    code = Code.MALFORMED
    try:
        if any(name not in profile.tags for name in Expression(text).names):
            code = Code.UNKNOWN_REFERENCE
        profile.rule(text)
    except ValueError as error:
        yield Finding.of(code, "until", f'"until" must be a rule over tags. {error}')
