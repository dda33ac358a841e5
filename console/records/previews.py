"""What a move would do if it were proposed now. A preview is shown to one person and recorded nowhere."""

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
