"""The ensemble's members. The same estimate and seed always give the same ones."""

from functools import lru_cache

import numpy as np

from simulators.twin.estimate import Estimate
from simulators.twin.model import Model
from simulators.twin.rollout import Floats

# A plain sample of 256 reaches 2.8 standard deviations in a typical direction, and 2.2 in an unlucky one.
# So some members are scouts, placed to reach this far in nine directions out of ten.
REACH = 3.2
SCOUT_SHARE = 0.25
FURTHEST_SCOUT = 4.8
# An estimate's first directions are its disturbances and parameters, which decide a long roll-out.
SCOUTED_DIRECTIONS = 12
PROBES = 4096


def draw(model: Model, estimate: Estimate) -> Floats:
    """Plausible plants, as [variable, member], within their declared bounds."""
    settings = model.profile.consequence
    members: Floats = estimate.spread @ standard_draws(
        settings.seed, settings.members, estimate.spread.shape[1]
    )
    members += estimate.mean[:, None]
    np.maximum(members, model.low[:, None], out=members)
    np.minimum(members, model.high[:, None], out=members)
    return members


@lru_cache(maxsize=32)
def standard_draws(seed: int, members: int, directions: int) -> Floats:
    """[direction, member], in mirrored pairs so that the median is the mean. An odd one out is the mean."""
    random = np.random.default_rng(seed)
    pairs = members // 2
    scouts = int(pairs * SCOUT_SHARE) if directions else 0
    half = np.hstack([_bulk(random, directions, pairs - scouts), _scouts(random, directions, scouts)])
    draws = np.hstack([np.zeros((directions, members % 2)), half, -half])
    draws.flags.writeable = False
    return draws


def _bulk(random: np.random.Generator, directions: int, count: int) -> Floats:
    """Normal draws, with exactly unit covariance in as many directions as there are draws to spare."""
    draws = random.standard_normal((directions, count))
    if matched := min(directions, count // 2):
        lead = draws[:matched]
        draws[:matched] = np.linalg.solve(np.linalg.cholesky(lead @ lead.T / count), lead)
    return draws


def _scouts(random: np.random.Generator, directions: int, count: int) -> Floats:
    """Points on a shell, each put where those before it leave the widest gap."""
    scouts = random.standard_normal((directions, count))
    if not count:
        return scouts
    lead = min(directions, SCOUTED_DIRECTIONS)
    # The axes come first: one quantity alone is the commonest way for a limit to be at risk.
    probes = np.hstack([np.eye(lead), random.standard_normal((lead, PROBES))])
    probes /= np.linalg.norm(probes, axis=0)
    covered = np.zeros(probes.shape[1])
    for scout in range(count):
        chosen = probes[:, scout if scout < lead else covered.argmin()]
        scouts[:lead, scout] = chosen
        covered = np.maximum(covered, np.abs(chosen @ probes))
    scouts[:lead] *= REACH / max(float(np.quantile(covered, 0.1)), REACH / FURTHEST_SCOUT)
    return scouts
