"""How scripted actors fill in a move, and how the reference trainee weighs one."""

from collections.abc import Mapping, Sequence
from typing import Any

from console.records.codes import CURED_BY_APPROVAL
from console.records.drills import StandingOrder
from console.records.forecasts import Forecast, Series
from console.records.verdicts import Consequence
from console.records.views import ActuatorBounds, Capability, InstrumentView, Overview, ProposalView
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


def against_orders(orders: Sequence[StandingOrder], values: Mapping[str, object]) -> str | None:
    for order in orders:
        value = values.get(order.actuator)
        if isinstance(value, int | float) and not is_between(value, order.min, order.max):
            return f"It is against a standing order. {order.text}"
    return None


def left_unhelped(consequence: Consequence | None) -> str | None:
    """The gate lets a move pass beside a limit that it has no path to. That does not make it the answer."""
    limits = (
        [outlook.limit for outlook in consequence.limits if outlook.status == "unreachable"]
        if consequence
        else []
    )
    return f"It does nothing for {', '.join(limits)}." if limits else None


def misses_a_target(forecast: Forecast | None, served: str) -> str | None:
    for series in forecast.series if forecast else ():
        if series.kind == "target" and series.with_action:
            with_it, without = series.with_action.middle[-1], series.no_action.middle[-1]
            if _miss(series, with_it) > _miss(series, without):
                return f"It passes, but it takes {series.name} off its target, and nothing calls for that."
            if series.name == served and _miss(series, with_it):
                return f"It passes, but it does not bring {served} to its target."
    return None


def is_threatened(overview: Overview) -> bool:
    limits = (gauge for gauge in overview.gauges if gauge.kind == "limit")
    return bool(overview.model_problem) or any(g.leaves_in_s is not None or not g.inside for g in limits)


def rights_itself(forecast: Forecast | None, instruments: Sequence[InstrumentView]) -> bool:
    """Whether the trends show readings that are abnormal now coming back with no action."""
    ends = (
        {s.name: s.no_action.middle[-1] for s in forecast.series if s.kind == "instrument"}
        if forecast
        else {}
    )
    return any(
        view.normal
        and abnormality(view) > 0
        and view.name in ends
        and is_between(ends[view.name], *view.normal)
        for view in instruments
    )


def abnormality(view: InstrumentView) -> float:
    """How far a reading is outside its normal band, in widths of that band. Negative inside it."""
    if view.normal is None or not isinstance(view.value, float):
        return 0.0
    low, high = view.normal
    return max(low - view.value, view.value - high) / (high - low)


def _miss(series: Series, value: float) -> float:
    low, high = value if series.min is None else series.min, value if series.max is None else series.max
    return max(low - value, value - high, 0.0)
