"""What a Jacobian's pattern of zeros allows: sparse LU factors, and columns that are found together."""

import heapq
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple


class Factors(NamedTuple):
    """Compressed rows in order of elimination, with room for fill-in. Columns keep their own numbers."""

    order: list[int]  # [step]: the row and column that it eliminates
    starts: list[int]  # [step, and one more]: where its entries begin
    diagonals: list[int]  # [step]: its diagonal entry; L lies before it and U after
    columns: list[int]  # [entry]
    steps: list[int]  # [column]: the step that eliminates it

    @property
    def operations(self) -> int:
        """Multiplications in one factorisation and the six solutions of a stiff step."""
        upper = [end - diagonal for diagonal, end in zip(self.diagonals, self.starts[1:], strict=True)]
        lower = (
            self.columns[first:diagonal] for first, diagonal in zip(self.starts, self.diagonals, strict=False)
        )
        return sum(upper[self.steps[column]] for row in lower for column in row) + 6 * len(self.columns)


def plan_factors(pattern: Iterable[Iterable[int]], most_entries: int = 0) -> Factors:
    """Markowitz's rule: eliminate next whichever pivot can cause the least fill-in.

    The plan is empty if the factors would have more than `most_entries`.
    """
    rows = [{i, *columns} for i, columns in enumerate(pattern)]
    live_rows = {i: row - {i} for i, row in enumerate(rows)}
    live_columns: dict[int, set[int]] = {i: set() for i in live_rows}
    for i, row in live_rows.items():
        for j in row:
            live_columns[j].add(i)

    def cost(i: int) -> tuple[int, int]:
        return len(live_rows[i]) * len(live_columns[i]), i

    order, entries_so_far, waiting = [], 0, sorted(map(cost, live_rows))
    while live_rows:
        pivot = (cheapest := heapq.heappop(waiting))[1]
        if pivot not in live_rows or cheapest != cost(pivot):
            continue
        right, below = live_rows.pop(pivot), live_columns.pop(pivot)
        if (entries_so_far := entries_so_far + 1 + len(right) + len(below)) > most_entries:
            return plan_factors([])
        for i in below:
            rows[i] |= right
            live_rows[i] |= right
            live_rows[i] -= {i, pivot}
        for j in right:
            live_columns[j] |= below
            live_columns[j] -= {j, pivot}
        for i in right | below:
            heapq.heappush(waiting, cost(i))
        order.append(pivot)

    factors = Factors(order, [0], [], [], sorted(range(len(order)), key=order.__getitem__))
    for pivot in order:
        entries = sorted(rows[pivot], key=factors.steps.__getitem__)
        factors.diagonals.append(len(factors.columns) + entries.index(pivot))
        factors.columns.extend(entries)
        factors.starts.append(len(factors.columns))
    return factors


def colours(pattern: Sequence[Sequence[int]], columns: int) -> list[int]:
    """[column]. No row has two columns of one colour, so one directional derivative gives all of a colour.

    This is the grouping of Curtis, Powell and Reid. A chain of any length needs three or four colours.
    """
    rows_of: list[list[int]] = [[] for _ in range(columns)]
    for row, read in enumerate(pattern):
        for column in read:
            rows_of[column].append(row)
    taken, found = [0] * len(pattern), []  # a bit for each colour
    for rows in rows_of:
        used = reduce(or_, map(taken.__getitem__, rows), 0)
        free = ~used & (used + 1)
        for row in rows:
            taken[row] |= free
        found.append(free.bit_length() - 1)
    return found
