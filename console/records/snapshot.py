"""Everything that a verdict depends on besides the profile and the proposal. Replay needs no more."""

from operator import not_

from pydantic import Field

from console.records.base import Record, Role
from console.records.estimates import StoredEstimate
from plant_adapters.readings import Reading


class HazardState(Record):
    """True is active or supported, False is ruled out, and None is unknown, which is not ruled out."""

    active: bool | None
    causes: dict[str, bool | None] = {}
    was_active: bool = False


class Move(Record):
    """An action with values for its actuators, in the order written."""

    action: str
    values: dict[str, float]


class Snapshot(Record):
    """The plant at one moment."""

    at_s: float
    readings: dict[str, Reading]  # every tag that the profile's rules, model and actions use, and any cited
    hazards: dict[str, HazardState] = {}
    estimate: StoredEstimate | None = None
    no_estimate: str = ""  # why there is none
    # By action: where its actuators stood when its window opened; if that is in doubt, lowest and highest.
    origins: dict[str, dict[str, float | tuple[float, float]]] = {}
    held: dict[str, float] = {}  # actuators with a write of unknown outcome, and the value that may yet land
    astray: dict[str, float] = {}  # actuators found away from their reading by a read-back, and where
    failed_moves: tuple[Move, ...] = ()
    stand_ins: dict[str, str] = {}  # unhealthy instruments, each with the twin that serves for it
    normal: dict[str, float] = {}  # actuators that a response has moved, and where they stood before it
    targets: dict[str, float] = Field({}, exclude_if=not_)  # values that a person has set for a while
    # Every uncertainty of the model is taken as this many times wider, since its forecasts have missed.
    widening: float = Field(1.0, exclude_if=lambda factor: factor == 1)
    synthetic: bool = False


class ProposalContext(Record):
    """What the journal says about one proposal."""

    role: Role = "operator"  # the proposer's
    approved: bool = False
    on_arrival: dict[str, float | None] | None = None  # readings of what it `observed`; None means now
    step: int = 0  # for a plan or a procedure, the step to judge
    waited_s: float = 0.0  # how much has passed of a wait, or of the wait before a plan's step
    procedures_under_way: tuple[str, ...] = ()  # begun by other proposals and not finished
