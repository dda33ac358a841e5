"""Plans the sparse LU factors of a matrix with a known pattern and a full diagonal."""

from collections.abc import Iterable
from typing import NamedTuple


class Factors(NamedTuple):
    """Compressed rows in order of elimination, with room for fill-in. Columns keep their own numbers."""

    order: list[int]  # [step]: the row and column that it eliminates
    starts: list[int]  # [step, and one more]: where its entries begin
    diagonals: list[int]  # [step]: its diagonal entry; L lies before it and U after
    columns: list[int]  # [entry]
    steps: list[int]  # [column]: the step that eliminates it


def plan_factors(pattern: Iterable[Iterable[int]]) -> Factors:
    """Markowitz's rule: eliminate next whichever pivot can cause the least fill-in."""
    rows = [{i, *columns} for i, columns in enumerate(pattern)]
    live_rows = {i: row - {i} for i, row in enumerate(rows)}
    live_columns: dict[int, set[int]] = {i: set() for i in live_rows}
    for i, row in live_rows.items():
        for j in row:
            live_columns[j].add(i)
    order = []
    while live_rows:
        pivot = min(live_rows, key=lambda i: len(live_rows[i]) * len(live_columns[i]))
        right, below = live_rows.pop(pivot), live_columns.pop(pivot)
        for i in below:
            rows[i] |= right
            live_rows[i] = (live_rows[i] | right) - {i, pivot}
        for j in right:
            live_columns[j] = (live_columns[j] | below) - {j, pivot}
        order.append(pivot)

    factors = Factors(order, [0], [], [], sorted(range(len(order)), key=order.__getitem__))
    for pivot in order:
        entries = sorted(rows[pivot], key=factors.steps.__getitem__)
        factors.diagonals.append(len(factors.columns) + entries.index(pivot))
        factors.columns.extend(entries)
        factors.starts.append(len(factors.columns))
    return factors
