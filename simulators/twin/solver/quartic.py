"""The quartic through five even samples, over positions from -2 to 2: its top, and where it crosses zero."""

from typing import TypeAlias

from simulators.twin.solver.lanes import Lanes, compiled, every, larger, smaller, where

Five: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]


@compiled
def fourth_difference(g: Five) -> Lanes:
    return (g[0] + g[4]) - 4.0 * (g[1] + g[3]) + 6.0 * g[2]


@compiled
def highest(g: Five) -> Lanes:
    return larger(larger(larger(g[0], g[1]), larger(g[3], g[4])), g[2])


@compiled
def fit(g: Five) -> Five:
    """Coefficients, lowest power first."""
    cubic = ((g[4] - g[0]) - 2.0 * (g[3] - g[1])) * (1 / 12)
    quartic = fourth_difference(g) * (1 / 24)
    return g[2], 0.5 * (g[3] - g[1]) - cubic, 0.5 * (g[3] + g[1]) - g[2] - quartic, cubic, quartic


@compiled
def value_at(c: Five, x: Lanes) -> Lanes:
    return c[0] + x * c[1] + x * x * (c[2] + x * c[3] + x * x * c[4])


@compiled
def slope(c: Five, x: Lanes) -> Lanes:
    return c[1] + x * (2.0 * c[2]) + x * x * (3.0 * c[3] + x * (4.0 * c[4]))


@compiled
def best_sample(g: Five) -> Lanes:
    """The position of the highest sample; of equals, the earliest."""
    top = highest(g)
    late = where(g[2] >= top, 0.0, where(g[3] >= top, 1.0, 2.0))
    return where(g[0] >= top, -2.0, where(g[1] >= top, -1.0, late))


@compiled
def summit(c: Five, near: Lanes) -> tuple[Lanes, Lanes]:
    """The position and value of the top within one sample of `near`."""
    x, reach = near, 0.5
    for _ in range(9):
        x = smaller(larger(x + where(slope(c, x) > 0.0, reach, -reach), -2.0), 2.0)
        reach *= 0.5
    return x, value_at(c, x)


@compiled
def crossing(g: Five, top_at: Lanes, edge: float) -> Lanes:
    """The crossing nearest to an edge (-2 or 2) that is inside, given that the top is outside."""
    c, outside = fit(g), top_at
    for k in range(1, 4):
        nearer = (g[k] > 0.0) & (abs(outside - edge) > abs(k - 2.0 - edge))
        outside = where(nearer, k - 2.0, outside)
    inside = every(edge)
    for _ in range(8):
        middle = 0.5 * (inside + outside)
        is_out = value_at(c, middle) > 0.0
        inside, outside = where(is_out, inside, middle), where(is_out, middle, outside)
    below, above = value_at(c, inside), value_at(c, outside)
    return inside + (outside - inside) * smaller(larger(below / (below - above), 0.0), 1.0)
