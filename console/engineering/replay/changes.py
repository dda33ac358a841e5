"""What differs between two versions of a profile, and whether each change lets more through or less."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from profiles.durations import parse_duration
from profiles.schema.profile import Profile

Direction = Literal["loosened", "tightened", "changed"]
# Whether going from the old value to the new lets more through; None if that cannot be said.
Loosens = Callable[[Any, Any], bool | None]


@dataclass(frozen=True)
class ProfileChange:
    key: str
    direction: Direction
    old: Any  # None if it was absent
    new: Any

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            value = self.new if self.old is None else self.old
            shown = "" if isinstance(value, dict) else f" ({_shown(value)})"
            return f"{self.key}: {'added' if self.old is None else 'removed'}{shown}"
        return f"{self.key}: {_shown(self.old)} → {_shown(self.new)}"


def _larger(absent: float = math.inf) -> Loosens:
    def size(value: Any) -> float:
        return absent if value is None else parse_duration(value) if isinstance(value, str) else float(value)

    return lambda old, new: size(new) > size(old)


def _smaller(absent: float = -math.inf) -> Loosens:
    return lambda old, new: _larger(absent)(new, old)


def _more(old: Any, new: Any) -> bool | None:
    return True if set(old) < set(new) else False if set(old) > set(new) else None


def _fewer(old: Any, new: Any) -> bool | None:
    return _more(new, old)


def _added(old: Any, new: Any) -> bool | None:
    """A rule that is only reworded cannot be compared."""
    return None if old and new else bool(new)


def _removed(old: Any, new: Any) -> bool | None:
    return _added(new, old)


def _blocks_less(old: Any, new: Any) -> bool | None:
    return old is None if None in (old, new) else _fewer(old, new)


_LOOSENS: dict[str, Loosens] = {
    "connection.heartbeat": _removed,
    "connection.heartbeat.within": _larger(),
    "connection.no_heartbeat": _added,
    "connection.permit_lasts": lambda old, new: _larger()(old, new) if old and new else None,
    "connection.security": lambda _, new: new == "none",
    "connection.timeout": _larger(),
    "instruments.*.max_age": _larger(),
    "instruments.*.frozen_after": _larger(),
    "instruments.*.stamped": _removed,
    "instruments.*.agrees_with": _removed,
    "instruments.*.agrees_with.within": _larger(),
    "instruments.*.stand_in": _added,
    "instruments.*.bias": _smaller(),
    "actuators.*.range": lambda old, new: new[0] < old[0] or new[1] > old[1] if old and new else None,
    "actuators.*.affects_no_limit": _added,
    "actuators.*.writable_when": _removed,
    "actuators.*.readback.tolerance": _larger(),
    **{
        f"model.{group}.*.{key}": _smaller()
        for group in ("parameters", "disturbances", "states")
        for key in ("sd", "drift")
    },
    "consequence.horizon": _smaller(),
    "consequence.risk": _larger(),
    "envelope.*.risk": _larger(),
    "simulation.trips.*": _removed,
    "envelope.*": _removed,
    "envelope.*.max": _larger(),
    "envelope.*.min": _smaller(),
    "envelope.*.recover_within": _larger(absent=0),
    "envelope.*.applies_when": _added,
    "envelope.*.horizon": _smaller(),
    "targets.*.responses": _more,
    "hazards.*": _removed,
    "hazards.*.escalate": _removed,
    "hazards.*.blocks": _blocks_less,
    "hazards.*.applies_when": _added,
    "hazards.*.on_delay": _larger(),
    "hazards.*.causes.*.responses": _more,
    "hazards.*.causes.*.modelled_by": lambda old, new: _fewer(old, new) if old and new else bool(new),
    "actions.*": _added,
    "actions.*.actuators": _more,
    "actions.*.authority": lambda _, new: new == "operator",
    "actions.*.proposers": _more,
    "actions.*.permitted_when": _removed,
    "actions.*.procedure_only": _removed,
    "actions.*.evidence": _fewer,
    "actions.*.requires": _fewer,
    "actions.*.max_step": _larger(),
    "actions.*.max_travel": _removed,
    "actions.*.max_travel.amount": _larger(),
    "actions.*.max_travel.within": _smaller(),
    "actions.*.reversible": _added,
    "actions.*.recovery": _added,
    "actions.*.expect": _removed,
    "actions.*.retry_when": _added,
    "actions.*.safe_state": _added,
    "actions.*.safe_state.set.*": lambda *_: True,  # a value that was not let through before
    "procedures.*": _added,
    "approval.valid_for": _larger(),
    "proposals.lifetime": _larger(),
    "proposals.observed_within": _larger(),
    **dict.fromkeys(("advisors.decisions", "advisors.dry_runs", "advisors.live"), _larger()),
}
_PATTERNS = [(tuple(pattern.split(".")), loosens) for pattern, loosens in _LOOSENS.items()]


def changes(old: Profile, new: Profile) -> list[ProfileChange]:
    """Loosened first. Comments, layout and the spelling of durations are no change."""
    found = _between((), _table(old, new), _table(new, old))
    return sorted(found, key=lambda change: ("loosened", "tightened", "changed").index(change.direction))


def _table(profile: Profile, other: Profile) -> dict[str, Any]:
    table: dict[str, Any] = json.loads(profile.canonical)
    table["consequence"]["risk"] = profile.consequence.risk  # which is left out while it is the usual one
    for name in profile.envelope.keys() & other.envelope.keys():
        if profile.envelope[name].risk or other.envelope[name].risk:
            table["envelope"][name]["risk"] = profile.envelope[name].risk or profile.consequence.risk
        if profile.envelope[name].horizon or other.envelope[name].horizon:
            table["envelope"][name]["horizon"] = f"{profile.horizon_s(name)!r}s"
    return table


def _between(key: tuple[str, ...], old: Any, new: Any) -> Iterator[ProfileChange]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _between((*key, name), old.get(name), new.get(name))
        return
    rules = (
        rule
        for pattern, rule in _PATTERNS
        if len(pattern) == len(key) and all(p in ("*", k) for p, k in zip(pattern, key, strict=True))
    )
    loosens = next((rule(old, new) for rule in rules), None)
    yield ProfileChange(
        ".".join(key), "changed" if loosens is None else "loosened" if loosens else "tightened", old, new
    )


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
