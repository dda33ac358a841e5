"""Temporary targets: the values that a person may choose, and when a choice ends."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from console.records import facts
from console.records.refusals import Conflict, NotFound, Unusable
from console.records.views import Actor, TargetView
from console.station.core.ledger import Ledger, Transaction
from console.station.core.plant import Plant
from console.station.shift.limits import tags_reading
from profiles.durations import spoken
from profiles.errors import nearest
from profiles.rules import evaluate
from profiles.schema.goals import Target
from profiles.schema.profile import Profile

LONGEST_S = 7 * 86400.0


class Allowed(NamedTuple):
    """The values that one limit, tag or quantity allows."""

    low: float
    high: float
    source: str
    is_limit: bool = False  # the bound itself is then no place to aim at

    def holds(self, value: float) -> bool:
        return self.low < value < self.high if self.is_limit else self.low <= value <= self.high


def _allowed(profile: Profile, target: Target) -> list[Allowed]:
    tags, found = tags_reading(profile, target.of), []
    for name, limit in profile.envelope.items():
        if limit.of.text == target.of.text or set(tags) & set(tags_reading(profile, limit.of)):
            found.append(Allowed(*_span(limit.min, limit.max), f"the limit {name}", is_limit=True))
    found += [Allowed(*profile.tags[tag].bounds, f"the range of {tag}") for tag in tags]
    if quantity := profile.model.quantities.get(target.of.text):
        found.append(Allowed(*_span(quantity.min, quantity.max), f"the model's bounds on {target.of}"))
    return found


def _span(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high


def why_not(profile: Profile, name: str, value: float) -> str | None:
    """Why this target may not have this value, if that is so."""
    target = profile.targets[name]
    shown = f"{value:g} {target.unit}".rstrip()
    for allowed in _allowed(profile, target):
        if not allowed.holds(value):
            is_high = value >= allowed.high
            side = ("below", "above") if allowed.is_limit else ("at or below", "at or above")
            bound = f"{allowed.high if is_high else allowed.low:g} {target.unit}".rstrip()
            return f"{shown} is not inside {allowed.source}. Give a value {side[not is_high]} {bound}."
    # A limit may be on the same quantity in another form, such as another unit.
    known: dict[str, float | None] = {target.of.text: value}
    for symbol in profile.model.equation_order:
        known.setdefault(symbol, evaluate(profile.model.equations[symbol], known))
    for limit_name, limit in profile.envelope.items():
        low, high = _span(limit.min, limit.max)
        if (there := evaluate(limit.of, known)) is not None and not low < there < high:
            return f"At {shown}, {limit.of} would be {there:g}, which is not inside the limit {limit_name}."
    return None


@dataclass(frozen=True)
class TemporaryTargets:
    plant: Plant
    ledger: Ledger

    def views(self) -> list[TargetView]:
        profile = self.plant.profile
        temporary = {view.name: view for view in self.ledger.state.target_views(self.plant.now_s)}
        views = []
        for name, target in profile.targets.items():
            allowed = _allowed(profile, target)
            low = max((each.low for each in allowed), default=-math.inf)
            high = min((each.high for each in allowed), default=math.inf)
            view = TargetView(
                name=name,
                description=target.description,
                unit=target.unit,
                value=temporary[name].value if name in temporary else target.value,
                tolerance=target.tolerance,
                min=low if math.isfinite(low) else None,
                max=high if math.isfinite(high) else None,
                temporary=temporary.get(name),
            )
            views.append(view)
        return views

    def change(
        self, actor: Actor, name: str, value: float, lasts_s: float, reason: str, transaction: Transaction
    ) -> int:
        target = self._target(name)
        if not 0 < lasts_s <= LONGEST_S:
            raise Unusable(
                f"A temporary target needs an end in the next {LONGEST_S / 86400:g} days. "
                "For longer, have an engineer change the profile."
            )
        if not abs(value) < 1e300:
            raise Unusable("A target's value is a finite number.")
        if why := why_not(self.plant.profile, name, value):
            raise Unusable(why)
        shown = f"{value:g} {target.unit}".rstrip()
        change = facts.TargetChanged(
            target=name,
            value=value,
            usual=target.value,
            unit=target.unit,
            until_s=transaction.now_s + lasts_s,
            detail=f"{shown} (usually {target.value:g}) for {spoken(lasts_s)}",
            reason=reason,
        )
        return transaction.add(change, by=actor)

    def end(self, actor: Actor, name: str, reason: str, transaction: Transaction) -> int:
        self._target(name)
        if name not in self.ledger.state.temporary_targets():
            raise Conflict(f"{name} has no temporary target. It is at the profile's value.")
        return transaction.add(facts.TargetEnded(target=name, reason=f"{actor.name}: {reason}"), by=actor)

    def check(self, transaction: Transaction) -> None:
        """A target ends when its time is up, or under a profile that gives it another meaning."""
        profile, activated = self.plant.profile, self.ledger.state.profile
        for name, (fact, change) in self.ledger.state.temporary_targets().items():
            target = profile.targets.get(name)
            if transaction.now_s >= change.until_s:
                reason = "Its time is up."
            elif target is None or (target.value, target.unit) != (change.usual, change.unit):
                reason = "The profile has changed that target."
            elif activated and activated.number > fact.number and why_not(profile, name, change.value):
                reason = "The profile no longer allows that value."
            else:
                continue
            transaction.add(facts.TargetEnded(target=name, reason=reason))

    def _target(self, name: str) -> Target:
        targets = self.plant.profile.targets
        if name not in targets:
            raise NotFound(f"{name!r:.80} is not a target.{nearest(name, targets)}")
        return targets[name]
