"""Predictions shaped for plots. All of it is simulated."""

from typing import Literal

from console.records.base import Record

Point = tuple[float, float]


class Band(Record):
    """The lowest, median and highest member at each of the forecast's times."""

    low: list[float]
    middle: list[float]
    high: list[float]


class Series(Record):
    name: str
    kind: Literal["limit", "target", "instrument"]
    unit: str
    min: float | None = None  # a limit's bounds, or a target's band
    max: float | None = None
    no_action: Band
    with_action: Band | None = None


class PlanView(Record):
    """The profile's drawing, for the median member."""

    unit: str
    x: Point
    y: Point
    zones: dict[str, tuple[Point, Point]]  # x extent, y extent
    markers: dict[str, Point]
    body: list[Point]
    no_action: list[Point]
    with_action: list[Point] | None = None


class Forecast(Record):
    at_s: float  # plant time of the readings that it starts from
    times_s: list[float]  # from then
    series: list[Series]
    steps_s: list[float] = []  # when each step of a plan is made
    plan_view: PlanView | None = None
    synthetic: Literal[True] = True


class Gauge(Record):
    """A limit's or a target's quantity now, by the estimate."""

    name: str
    kind: Literal["limit", "target"]
    unit: str
    value: float
    min: float | None
    max: float | None
    inside: bool
    leaves_in_s: float | None = None  # for a limit: when the median member leaves if nothing is done
    synthetic: Literal[True] = True
