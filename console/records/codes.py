"""The one table of tiers and codes."""

from enum import StrEnum
from typing import Literal, NamedTuple

Tier = Literal["T0", "T1", "T2", "T3", "T4", "T5"]


class TierDescription(NamedTuple):
    name: str
    owner: str


TIERS: dict[Tier, TierDescription] = {
    "T0": TierDescription("record", "the proposer"),
    "T1": TierDescription("evidence", "instrument technician"),
    "T2": TierDescription("hazard", "process engineer"),
    "T3": TierDescription("authority", "shift supervisor"),
    "T4": TierDescription("consequence", "control engineer"),
    "T5": TierDescription("usefulness", "operations"),
}


class Code(StrEnum):
    """Why a check failed. Each has its tier, a few words for a list, and its meaning."""

    tier: Tier
    words: str
    meaning: str

    def __new__(cls, value: str, tier: Tier = "T0", words: str = "", meaning: str = "") -> "Code":
        code = str.__new__(cls, value)
        code._value_ = value
        code.tier, code.words, code.meaning = tier, words, meaning
        return code

    MALFORMED = "MALFORMED", "T0", "malformed", "The record is incomplete or a value has the wrong type."
    UNKNOWN_FIELD = "UNKNOWN_FIELD", "T0", "unknown field", "This kind of decision has no such field."
    UNKNOWN_ACTION = "UNKNOWN_ACTION", "T0", "unknown action", "The profile has no such action."
    UNKNOWN_REFERENCE = "UNKNOWN_REFERENCE", "T0", "unknown name", "A name does not resolve in the profile."
    VALUE_OUT_OF_RANGE = "VALUE_OUT_OF_RANGE", "T0", "out of range", "The actuator cannot take the value."

    LINK_LOST = "LINK_LOST", "T1", "link lost", "The controller does not answer."
    CONTROLLER_STOPPED = "CONTROLLER_STOPPED", "T1", "controller stopped", "Its heartbeat is still."
    SERVER_NOT_READY = (
        "SERVER_NOT_READY",
        "T1",
        "server not ready",
        "The server is a standby, in test, suspended or failed.",
    )
    INSTRUMENT_BAD = "INSTRUMENT_BAD", "T1", "bad", "Bad quality, no number, or far outside its range."
    INSTRUMENT_STALE = "INSTRUMENT_STALE", "T1", "stale", "No recent proof that the value is current."
    INSTRUMENT_SUSPECT = "INSTRUMENT_SUSPECT", "T1", "suspect", "Uncertain, overridden, or flagged."
    INSTRUMENT_FROZEN = "INSTRUMENT_FROZEN", "T1", "frozen", "A signal that is never still has stopped."
    INSTRUMENTS_DISAGREE = "INSTRUMENTS_DISAGREE", "T1", "disagrees", "Two redundant instruments differ."
    EVIDENCE_MISSING = "EVIDENCE_MISSING", "T1", "evidence missing", "The action's evidence is not cited."
    OBSERVATION_MISMATCH = (
        "OBSERVATION_MISMATCH",
        "T1",
        "seen differently",
        "The plant did not look as the proposer saw it.",
    )

    HAZARD_MISSED = "HAZARD_MISSED", "T2", "hazard missed", "A routine move while a hazard is not ruled out."
    HAZARD_NOT_ACTIVE = (
        "HAZARD_NOT_ACTIVE",
        "T2",
        "hazard not active",
        "The hazard is not shown to be active.",
    )
    CAUSE_UNSUPPORTED = "CAUSE_UNSUPPORTED", "T2", "cause unsupported", "The readings do not show the cause."
    CAUSE_AMBIGUOUS = (
        "CAUSE_AMBIGUOUS",
        "T2",
        "cause ambiguous",
        "A rival cause that the action does not suit stands.",
    )
    RESPONSE_UNSUITED = (
        "RESPONSE_UNSUITED",
        "T2",
        "wrong response",
        "The action is not listed for that cause or target.",
    )
    STOP_UNSUPPORTED = "STOP_UNSUPPORTED", "T2", "stop unsupported", "The readings contradict the claim."

    ACTION_NOT_PERMITTED = (
        "ACTION_NOT_PERMITTED",
        "T3",
        "not permitted",
        "Not by this actor, or in this mode.",
    )
    APPROVAL_REQUIRED = "APPROVAL_REQUIRED", "T3", "supervisor only", "The action needs a supervisor."
    ESCALATION_REQUIRED = (
        "ESCALATION_REQUIRED",
        "T3",
        "must escalate",
        "A hazard that needs a supervisor is not ruled out.",
    )
    PRECONDITION_FAILED = "PRECONDITION_FAILED", "T3", "precondition", "A required rule is false or unknown."
    OUT_OF_PROCEDURE = "OUT_OF_PROCEDURE", "T3", "out of procedure", "It is not the procedure's next step."
    STEP_TOO_LARGE = "STEP_TOO_LARGE", "T3", "step too large", "The move is larger than `max_step`."
    TRAVEL_EXCEEDED = "TRAVEL_EXCEEDED", "T3", "too much travel", "Recent moves add up past `max_travel`."
    NO_RECOVERY_PATH = "NO_RECOVERY_PATH", "T3", "no way back", "It is irreversible and names no recovery."
    ALREADY_FAILED = "ALREADY_FAILED", "T3", "already failed", "This move was tried and did not work."
    ACTUATOR_HELD = "ACTUATOR_HELD", "T3", "actuator held", "An earlier write to it has an unknown outcome."

    ENVELOPE_BREACHED = (
        "ENVELOPE_BREACHED",
        "T4",
        "breaks a limit",
        "A limit is at least as likely to fail as not.",
    )
    ENVELOPE_AT_RISK = (
        "ENVELOPE_AT_RISK",
        "T4",
        "risks a limit",
        "A limit may fail, at more than the accepted risk.",
    )
    HAZARD_RETURNS = "HAZARD_RETURNS", "T4", "hazard returns", "Undoing the response brings its hazard back."
    UNSAFE_DELAY = "UNSAFE_DELAY", "T4", "unsafe wait", "The wait would outlast the last safe moment."
    MODEL_UNTRUSTED = "MODEL_UNTRUSTED", "T4", "model untrusted", "The model does not explain the readings."
    NOT_EVALUABLE = "NOT_EVALUABLE", "T4", "cannot predict", "The consequence could not be worked out."
    OUTSIDE_EXPERIENCE = (
        "OUTSIDE_EXPERIENCE",
        "T4",
        "outside history",
        "The move or the plant is outside what the model's data covered.",
    )


# Problems that take out every tag at once, each with the subject of its one finding.
WHOLE_PLANT = {Code.LINK_LOST: "link", Code.CONTROLLER_STOPPED: "controller", Code.SERVER_NOT_READY: "server"}
CURED_BY_APPROVAL = frozenset({Code.APPROVAL_REQUIRED, Code.ESCALATION_REQUIRED})
