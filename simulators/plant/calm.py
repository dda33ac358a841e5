"""Draws a plant's hidden parameters, and brings it to rest."""

from collections.abc import Mapping

import numpy as np

from simulators.twin.model import Model
from simulators.twin.rollout import Floats

# Shares of the declared spread to try, widest first. The last is the plant as declared.
MODERATE_SPREADS = (0.5, 0.25, 0.1, 0.03, 0.0)
NEAR_SHARE_OF_RANGE = 0.01
NEAR_SHARE_OF_TOLERANCE = 0.3
HORIZONS_TO_SETTLE = 2


def calm_values(
    model: Model,
    inputs: Mapping[str, float],
    given: Mapping[str, float],
    spread: float | None,
    random: np.random.Generator,
) -> Floats:
    """One plant, as [variable, 1], with the `given` quantities as they are.

    With no `spread`, disturbances start as declared, and the parameters' draw is shrunk until the plant
    rests near where the declared one does.
    """
    dynamics = model.profile.model
    drawn = dynamics.parameters if spread is None else {**dynamics.parameters, **dynamics.disturbances}
    hidden = np.array([name in drawn for name in model.variables], bool)
    errors = random.standard_normal(len(model.variables)) * model.sd * hidden
    if spread is None:
        errors = np.clip(errors, -2 * model.sd, 2 * model.sd)
    shares = np.array(MODERATE_SPREADS if spread is None else (spread,))
    batch = np.clip(model.mean[:, None] + errors[:, None] * shares, model.low[:, None], model.high[:, None])
    _impose(model, batch, {name: value for name, value in given.items() if name not in dynamics.states})
    batch = model.start(inputs, batch)

    settling_s = max(model.profile.horizons_s)
    earlier = model.advance(batch, inputs, HORIZONS_TO_SETTLE * settling_s)
    later = model.advance(earlier, inputs, settling_s)
    looks = _looks(model, later, inputs)
    # A plant that never comes to rest, such as a batch, starts from its declared states.
    rests = _near(looks[:, -1], _looks(model, earlier, inputs)[:, -1]) and np.isfinite(later[:, -1]).all()
    member = next((m for m in range(len(shares)) if _near(looks[:, m], looks[:, -1])), len(shares) - 1)
    values = (later if rests else batch)[:, [member]].copy()
    _impose(model, values, given)
    return model.start(inputs, values)


def _impose(model: Model, batch: Floats, given: Mapping[str, float]) -> None:
    for name, value in given.items():
        batch[model.variables.index(name)] = value


def _looks(model: Model, batch: Floats, inputs: Mapping[str, float]) -> Floats:
    """Instruments and targets, as [figure, member], in units of the difference that people would notice."""
    profile = model.profile
    spans = np.array([profile.instruments[name].span for name in model.instruments]).reshape(-1, 1)
    targets = model.goals(batch, inputs)[1]
    on_target = [targets[n] / (NEAR_SHARE_OF_TOLERANCE * t.tolerance) for n, t in profile.targets.items()]
    return np.vstack([model.measure(batch, inputs) / (NEAR_SHARE_OF_RANGE * spans), *on_target])


def _near(looks: Floats, others: Floats) -> bool:
    return bool(np.all(np.abs(looks - others) <= 1))
