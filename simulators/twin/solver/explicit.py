"""A step of Dormand and Prince's 5(4) pair, with Shampine's interpolant.

Coefficients: Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I.
"""

from simulators.twin.solver.lanes import Lanes, Record, after, call, compiled, every, ints_at, larger
from simulators.twin.solver.space import Space


@compiled
def weight(w: Space, i: int) -> Lanes:
    """Makes a state's error relative. One that passes through zero is judged by how large it has been."""
    return 1.0 / larger(larger(abs(w.y[i]), abs(w.new[i])), 0.01 * w.sizes[i])


@compiled
def explicit_step(job: Record, w: Space, h: Lanes) -> tuple[Lanes, Lanes]:
    """Fills `new`, `new_rate` and `bends`. Gives the squares of the error and of h × the top eigenvalue."""
    n, y, x, k1, k7 = job.states, w.y, w.trial, w.rate, w.new_rate
    k2, k3, k4 = w.stages, after(w.stages, n + 1), after(w.stages, 2 * (n + 1))
    k5, k6 = after(k4, n + 1), after(k4, 2 * (n + 1))
    for i in range(n):
        x[i] = y[i] + h * 0.2 * k1[i]
    call(job.rates, w.given, x, k2)
    for i in range(n):
        x[i] = y[i] + h * (3 / 40 * k1[i] + 9 / 40 * k2[i])
    call(job.rates, w.given, x, k3)
    for i in range(n):
        x[i] = y[i] + h * (44 / 45 * k1[i] - 56 / 15 * k2[i] + 32 / 9 * k3[i])
    call(job.rates, w.given, x, k4)
    for i in range(n):
        x[i] = y[i] + h * (
            19372 / 6561 * k1[i] - 25360 / 2187 * k2[i] + 64448 / 6561 * k3[i] - 212 / 729 * k4[i]
        )
    call(job.rates, w.given, x, k5)
    for i in range(n):
        early = 9017 / 3168 * k1[i] - 355 / 33 * k2[i] + 46732 / 5247 * k3[i]
        x[i] = y[i] + h * (early + 49 / 176 * k4[i] - 5103 / 18656 * k5[i])
    call(job.rates, w.given, x, k6)
    for i in range(n):
        early = 35 / 384 * k1[i] + 500 / 1113 * k3[i] + 125 / 192 * k4[i]
        w.new[i] = y[i] + h * (early - 2187 / 6784 * k5[i] + 11 / 84 * k6[i])
    call(job.rates, w.given, w.new, k7)

    error, rate_gap, state_gap = every(0.0), every(0.0), every(1e-300)
    for i in range(n):
        scale = weight(w, i)
        early = 71 / 57600 * k1[i] - 71 / 16695 * k3[i] + 71 / 1920 * k4[i] - 17253 / 339200 * k5[i]
        slip = (early + 22 / 525 * k6[i] - 1 / 40 * k7[i]) * scale
        rates_apart, states_apart = (k7[i] - k6[i]) * scale, (w.new[i] - x[i]) * scale
        error += slip * slip
        rate_gap += rates_apart * rates_apart
        state_gap += states_apart * states_apart

    for j in range(job.watched):
        i = ints_at(job.watched_states)[j]
        change = w.new[i] - y[i]
        early = -12715105075 / 11282082432 * k1[i] + 87487479700 / 32700410799 * k3[i]
        middle = -10690763975 / 1880347072 * k4[i] + 701980252875 / 199316789632 * k5[i]
        w.bends[3 * j] = h * k1[i] - change
        w.bends[3 * j + 1] = 2.0 * change - h * (k1[i] + k7[i])
        w.bends[3 * j + 2] = h * (
            early + middle - 1453857185 / 822651844 * k6[i] + 69997945 / 29380423 * k7[i]
        )
    return h * h * error, h * h * rate_gap / state_gap
