"""Other solvers on the same job. Each set-up is a function from a tolerance to [sample, limit, member]."""

import bisect
import contextlib
import os
import shutil
import tempfile

import numpy as np
from scipy.integrate import DOP853, solve_ivp
from scipy.interpolate import BarycentricInterpolator

from simulators.twin.launcher import CORES
from tests.benchmarks.peers_plants import Library

# Far more than any accurate solve here takes. At a loose tolerance a runaway can step for ever.
MOST_STEPS = 20_000


def reference(case, delayed=()):
    """The samples and the true peak excess [limit, member], from DOP853 at a tolerance of 1e-12.

    The `delayed` rows are read back from earlier steps, in place of the peers' filters.
    """
    on, shape = Library(np.exp, np.sqrt, np.minimum, np.maximum, lambda *x: np.vstack(x)), case.initial.shape

    ends, pieces = [0.0], [lambda _: case.initial[delayed]]

    def evaluate(flat, which, t=0.0):
        late = {"delayed": pieces[bisect.bisect_left(ends, t - 1)](t - 1)} if delayed else {}
        return on.join(*case.equations(on, case.split(flat.reshape(shape)), case.parameters, **late)[which])

    horizon = case.times[-1]
    solver = DOP853(
        lambda t, y: evaluate(y, 0, t).ravel(), 0, case.initial.ravel(), horizon, horizon / 500, 1e-12, 1e-14
    )
    samples = [evaluate(case.initial, 1)]
    peak = case.signs[:, None] * samples[0]
    while solver.status == "running":
        solver.step()
        path = solver.dense_output()
        if delayed:
            nodes = np.linspace(solver.t_old, solver.t, 8)
            ends.append(solver.t)
            pieces.append(BarycentricInterpolator(nodes, [path(t).reshape(shape)[delayed] for t in nodes]))
        samples += [evaluate(path(t), 1, t) for t in case.times[len(samples) :] if t <= solver.t]
        for t in np.linspace(solver.t_old, solver.t, 9)[1:]:
            peak = np.maximum(peak, case.signs[:, None] * evaluate(path(t), 1, t))
    return np.array(samples), peak - (case.signs * case.bounds)[:, None]


def scipy_setups(case, members):
    on = Library(np.exp, np.sqrt, np.minimum, np.maximum, lambda *x: np.hstack(x))
    along = on._replace(join=lambda *x: np.vstack(x))

    def member(initial, parameters, tolerance):
        path = solve_ivp(
            lambda _, y: np.hstack(case.equations(on, case.split(y), parameters)[0]),
            case.times[[0, -1]],
            initial,
            "LSODA",
            case.times,
            rtol=tolerance,
            atol=tolerance * case.absolute,
        )
        return np.transpose(case.equations(along, case.split(path.y), parameters)[1])

    def at(tolerance):
        pairs = list(zip(case.initial.T, case.parameters.T, strict=True))[:members]
        return lambda: np.stack([member(*pair, tolerance) for pair in pairs], axis=-1)

    yield "LSODA", at


def casadi_setups(case):
    import casadi

    on = Library(casadi.exp, casadi.sqrt, casadi.fmin, casadi.fmax, casadi.vertcat)
    x, p = casadi.SX.sym("x", len(case.initial)), casadi.SX.sym("p", len(case.parameters))
    rates, limited = (casadi.cse(on.join(*group)) for group in case.equations(on, case.split(x), p))
    members = case.initial.shape[1]
    initial, parameters = casadi.DM(case.initial), casadi.DM(case.parameters)
    compiler = {"flags": ["-O2", "-march=native"], "cleanup": False}
    native = {"jit": True, "jit_cleanup": False, "compiler": "shell", "jit_options": compiler}
    folder = tempfile.TemporaryDirectory()

    def setup(options):
        def at(tolerance):
            accuracy = {"reltol": tolerance, "abstol": tolerance * case.absolute}
            every = options | accuracy | {"max_num_steps": 10**6, "disable_internal_warnings": True}
            every |= native if shutil.which("gcc") else {}
            with contextlib.chdir(folder.name):  # its compiler writes to the working folder
                solve = casadi.integrator(
                    "solve", "cvodes", {"x": x, "p": p, "ode": rates}, 0, case.times, every
                )
            x0, p0 = casadi.MX.sym("x0", x.shape), casadi.MX.sym("p0", p.shape)
            shown = casadi.Function("shown", [x, p], [limited]).map(len(case.times))(
                solve(x0=x0, p=p0)["xf"], p0
            )
            mapped = casadi.Function("member", [x0, p0], [shown]).map(members, "thread", CORES)
            return lambda: (
                mapped(initial, parameters).full().reshape(-1, members, len(case.times)).transpose(2, 0, 1)
            )

        return at

    yield "CVODES, BDF, sparse QR", setup({"linear_solver": "qr"})
    yield "CVODES, BDF, sparse LU", setup({"linear_solver": "csparse"})
    yield (
        "CVODES, Adams",
        setup({"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}),
    )


def diffrax_setups(case):
    os.environ.setdefault("EQX_ON_ERROR", "nan")  # no callbacks in the loop
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(CORES))
    os.environ.setdefault("JAX_ENABLE_X64", "1")
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    import diffrax
    import jax
    import jax.numpy as jnp

    on = Library(jnp.exp, jnp.sqrt, jnp.minimum, jnp.maximum, lambda *x: jnp.hstack(x))

    def setup(solver, devices):
        def member(initial, parameters, tolerance):
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda _, y, p: case.equations(on, y, p)[0]),
                solver,
                0.0,
                case.times[-1],
                None,
                case.split(initial),
                parameters,
                saveat=diffrax.SaveAt(
                    ts=case.times, fn=lambda _, y, p: jnp.stack(case.equations(on, y, p)[1])
                ),
                stepsize_controller=diffrax.PIDController(tolerance, tolerance * case.absolute),
                adjoint=diffrax.ForwardMode(),  # a plain loop, with no checkpoints for gradients
                max_steps=MOST_STEPS,
                throw=False,
            ).ys

        shard = jax.P("members")
        mesh = jax.sharding.Mesh(jax.devices()[:devices], ("members",))
        batched = jax.vmap(member, (0, 0, None))
        if devices > 1:
            batched = jax.shard_map(
                batched, mesh=mesh, in_specs=(shard, shard, jax.P()), out_specs=shard, check_vma=False
            )
        solve = jax.jit(batched)
        placed = jax.device_put((case.initial.T, case.parameters.T), jax.NamedSharding(mesh, shard))
        return lambda tolerance: lambda: np.asarray(solve(*placed, tolerance)).transpose(1, 2, 0)

    for solver in (diffrax.Tsit5(), diffrax.Dopri8()):
        for devices in sorted({1, max(d for d in range(1, CORES + 1) if case.initial.shape[1] % d == 0)}):
            yield f"{type(solver).__name__}, {devices} device{'s' * (devices > 1)}", setup(solver, devices)
