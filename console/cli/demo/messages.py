"""What the demo's two processes tell each other, as JSON Lines over the child's standard streams."""

from dataclasses import dataclass
from typing import Literal

OPERATOR = "operator"
SUPERVISOR = "supervisor"

Request = Literal["restore", "fast", "slow"]


@dataclass(frozen=True)
class Setup:
    """The child's first line. The password goes this way because anyone can list a process's arguments."""

    data: str
    password: str
    port: int


@dataclass(frozen=True)
class Report:
    """The state of the child, sent whenever it changes."""

    error: str = ""
    url: str = ""
    token: str = ""  # the operator's
    situation: str = ""
    begun: bool = False  # the advisor has had its first look
    lost: str = ""  # the instrument that is still to be restored
    tripped: bool = False  # for good
    fast: float = 1.0
