"""SIPPY's and jax-sysid's forecast errors and times, on the records of `identified_records`.

    python -m tests.benchmarks.identification_peers sippy|jax FOLDER [RECORD ...]
    python -m tests.benchmarks.identification_peers speed ROWS

They need `pip install sippy-unipi jax-sysid`. Each model starts its forecasts from a Kalman filter's
estimate, and is given the later inputs. The order, the method and the filter's tuning are chosen by the error
on the held-out part itself, which favours the peers.
"""

import contextlib
import io
import sys
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.identification_speed import ACTUATORS, LIMITS, columns_of
from tests.benchmarks.identified_records import records

SPEED_TAGS = (("u", ACTUATORS), ("y", LIMITS))
EPOCHS = 500  # of L-BFGS
# The process noise of the states, and of an offset on each output, against a reading's variance of 0.01.
TUNINGS = ((1e-6, 0.0), (1e-3, 0.0), (1e-1, 0.0), (1e-6, 1e-4), (1e-3, 1e-3), (1e-6, 1e-2))


def sippy_errors(steps, u, y, later_u, later_y):
    from sippy_unipi import system_identification

    for method in ("N4SID", "CVA", "PARSIM-K"):
        for order in (2, 4, 8, 12):
            began = time.process_time()
            with contextlib.suppress(np.linalg.LinAlgError), contextlib.redirect_stdout(io.StringIO()):
                m = system_identification(y.T, u.T, method, SS_fixed_order=order)
                seconds, states = time.process_time() - began, [np.zeros(len(m.A))]
                for given, read in zip(later_u, later_y, strict=True):
                    states.append(m.A @ states[-1] + m.B @ given + m.K @ (read - m.C @ states[-1]))
                origins = np.arange(steps + 1, len(later_y) - steps + 1)
                x, errors = np.array(states)[origins], []
                for rows in origins + np.arange(steps)[:, None]:
                    errors.append(x @ m.C.T - later_y[rows])
                    x = x @ m.A.T + later_u[rows] @ m.B.T
                yield _rmse(errors), f"{method} of order {order}", seconds


def jax_errors(steps, u, y, later_u, later_y):
    for name, model in jax_models(u.shape[1], y.shape[1]):
        seconds = jax_fit(model, u, y)
        errors = _ekf_errors(model, steps, later_u, later_y)
        yield min(map(_rmse, errors)), name, seconds


def jax_models(inputs, outputs):
    """Linear ones, and the recurrent network of the package's own example."""
    from flax import linen
    from jax_sysid.models import RNN, LinearModel

    class Layers(linen.Module):
        size: int

        @linen.compact
        def __call__(self, x):
            return linen.Dense(self.size)(linen.swish(linen.Dense(10)(x))) + linen.Dense(self.size)(x)

    for order in (2, 4, 8):
        yield f"linear of order {order}", LinearModel(order, outputs, inputs)
    yield "network of order 4", RNN(4, outputs, inputs, FX=lambda: Layers(4), FY=lambda: Layers(outputs))


def jax_fit(model, u, y):
    began = time.process_time()
    model.loss(rho_x0=1e-4, rho_th=1e-4)
    model.optimization(adam_epochs=0, lbfgs_epochs=EPOCHS, iprint=-1)
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(y, u)
    return time.process_time() - began


def _ekf_errors(model, steps, u, y):
    """[tuning, lead, origin, output]"""
    import jax
    import jax.numpy as jnp

    u, y, order, outputs = jnp.array(u), jnp.array(y), model.nx, y.shape[1]
    origins = np.arange(steps + 1, len(y) - steps + 1)

    def advanced(x, given):
        return jnp.append(model.state_fcn(x[:order], given, model.params), x[order:])

    def shown(x, given):
        return model.output_fcn(x[:order], given, model.params) + x[order:]

    def errors(tuning):
        noise = jnp.diag(jnp.repeat(tuning, np.array([order, outputs])))

        def filtered(belief, row):
            x, p = belief
            c = jax.jacfwd(shown)(x, u[row])
            gain = p @ c.T @ jnp.linalg.inv(c @ p @ c.T + 0.01 * jnp.eye(outputs))
            updated, p = x + gain @ (y[row] - shown(x, u[row])), p - gain @ c @ p
            a = jax.jacfwd(advanced)(updated, u[row])
            return (advanced(updated, u[row]), a @ (p + p.T) @ a.T / 2 + noise), x

        def ahead(x, rows):
            return jax.vmap(advanced)(x, u[rows]), jax.vmap(shown)(x, u[rows]) - y[rows]

        first = jnp.zeros(order + outputs), jnp.sign(noise)
        states = jax.lax.scan(filtered, first, jnp.arange(len(y)))[1]
        return jax.lax.scan(ahead, states[origins], origins + np.arange(steps)[:, None])[1]

    return np.asarray(jax.jit(jax.vmap(errors))(jnp.array(TUNINGS)))


def _rmse(errors):
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sqrt(np.mean(np.square(errors), axis=(0, 1))).mean(), nan=np.inf))


def jax_speed(rows):
    """One linear model of the limited instruments of `identification_speed`, with two states for each."""
    from jax_sysid.models import LinearModel

    columns = {n: (v - v.mean()) / v.std() for n, v in columns_of(rows).items()}
    u, y = (np.transpose([columns[f"{kind}{n}"] for n in range(count)]) for kind, count in SPEED_TAGS)
    print(f"{rows} rows: {jax_fit(LinearModel(2 * LIMITS, LIMITS, ACTUATORS), u, y):.1f} s of CPU")


def main(peer, folder, *chosen):
    if peer == "speed":
        return jax_speed(int(folder))
    for name, split in records(Path(folder), chosen):
        arrays = [
            np.transpose([(part[n] - split.early[n].mean()) / split.early[n].std() for n in names])
            for part in (split.early, split.late)
            for names in (split.actuators, split.outputs)
        ]
        tried = list({"sippy": sippy_errors, "jax": jax_errors}[peer](split.steps, *arrays))
        error, model, seconds = min(tried)
        print(
            f"{name}: error {error:.3f} by {model}, in {seconds:.1f} s of CPU;"
            f" {sum(each[2] for each in tried):.1f} s for all {len(tried)} models",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
