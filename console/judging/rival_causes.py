"""How uncertain the model's quantities must be made, to cover a rival cause whose instruments are out."""

from collections.abc import Mapping, Sequence

import numpy as np

from console.gate.moves import reading_of
from console.records.snapshot import Snapshot
from profiles.rules import truths
from profiles.schema.goals import Cause
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

ONSET_WITHIN = 2.0  # standard deviations: some 2 % of the members then have the cause, and the tail far more
TRIED_SIZES = np.geomspace(ONSET_WITHIN, 100.0, 42)  # in declared standard deviations, 10 % apart
TRIED_TIMES = 13


def covering_spreads(
    model: Model, snapshot: Snapshot, mean: Floats, inputs: Mapping[str, float], rivals: Sequence[Cause]
) -> dict[int, float]:
    """The least standard deviation of each quantity in their `modelled_by`, by its row.

    An author declares a quantity's everyday spread, and puts a cause's threshold well outside it. Members
    drawn from that spread would never have the cause.
    """
    spreads: dict[int, float] = {}
    for rival in rivals:
        for row in (model.variables.index(name) for name in rival.modelled_by if name in model.variables):
            size = _onset(model, snapshot, mean, inputs, rival, row)
            spreads[row] = max(spreads.get(row, 0.0), model.sd[row] * size / ONSET_WITHIN)
    return spreads


def _onset(
    model: Model, snapshot: Snapshot, mean: Floats, inputs: Mapping[str, float], rival: Cause, row: int
) -> float:
    """The least change of this quantity that would make the cause's rule true, in declared spreads.

    If the model cannot show that, as when the rule reads a contact, the declared spread is all that is known.
    """
    sizes = np.column_stack([TRIED_SIZES, -TRIED_SIZES]).ravel()
    members = np.repeat(mean[:, None], sizes.size, axis=1)
    members[row] = np.clip(mean[row] + sizes * model.sd[row], model.low[row], model.high[row])
    measured = Ensemble(model, members, inputs).trace((), TRIED_TIMES, rough=True).instruments
    readings: dict[str, Floats | float] = {}
    for tag in rival.when.names:
        now = reading_of(snapshot, tag).trusted
        readings[tag] = measured.get(tag, np.nan if now is None else now)
    is_present = np.broadcast_to(truths(rival.when, readings) == 1, (TRIED_TIMES, sizes.size)).any(axis=0)
    return float(abs(sizes[is_present.argmax()]))
