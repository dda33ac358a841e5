"""A step of RODAS, the L-stable Rosenbrock 4(3) pair, on sparse factors.

Coefficients: Hairer and Wanner, Solving Ordinary Differential Equations II.
"""

from simulators.twin.solver.explicit import weight
from simulators.twin.solver.lanes import Lanes, Record, Rows, after, call, compiled, every, ints_at
from simulators.twin.solver.space import Space

_GAMMA = 0.25


@compiled
def _factor(job: Record, matrix: Rows, row: Rows, shift: Lanes) -> None:
    """Factor matrix + shift·I in place, leaving reciprocals on the diagonal.

    There is no pivoting: a poor pivot spoils the error estimate, and the shorter step that follows cures it.
    """
    starts, diagonals, columns = ints_at(job.starts), ints_at(job.diagonals), ints_at(job.columns)
    for step in range(job.states):
        first, diagonal, end = starts[step], diagonals[step], starts[step + 1]
        for e in range(first, end):
            row[columns[e]] = matrix[e]
        for e in range(first, diagonal):
            above = ints_at(job.steps)[columns[e]]
            multiple = row[columns[e]] * matrix[diagonals[above]]
            matrix[e] = multiple
            for u in range(diagonals[above] + 1, starts[above + 1]):
                row[columns[u]] -= multiple * matrix[u]
        matrix[diagonal] = 1.0 / (row[columns[diagonal]] + shift)
        for e in range(diagonal + 1, end):
            matrix[e] = row[columns[e]]


@compiled
def _solve(job: Record, matrix: Rows, x: Rows) -> None:
    starts, diagonals, columns = ints_at(job.starts), ints_at(job.diagonals), ints_at(job.columns)
    order = ints_at(job.order)
    for step in range(job.states):
        total = x[order[step]]
        for e in range(starts[step], diagonals[step]):
            total -= matrix[e] * x[columns[e]]
        x[order[step]] = total
    for step in range(job.states - 1, -1, -1):
        total = x[order[step]]
        for e in range(diagonals[step] + 1, starts[step + 1]):
            total -= matrix[e] * x[columns[e]]
        x[order[step]] = total * matrix[diagonals[step]]


@compiled
def _curvature(job: Record, w: Space, k1: Rows, k2: Rows, k3: Rows, k4: Rows, k5: Rows) -> None:
    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        early = 10.12623508344586 * k1[i] - 7.487995877610167 * k2[i] - 34.80091861555747 * k3[i]
        w.curvature[3 * j] = early - 7.992771707568823 * k4[i] + 1.025137723295662 * k5[i]
        early = -0.6762803392801253 * k1[i] + 6.087714651680015 * k2[i] + 16.43084320892478 * k3[i]
        w.curvature[3 * j + 1] = early + 24.76722511418386 * k4[i] - 6.594389125716872 * k5[i]
        w.curvature[3 * j + 2] = every(0.0)


@compiled
def stiff_step(job: Record, w: Space, h: Lanes) -> Lanes:
    """Fills `new`, `new_rate` and `curvature`, and gives the square of the error."""
    n, y, x, per_h = job.states, w.y, w.trial, 1.0 / h
    k1, k2, k3 = w.stages, after(w.stages, n + 1), after(w.stages, 2 * (n + 1))
    k4, k5, k6 = after(k3, n + 1), after(k3, 2 * (n + 1)), after(k3, 3 * (n + 1))
    call(job.jacobian, w.given, y, w.matrix)
    _factor(job, w.matrix, x, per_h * (1 / _GAMMA))
    for i in range(n):
        k1[i] = w.rate[i]
    _solve(job, w.matrix, k1)
    for i in range(n):
        x[i] = y[i] + 1.544 * k1[i]
    call(job.rates, w.given, x, k2)
    for i in range(n):
        k2[i] -= per_h * 5.6688 * k1[i]
    _solve(job, w.matrix, k2)
    for i in range(n):
        x[i] = y[i] + 0.9466785280815826 * k1[i] + 0.2557011698983284 * k2[i]
    call(job.rates, w.given, x, k3)
    for i in range(n):
        k3[i] -= per_h * (2.430093356833875 * k1[i] + 0.2063599157091915 * k2[i])
    _solve(job, w.matrix, k3)
    for i in range(n):
        x[i] = y[i] + 3.314825187068521 * k1[i] + 2.896124015972201 * k2[i] + 0.9986419139977817 * k3[i]
    call(job.rates, w.given, x, k4)
    for i in range(n):
        k4[i] -= per_h * (0.1073529058151375 * k1[i] + 9.594562251023355 * k2[i] + 20.47028614809616 * k3[i])
    _solve(job, w.matrix, k4)
    for i in range(n):
        early = 1.221224509226641 * k1[i] + 6.019134481288629 * k2[i]
        x[i] = y[i] + (early + 12.53708332932087 * k3[i] - 0.6878860361058950 * k4[i])
    call(job.rates, w.given, x, k5)
    for i in range(n):
        early = 7.496443313967647 * k1[i] - 10.24680431464352 * k2[i]
        k5[i] += per_h * (early - 33.99990352819905 * k3[i] + 11.70890893206160 * k4[i])
    _solve(job, w.matrix, k5)
    for i in range(n):
        x[i] += k5[i]
    call(job.rates, w.given, x, k6)
    for i in range(n):
        early = 8.083246795921522 * k1[i] - 7.981132988064893 * k2[i] - 31.52159432874371 * k3[i]
        k6[i] += per_h * (early + 16.31930543123136 * k4[i] - 6.058818238834054 * k5[i])
    _solve(job, w.matrix, k6)
    for i in range(n):
        w.new[i] = x[i] + k6[i]
    call(job.rates, w.given, w.new, w.new_rate)

    error = every(0.0)
    for i in range(n):
        slip = k6[i] * weight(w, i) + 0.0 * w.new_rate[i]  # a step that ends where rates are NaN is refused
        error += slip * slip
    _curvature(job, w, k1, k2, k3, k4, k5)
    return error
