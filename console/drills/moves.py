"""Moves as the console's form for proposing one would fill them in."""

from collections.abc import Mapping
from typing import Any

from console.records.codes import CURED_BY_APPROVAL
from console.records.views import ActuatorBounds, Capability, ProposalView
from profiles.schema.fields import Setting


def is_between(value: float, low: float | None, high: float | None) -> bool:
    return (low is None or value >= low) and (high is None or value <= high)


def why_blocked(view: ProposalView) -> str:
    """The first failed check that a signature would not cure."""
    return min(view.failed, key=lambda finding: finding.code in CURED_BY_APPROVAL).message


def usual_values(action: Capability) -> dict[str, Setting]:
    values = {bounds.name: _usual(bounds) for bounds in action.actuators}
    return {name: value for name, value in values.items() if value is not None}


def response(
    action: Capability, values: Mapping[str, Setting], hazard: str, cause: str, reason: str
) -> dict[str, Any]:
    return {
        "decision": "act",
        "action": action.name,
        "set": dict(values),
        "hazard": hazard,
        "cause": cause,
        "evidence": list(action.evidence),
        "reason": reason,
    }


def _usual(bounds: ActuatorBounds) -> Setting | None:
    if bounds.typical is not None:
        return bounds.typical
    if bounds.min is not None and bounds.max is not None and not bounds.choices:
        return (bounds.min + bounds.max) / 2
    return next((choice for choice in bounds.choices if choice != bounds.now), bounds.now)
