"""A step of Tsitouras's 5(4) pair, with its interpolant of order 4.

Coefficients: Tsitouras, Computers & Mathematics with Applications 62 (2011), as diffrax lists them.
"""

from simulators.twin.solver.lanes import (
    Lanes,
    Record,
    Rows,
    after,
    call,
    compiled,
    every,
    inlined,
    ints_at,
    larger,
)
from simulators.twin.solver.space import Space


@compiled
def weight(w: Space, i: int) -> Lanes:
    """Makes a state's error relative. One that passes through zero is judged by how large it has been."""
    return 1.0 / larger(larger(abs(w.y[i]), abs(w.new[i])), 0.01 * w.sizes[i])


@inlined
def _stage(job: Record, w: Space, x: Rows, ahead_s: Lanes, rates: Rows) -> None:
    """The clock needs no integrating, and has no error."""
    if job.states > job.declared:
        x[job.declared] = w.y[job.declared] + ahead_s
    call(job.rates, w.given, x, rates)


@compiled
def explicit_step(job: Record, w: Space, h: Lanes) -> tuple[Lanes, Lanes]:
    """Fills `new`, `new_rate` and `curvature`. Gives the squares of the error and of h × its eigenvalue."""
    n, y, x, k1, k7 = job.states, w.y, w.trial, w.rate, w.new_rate
    k2, k3, k4 = w.stages, after(w.stages, n + 1), after(w.stages, 2 * (n + 1))
    k5, k6 = after(k4, n + 1), after(k4, 2 * (n + 1))
    for i in range(job.declared):
        x[i] = y[i] + h * 0.161 * k1[i]
    _stage(job, w, x, h * 0.161, k2)
    for i in range(job.declared):
        x[i] = y[i] + h * (-0.008480655492356989 * k1[i] + 0.335480655492357 * k2[i])
    _stage(job, w, x, h * 0.327, k3)
    for i in range(job.declared):
        x[i] = y[i] + h * (
            2.8971530571054935 * k1[i] - 6.359448489975075 * k2[i] + 4.3622954328695815 * k3[i]
        )
    _stage(job, w, x, h * 0.9, k4)
    for i in range(job.declared):
        early = 5.325864828439257 * k1[i] - 11.748883564062828 * k2[i]
        x[i] = y[i] + h * (early + 7.4955393428898365 * k3[i] - 0.09249506636175525 * k4[i])
    _stage(job, w, x, h * 0.9800255409045097, k5)
    for i in range(job.declared):
        early = 5.86145544294642 * k1[i] - 12.92096931784711 * k2[i] + 8.159367898576159 * k3[i]
        x[i] = y[i] + h * (early - 0.071584973281401 * k4[i] - 0.028269050394068383 * k5[i])
    _stage(job, w, x, h, k6)
    for i in range(job.declared):
        early = 0.09646076681806523 * k1[i] + 0.01 * k2[i] + 0.4798896504144996 * k3[i]
        w.new[i] = y[i] + h * (
            early + 1.379008574103742 * k4[i] - 3.290069515436081 * k5[i] + 2.324710524099774 * k6[i]
        )
    _stage(job, w, w.new, h, k7)

    # The error weighs the stages' rates. The same weights on their states give a spread that the Jacobian
    # turns into the error, so the ratio of the two tells how quick the motion is that limits the step.
    error, spread = every(0.0), every(1e-300)
    for i in range(job.declared):
        scale = weight(w, i)
        early = 0.001780011052225777 * k1[i] + 0.0008164344596567469 * k2[i] - 0.007880878010261995 * k3[i]
        middle = early + 0.1447110071732629 * k4[i] - 0.5823571654525552 * k5[i]
        slip = (middle + 0.45808210592918697 * k6[i] - 1 / 66 * k7[i]) * scale
        early = 0.001458999059895997 * k1[i] + 0.000104100510897238 * k2[i] - 0.003419504864091923 * k3[i]
        middle = early + 0.0001793000465468916 * k4[i] + 0.03689999197553474 * k5[i]
        apart = (middle - 0.03522288672878445 * k6[i]) * scale
        error += slip * slip
        spread += apart * apart

    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        change = w.new[i] - y[i]
        early = -1.0530884977290216 * k1[i] + 0.1017 * k2[i] + 2.490627285651253 * k3[i]
        middle = early - 16.548102889244902 * k4[i] + 47.37952196281928 * k5[i]
        w.curvature[3 * j] = h * k1[i] - change
        w.curvature[3 * j + 1] = 2.0 * change - h * (k1[i] + k7[i])
        w.curvature[3 * j + 2] = h * (middle - 34.87065786149661 * k6[i] + 2.5 * k7[i])
    return h * h * error, error / spread
