"""What the gate says. Only `Eligible` has a score, so nothing that failed a tier can be ranked."""

from typing import Annotated, Any, Literal

from pydantic import Field

from console.records.base import Record
from console.records.codes import TIERS, Code, Tier
from profiles.schema.fields import Setting

LEAST_CHANCE = 1e-5


def absent_unless_set() -> Any:
    """A field that is left out of the JSON while it is None."""
    return Field(None, exclude_if=lambda value: value is None)


def chance_in_words(chance: float, least: float = LEAST_CHANCE) -> str:
    """As in "about 1 in 4,000". A chance under `least` is too roughly estimated to be worth a figure."""
    if chance < least or not chance:
        return f"under 1 in {1 / (least or 1e-9):,.0f}"
    if chance >= 0.15:
        return "near certain" if chance >= 0.95 else f"about {round(10 * chance)} in 10"
    one_in = f"{1 / chance:.1e}"
    return f"about 1 in {float(one_in if one_in[0] == '1' else f'{1 / chance:.0e}'):,.0f}"


class Finding(Record):
    """One failed check."""

    tier: Tier
    code: Code
    subject: str
    owner: str
    message: str

    @classmethod
    def of(cls, code: Code, subject: str, message: str) -> "Finding":
        return cls(tier=code.tier, code=code, subject=subject, owner=TIERS[code.tier].owner, message=message)


class Excursion(Record):
    """How an ensemble fares against one bound."""

    worst: float  # the most extreme value of any member
    worst_at_s: float
    typical: float  # the median member's most extreme value
    outside: int  # members that are outside at some time
    first_out_s: float | None


class LimitOutlook(Record):
    limit: str
    kind: Literal["min", "max"]
    bound: float
    unit: str
    horizon_s: float
    with_action: Excursion
    no_action: Excursion | None  # None if the limit would not apply without the move
    failing: int  # members that fail, once rescues are allowed for
    risk: float | None = absent_unless_set()  # the chance of failing; release 0.2.0 stored none
    status: Literal["inside", "rescued", "no_worse", "unreachable", "at_risk", "breached"]

    @property
    def holds(self) -> bool:
        """It is kept, or regained, within the risk that the profile accepts."""
        return self.status in ("inside", "rescued")


class Consequence(Record):
    """T4's prediction. It is simulated, never measured."""

    horizon_s: float
    members: int
    limits: tuple[LimitOutlook, ...]
    excursion: float | None = absent_unless_set()  # how far and how long it is outside, if it typically is
    clears_hazard_in_s: float | None = absent_unless_set()  # for a response that passes, if it does clear it
    synthetic: Literal[True] = True

    @property
    def harm(self) -> tuple[float, bool]:
        """For ordering moves, least first: the excursion, then whether a hazard is left standing."""
        return self.excursion or 0.0, self.clears_hazard_in_s is None


class Harm(Record):
    """How much further past a limit a move would have gone than no action. An estimate."""

    limit: str
    by: float
    unit: str
    synthetic: Literal[True] = True


class _Verdict(Record):
    proposal: str
    outcome: str
    first_failed_tier: Tier | None
    failed: tuple[Finding, ...] = ()
    not_evaluated: tuple[Tier, ...] = ()
    warnings: tuple[str, ...] = ()
    consequence: Consequence | None = absent_unless_set()
    undo_by_s: float | None = absent_unless_set()  # it breaks a limit later, unless it is undone by then
    last_safe_moment_s: float | None = absent_unless_set()  # for a question or a look, when time is short

    @property
    def grounds(self) -> frozenset[tuple[Code, str]]:
        """Each failed check without its figures: equal for verdicts that differ only in degree."""
        return frozenset((finding.code, finding.subject) for finding in self.failed)


class Blocked(_Verdict):
    outcome: Literal["blocked"] = "blocked"
    first_failed_tier: Tier


class NeedsApproval(_Verdict):
    outcome: Literal["needs_approval"] = "needs_approval"
    first_failed_tier: Literal["T3"] = "T3"


class Eligible(_Verdict):
    """A move has a score from 0 to 1 (higher is better) and, among others, a rank. Other decisions do not."""

    outcome: Literal["eligible"] = "eligible"
    first_failed_tier: None = None
    score: float | None = absent_unless_set()
    rank: int | None = absent_unless_set()


Verdict = Annotated[Blocked | NeedsApproval | Eligible, Field(discriminator="outcome")]


class Exploration(Record):
    """What would pass, approval aside. With several actuators, each range holds the others as proposed."""

    safe_range: dict[str, tuple[tuple[float, float], ...]]
    safe_choices: dict[str, tuple[Setting, ...]] | None = absent_unless_set()  # the same as labels, if any
    last_safe_moment_s: float | None  # None if the move does not pass now
    can_wait_out_horizon: bool = False  # no deadline was found: the last safe moment is at least that
    last_safe_moment_note: str | None = absent_unless_set()  # why it comes after a limit is crossed
    nearest: dict[str, Setting] | None = None  # the passing values closest to those proposed
    best: dict[str, Setting] | None = None  # the passing values that rank first, with a margin
