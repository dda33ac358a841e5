"""Answers that record nothing: what a move would do, and the best way forward."""

from typing import Any, Literal

from console.records.base import Record
from console.records.forecasts import Forecast
from console.records.verdicts import Consequence, Finding, Verdict


class PredictionOnly(Record):
    """What T4 would find for a move that an earlier tier blocks. It is no verdict, and passes nothing."""

    failed: tuple[Finding, ...] = ()
    consequence: Consequence | None = None


class Preview(Record):
    verdict: Verdict
    prediction_only: PredictionOnly | None = None
    forecast: Forecast | None = None


Purpose = Literal["rescue", "safe_state", "restore", "target"]


class WayForward(Record):
    """A proposal that passes, a signature aside, or why there is none. Nothing has been proposed yet."""

    summary: str
    purpose: Purpose | None = None  # of the proposal, or of the search that failed. None: no move is needed
    proposal: dict[str, Any] | None = None  # a decision, ready to send
    steps: tuple[str, ...] = ()  # its moves, in words
    verdict: Verdict | None = None
    obstacles: tuple[Finding, ...] = ()  # what stands in the way, each with who can remove it
    fallbacks: tuple[str, ...] = ()  # what the profile tells people to do when nothing passes
    late_s: float = 0.0  # how late the profile allows a person to be: a guide to when to search again
