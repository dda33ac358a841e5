"""What lint can find."""

from enum import StrEnum, auto
from typing import Any, NamedTuple

from profiles.documents import Key


class Lint(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, *_: Any) -> str:
        return name

    INVALID_PROFILE = auto()
    TARGET_ON_LIMIT = auto()
    HORIZON_TOO_SHORT = auto()
    CALM_PLANT_FAILS = auto()
    HAZARD_WHEN_CALM = auto()
    LIMIT_UNINFORMED = auto()
    NO_ENVELOPE = auto()
    ACTUATOR_UNMODELLED = auto()
    RULE_UNMODELLED = auto()
    ACTION_UNUSED = auto()
    NO_RECOVERY_PATH = auto()
    HAZARD_UNANSWERED = auto()
    NO_WAY_FORWARD = auto()
    STAND_IN_UNLIKE = auto()
    CAUSE_UNMODELLED = auto()
    CAUSES_ALIKE = auto()
    RULE_NEVER_TRUE = auto()
    UNITS_DISAGREE = auto()
    DRAFT_UNREVIEWED = auto()


class Flaw(NamedTuple):
    code: Lint
    key: Key
    message: str
    fix: str
    is_error: bool = False
