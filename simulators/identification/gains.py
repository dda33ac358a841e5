"""How well the history shows each actuator's effect on one instrument, and which effects are negligible."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simulators.identification.feedback import with_structure
from simulators.identification.regression import RegressionFit

SHOWN = 3.0  # standard errors
# An effect is left out if, at two standard errors and over the actuator's whole range in the history, it is
# under this share of the reading's standard deviation.
NEGLIGIBLE, NEGLIGIBLE_IF_DESIGNED = 0.25, 0.01
ONE_LAG_DOUBT = 0.2  # of an effect, if a single lag had to be assumed
MOST_DOUBT = 3.0  # one of two tied actuators is unlikely to do more alone than this many times what both do
ENOUGH_MOVES = 20  # with fewer, the standard error is itself in doubt


def gain_doubts(fit: RegressionFit, rivals: Sequence[RegressionFit]) -> dict[str, float]:
    """By actuator: the regression's error or the gap to a rival, and what may act through a helper."""
    sources = {name: fit.regression.output.sources[name] for name in fit.structure.sources}
    doubts = {}
    for name in (name for name, source in sources.items() if source.is_actuator):
        gaps = (np.abs(rival.step_response(name) - fit.step_response(name)).max() for rival in rivals)
        through = (_peak(fit, other) * source.doubts.get(name, 0.0) for other, source in sources.items())
        assumed = ONE_LAG_DOUBT * _peak(fit, name) * fit.regression.output.needs_one_lag
        doubt = math.hypot(max([fit.step_doubt(name).max(), assumed, *gaps]), *through)
        doubts[name] = min(doubt, MOST_DOUBT) if sources[name].is_tied else doubt
    return doubts


def unproven(fit: RegressionFit, doubts: Mapping[str, float]) -> dict[str, float]:
    """Those of the actuators that have no clear effect."""
    in_products = {name for term in fit.structure.terms if len(term) > 1 for name in term}
    return {
        name: doubt
        for name, doubt in doubts.items()
        if name not in in_products and _peak(fit, name) <= SHOWN * doubt
    }


def without_negligible(fit: RegressionFit, doubts: Mapping[str, float], under: float) -> RegressionFit:
    """Any path from an actuator to a limit makes its moves answer for that limit, however faint the path."""
    sources, structure = fit.regression.output.sources, fit.structure
    idle = {
        name
        for name, doubt in doubts.items()
        if (_peak(fit, name) + 2 * doubt) * np.ptp(sources[name].covered) < under
        and np.count_nonzero(np.diff(sources[name].now)) >= ENOUGH_MOVES
    }
    terms = tuple(term for term in structure.terms if idle.isdisjoint(term))
    delays = tuple(pair for pair in structure.delays if pair[0] not in idle)
    return with_structure(fit, replace(structure, terms=terms, delays=delays))


def _peak(fit: RegressionFit, source: str) -> float:
    return float(np.abs(fit.step_response(source)).max())
