"""Plausible plants, each made from one explanation of the readings and one standard normal vector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from profiles.schema.dynamics import USUAL_RISK
from simulators.twin.ensemble import Ensemble
from simulators.twin.estimate import Component, Estimate
from simulators.twin.model import Model
from simulators.twin.risk.normal import radius_of, standard_draws
from simulators.twin.rollout import Floats, Forcing, Values

# The widened draws put the profile's smallest risk this many of their own standard deviations out. One pair
# in five then fails in any way that has that chance, however many directions there are.
WIDENED_RADIUS = 1.3
WIDENED_DRAWS = 64
FEWER_WIDENED_DRAWS = 16  # for an explanation with a weight under the next figure
MINOR_WEIGHT = 0.1
FEW = 32  # members, which cost no more than one
LEAST_WEIGHT = 0.02  # as a share of the smallest risk; a lighter explanation is not searched
_MOST_KEPT = 8  # ensembles that serve the searches of many moves


class Draws(NamedTuple):
    component: NDArray[np.intp]  # [member]: which of the estimate's explanations
    z: Floats  # [direction, member]

    def take(self, members: NDArray[np.intp]) -> "Draws":
        return Draws(self.component[members], self.z[:, members])


def draw(model: Model, estimate: Estimate, draws: Draws | None = None) -> Floats:
    """The plants as they are now, within their declared bounds: [row of the estimate, member]."""
    draws = draws or _plain(model, estimate, _present_directions(estimate))
    rows = np.empty((len(estimate.components[0].mean), len(draws.component)))
    for index, component in enumerate(estimate.components):
        own = draws.component == index if len(estimate.components) > 1 else slice(None)
        rows[:, own] = component.drawn(draws.z[:, own])
    variables = rows[estimate.variables]
    np.maximum(variables, model.low[:, None], out=variables)
    np.minimum(variables, model.high[:, None], out=variables)
    return rows


def widened(estimate: Estimate, least_sd: Mapping[int, float]) -> Estimate:
    """With the variables in these rows at least this uncertain."""
    rows = list(least_sd)

    def wider(component: Component) -> Component:
        lacking = np.square([*least_sd.values()]) - (component.spread[rows] ** 2).sum(axis=1)
        more = np.zeros((len(component.mean), len(rows)))
        more[rows, range(len(rows))] = np.sqrt(np.maximum(lacking, 0.0))
        return component._replace(spread=np.hstack([more, component.spread]))

    return replace(estimate, components=tuple(map(wider, estimate.components))) if rows else estimate


@dataclass(frozen=True)
class Plants:
    """The directions are the estimate's, one for each stroke, pulse and unread input, and then the drift."""

    model: Model
    estimate: Estimate
    inputs: Mapping[str, float]
    always: frozenset[str] = frozenset()  # limits that count whatever their rules say
    unread: Sequence[str] = ()  # inputs that may be anywhere in their range
    until_s: float | None = None  # when drift and trends stop; by default, at a roll-out's end
    inflation: float = 1.0  # every draw is this many times further out
    is_thin: bool = False  # only a few plain members are drawn

    @cached_property
    def least_risk(self) -> float:
        return min(USUAL_RISK, *map(self.model.profile.risk, self.model.profile.envelope))

    @cached_property
    def widening(self) -> float:
        return radius_of(self.least_risk) / WIDENED_RADIUS

    @cached_property
    def _timings(self) -> slice:
        first = _present_directions(self.estimate)
        return slice(first, first + len(self.model.stroke_s) + len(self.estimate.pulses) + len(self.unread))

    @property
    def _directions(self) -> int:
        return int(self._timings.stop + self.model.noise_rows)

    @cached_property
    def plain_draws(self) -> Draws:
        """The profile's `members`, each as likely as any other."""
        return _plain(self.model, self.estimate, self._directions, FEW if self.is_thin else None)

    @cached_property
    def widened_draws(self) -> Draws:
        """Unlikely plants of each explanation, which show ways to fail that are too rare for the others."""
        z = self.widening * standard_draws(
            self.model.profile.consequence.seed, WIDENED_DRAWS, self._directions, 1
        )
        counts = [
            (WIDENED_DRAWS if weight >= MINOR_WEIGHT else FEWER_WIDENED_DRAWS)
            * (weight >= LEAST_WEIGHT * self.least_risk)
            for weight, *_ in self.estimate.components
        ]
        return Draws(np.arange(len(counts)).repeat(counts), np.hstack([z[:, :count] for count in counts]))

    @cached_property
    def members_by_component(self) -> list[tuple[slice, slice]]:
        """Where each explanation's members lie among the plain draws, and among the widened."""
        edges = np.arange(len(self.estimate.components) + 1)
        plain, widened = (
            starmap(slice, pairwise(np.searchsorted(draws.component, edges).tolist()))
            for draws in (self.plain_draws, self.widened_draws)
        )
        return list(zip(plain, widened, strict=True))

    @cached_property
    def plain(self) -> Ensemble:
        return self.ensemble(self.plain_draws)

    @cached_property
    def widened(self) -> Ensemble:
        return self.ensemble(self.widened_draws)

    @cached_property
    def unlikely(self) -> Ensemble:
        """A few of the widened members."""
        return self.ensemble(self.widened_draws.take(np.arange(FEW)))

    @cached_property
    def typical(self) -> Ensemble:
        """A few of the plain members, in mirrored pairs from all along them."""
        members = len(self.plain_draws.component)
        pairs = 2 * ((np.arange(FEW // 2) + 0.5) * (members // 2) / (FEW // 2)).astype(np.intp)
        return (
            self.ensemble(self.plain_draws.take(np.add.outer(pairs, [0, 1]).ravel()))
            if members > FEW
            else self.plain
        )

    def under(self, component: int, z: Floats) -> Ensemble:
        """Plants of one explanation. Every search for a failure starts from the origin in the same way."""
        draws = Draws(np.full(z.shape[1], component), z)
        if z[:, :1].any():
            return self.ensemble(draws)
        key = component, z.tobytes()
        if (found := self._from_origin.get(key)) is None:
            found = self.ensemble(draws)
            if len(self._from_origin) < _MOST_KEPT:
                self._from_origin[key] = found
        return found

    @cached_property
    def _from_origin(self) -> dict[tuple[int, bytes], Ensemble]:
        return {}

    def ensemble(self, draws: Draws) -> Ensemble:
        model, estimate = self.model, self.estimate
        draws = draws if self.inflation == 1 else draws._replace(z=self.inflation * draws.z)
        rows = draw(model, estimate, draws)
        further = iter(rows[estimate.variables.stop :])
        watched = {name: self._within_range(name, next(further)) for name in estimate.inputs}
        # A value that is known only to lie between two ends is at each end in a sixth of the plants.
        shares = iter(np.clip(0.5 + 0.5 * draws.z[self._timings], 0.0, 1.0))
        members = len(draws.component)
        by_quantity = draws.z[self._timings.stop :].reshape(
            len(model.drifting), model.drift.intervals, members
        )
        forcing = Forcing(
            trends={name: next(further) for name in estimate.trends},
            strokes={name: next(shares) for name in model.stroke_s},
            pulses={name: soon + next(shares) * (late - soon) for name, soon, late in estimate.pulses},
            under_way={name: (origin, elapsed_s) for name, origin, elapsed_s in estimate.strokes},
            noise=by_quantity.swapaxes(0, 1).reshape(model.noise_rows, members),
            history=self._histories[:, draws.component] if model.history_rows else None,
            offsets={limit: by[draws.component] for limit, by in self._offsets.items()},
            until_s=self.until_s,
        )
        inputs: Values = {**self.inputs, **watched, **dict.fromkeys(forcing.pulses, 1.0)}
        inputs = {**inputs, **{name: self._anywhere(name, next(shares)) for name in self.unread}}
        return Ensemble(model, rows[estimate.variables], inputs, self.always, forcing=forcing)

    @cached_property
    def _histories(self) -> Floats:
        return np.column_stack([component.history for component in self.estimate.components])

    @cached_property
    def _offsets(self) -> dict[str, Floats]:
        """For each limit that has any, how much higher its quantity is in each explanation."""
        given = [dict(component.offsets) for component in self.estimate.components]
        return {limit: np.array([each.get(limit, 0.0) for each in given]) for some in given for limit in some}

    def _anywhere(self, name: str, share: Floats) -> Floats:
        profile = self.model.profile
        tag = profile.tags[profile.inputs[name]]
        if tag.choices:
            return np.take(
                np.array(tag.choices, float), np.rint(share * (len(tag.choices) - 1)).astype(np.intp)
            )
        return tag.bounds[0] + share * (tag.bounds[1] - tag.bounds[0])

    def _within_range(self, name: str, values: Floats) -> Floats:
        """A watched input stays in its instrument's range, unless the reading itself has left it."""
        profile, reading = self.model.profile, self.inputs[name]
        low, high = profile.tags[profile.inputs[name]].bounds
        return np.clip(values, min(low, reading), max(high, reading))


def _present_directions(estimate: Estimate) -> int:
    return max(component.directions for component in estimate.components)


def _plain(model: Model, estimate: Estimate, directions: int, members: int | None = None) -> Draws:
    settings = model.profile.consequence
    members = members or settings.members
    ends = np.cumsum([component.weight for component in estimate.components])[:-1]
    component = np.searchsorted(ends, (np.arange(members) + 0.5) / members)
    return Draws(component, standard_draws(settings.seed, members, directions))
