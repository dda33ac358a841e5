"""Finds where passing ends, between a value or a delay that passes and one that does not."""

from collections.abc import Callable, Mapping

from console.gate.consequence import Assessment
from profiles.schema.profile import Profile
from simulators.twin.risk.mixture import Effort
from simulators.twin.risk.normal import radius_of

Tried = Mapping[float, Assessment | None]  # None where an earlier tier blocks
_LEAST_CHANCE = 1e-12  # a smaller estimate says little about the distance to an edge


def passes(outcome: Assessment | None) -> bool:
    return outcome is not None and not outcome.findings


def narrow(
    profile: Profile,
    tried: Tried,
    good: float,
    bad: float,
    judge: Callable[[float, Effort], Assessment | None],
    *,
    fine: Callable[[float], float],
    rounded: Callable[[float], float],
) -> Tried:
    """What was tried on the way to neighbouring `rounded` points. Each lies between the last good and bad.

    An edge that a risk sets is costly to place, so it is placed only to within `fine` of where it lies.
    """
    found, widths = dict(tried), [abs(bad - good)]
    while min(good, bad) < (point := rounded((good + bad) / 2)) < max(good, bad):
        close = fine(bad)
        is_fine = widths[-1] <= close
        if is_fine and _reliability(profile, found.get(good)) is not None:
            break
        is_stalling = len(widths) > 3 and widths[-1] > widths[-4] / 4
        if not (is_fine or is_stalling) and (edge := _secant(profile, found, good, bad)) is not None:
            # Just to the side whose end is further off, so that one more try can close the bracket.
            near, far = (good, bad) if abs(edge - good) < abs(edge - bad) else (bad, good)
            step = max(abs(edge - near) + 0.3 * close, 0.9 * close)
            aimed = rounded(near + (far - near) * step / widths[-1])
            point = aimed if min(good, bad) < aimed < max(good, bad) else point
        found[point] = judge(point, Effort.SCREEN if is_fine else Effort.DECIDE)
        good, bad = (point, bad) if passes(found[point]) else (good, point)
        widths.append(abs(bad - good))
    return {point: outcome for point, outcome in found.items() if point not in tried}


def _secant(profile: Profile, tried: Tried, good: float, bad: float) -> float | None:
    """Where the two risks that are nearest to the accepted one put the edge, if that is in the bracket."""
    known = sorted(
        (abs(index), index, point)
        for point, outcome in tried.items()
        if (index := _reliability(profile, outcome)) is not None
    )
    if len(known) < 2 or known[0][1] == known[1][1]:
        return None
    (_, first, here), (_, second, there) = known[:2]
    edge = here + (there - here) * first / (first - second)
    return edge if min(good, bad) <= edge <= max(good, bad) else None


def _reliability(profile: Profile, outcome: Assessment | None) -> float | None:
    """Standard deviations to spare on the riskiest limit. Near an edge, that is close to a straight line."""
    outlooks = outcome.consequence.limits if outcome and outcome.consequence else ()
    spare = [
        radius_of(each.risk) - radius_of(profile.risk(each.limit))
        for each in outlooks
        if each.status != "unreachable" and each.risk and _LEAST_CHANCE < each.risk < 1
    ]
    return min(spare) if spare and (min(spare) >= 0) == passes(outcome) else None
