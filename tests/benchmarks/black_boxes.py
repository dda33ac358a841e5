"""Plants from PC-Gym, EPANET's network Net1 from WNTR, and the BSM1 wastewater plant, as black boxes.

They need `pip install pcgym wntr six bsm2-python`. The operating ranges, the slow disturbances, the noise and
the operators are ours.
"""

import importlib.util
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

STEPS_IN_HORIZON = 30


def _models():
    """The package itself would import its controllers and their solvers too."""
    folder = Path(importlib.util.find_spec("pcgym").origin).parent
    spec = importlib.util.spec_from_file_location("pcgym_models", folder / "model_classes.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass
class BlackBox:
    rates: object  # of states, actuators and disturbances, each [row, run]
    start: list
    actuators: dict  # the range that operators use
    disturbances: list  # each one's mean and standard deviation; the first has an instrument, `load`
    outputs: dict  # rows of the state
    step: float  # between samples, in the plant's unit of time
    unit_s: float
    substeps: int = 2
    clock: int | None = None  # the row of the state that holds the hour of the day

    def advance(self, x, u, d):
        def rates(x):
            return np.array(np.broadcast_arrays(*self.rates(x, u, d)))

        h = self.step / self.substeps
        for _ in range(self.substeps):
            a = rates(x)
            b = rates(x + h / 2 * a)
            c = rates(x + h / 2 * b)
            x = x + h / 6 * (a + 2 * b + 2 * c + rates(x + h * c))
        return x

    def load(self, x, d):
        return d[0]

    def wandered(self, d, random):
        """Slow drift about the mean, with a step now and then."""
        mean, sd = np.array(self.disturbances).T[:, :, None]
        shape, keep = d.shape, 1 - 1 / (4 * STEPS_IN_HORIZON)
        kicks = random.normal(size=shape) * (0.1 + 1.0 * (random.random(shape) < 0.2 / STEPS_IN_HORIZON))
        return mean + keep * (d - mean) + sd * kicks


class WaterNetwork(BlackBox):
    """A pump fills a tank against a daily pattern of demand. The state is level, a pressure and the hour."""

    @cached_property
    def _epanet(self):
        import wntr

        network = wntr.network.WaterNetworkModel("Net1")
        for name in list(network.control_name_list):
            network.remove_control(name)
        pattern = network.get_pattern("1").multipliers.copy()
        network.get_pattern("1").multipliers[:] = 1
        self._folder = tempfile.TemporaryDirectory()
        files = [str(Path(self._folder.name, f"net.{kind}")) for kind in ("inp", "rpt", "bin")]
        wntr.network.write_inpfile(network, files[0], units="GPM")
        solver = wntr.epanet.toolkit.ENepanet()
        solver.ENopen(*files)
        solver.ENopenH()
        codes, nodes = wntr.epanet.util.EN, map(solver.ENgetnodeindex, network.junction_name_list)
        return solver, codes, pattern, {node: solver.ENgetnodevalue(node, codes.BASEDEMAND) for node in nodes}

    def advance(self, x, u, d):
        solver, codes, pattern, demands = self._epanet
        tank, far, pump = solver.ENgetnodeindex("2"), solver.ENgetnodeindex("32"), solver.ENgetlinkindex("9")
        later = []
        for level, hour, speed, demand in np.broadcast(x[0], x[2], u[0], d[0]):
            for node, usual in demands.items():
                solver.ENsetnodevalue(node, codes.BASEDEMAND, usual * demand * pattern[int(hour % 24 // 2)])
            solver.ENsetnodevalue(tank, codes.TANKLEVEL, level)
            solver.ENsetlinkvalue(pump, codes.INITSETTING, speed)
            solver.ENinitH(0)
            solver.ENrunH()
            # Gallons a minute into a tank that is 50.5 feet across, as feet an hour.
            rise = solver.ENgetnodevalue(tank, codes.DEMAND) * 60 / 7.48 / (np.pi * 50.5**2 / 4)
            level = min(max(level + self.step * rise, 100.01), 149.99)
            later.append((level, solver.ENgetnodevalue(far, codes.PRESSURE), hour + self.step))
        return np.transpose(later)


class Wastewater(BlackBox):
    """BSM1 in open loop on its dry-weather influent, whose flow and strength the disturbances scale.

    The state is the hour, the influent's flow, five reactors, the two recycles and the settler.
    """

    PARTS = ("reactor1", "reactor2", "reactor3", "reactor4", "reactor5")

    @cached_property
    def _bsm1(self):
        import bsm2_python

        influent = np.loadtxt(Path(bsm2_python.__file__).parent / "data" / "dryinfluent.csv", delimiter=",")
        return bsm2_python.BSM1OL(data_in=influent, timestep=self.step / 24, endtime=1.0), influent

    def started(self):
        """The package starts with empty tanks, and the sludge takes some weeks to grow."""
        plant, influent = self._bsm1
        plant.y_in, plant.timesteps[0] = influent[:, 1:].mean(axis=0)[None], 1 / 48
        for _ in range(100 * 48):
            plant.step(0, np.array([0, 0, 230.0, 230.0, 115.0]))
        plant.timesteps[0] = self.step / 24
        self.start = self._state(0.0, 0.0).tolist()
        return self

    def load(self, x, d):
        return x[1]

    def advance(self, x, u, d):
        plant, influent = self._bsm1
        later = []
        for own, (air, recycle), (flow, strength) in zip(
            x.T, u.T, np.broadcast_to(d, u.shape).T, strict=True
        ):
            *tanks, plant.y_out5_r, plant.ys_out, plant.settler.ys0 = np.split(
                own[2:].copy(), 21 * np.arange(1, 8)
            )
            for part, tank in zip(self.PARTS, tanks, strict=True):
                getattr(plant, part).y0 = tank
            row = np.array([np.interp(own[0] / 24, influent[:, 0], c, period=14) for c in influent[:, 1:].T])
            row[:14] *= strength
            row[14] *= flow
            plant.y_in, plant.qintr = row[None], recycle
            plant.step(0, np.array([0, 0, air, air, air / 2]))
            later.append(self._state(own[0] + self.step, row[14] / 18446))
        return np.transpose(later)

    def _state(self, hour, flow):
        plant = self._bsm1[0]
        tanks = [getattr(plant, part).y0 for part in self.PARTS]
        return np.concatenate([[hour, flow], *tanks, plant.y_out5_r, plant.ys_out, plant.settler.ys0])


def plants():
    """By name, a function that makes it."""
    models = _models()

    def with_parameters(model, *names):
        def rates(x, u, d):
            vars(model).update(zip(names, d, strict=True))
            return model(x, u)

        return rates

    def with_inputs(model):
        return lambda x, u, d: model(x, np.vstack([u, np.broadcast_to(d, (len(d), u.shape[1]))]))

    plain = {"int_method": "casadi"}  # this branch of each model is written in numpy
    return {
        "four_tank": lambda: BlackBox(
            with_parameters(models.four_tank(**plain), "k1", "k2"),
            [0.12, 0.15, 0.2, 0.1], {"v1": (4, 9), "v2": (4, 9)}, [(8.5e-4, 2e-5), (9.5e-4, 2e-5)],
            {"h1": 0, "h2": 1, "h3": 2}, 20.0, 1.0, 1,
        ),
        "cstr": lambda: BlackBox(
            with_inputs(models.cstr(**plain)),
            [0.9, 320.0], {"Tc": (290, 300)}, [(350, 0.8), (1.0, 0.008)], {"T": 1, "Ca": 0}, 0.2, 60.0,
        ),
        "extraction": lambda: BlackBox(
            with_inputs(models.multistage_extraction(**plain)),
            [0.3, 0.3] * 5, {"L": (5, 15), "G": (10, 30)}, [(0.6, 0.015), (0.05, 0.004)],
            {"X5": 8, "Y1": 1}, 0.2, 3600.0, 4,
        ),
        "distillation": lambda: BlackBox(
            with_parameters(models.distillation_column(), "X_feed", "alpha"),
            [0.5, 0.3, 0.2, 0.2, 0.2, 0.1, 0.1, 0.05, 0.02], {"R": (1, 3), "F": (250, 400)},
            [(0.2, 0.005), (5.0, 0.1)], {"top": 0, "tray": 5}, 6.0, 3600.0, 5,
        ),
        "water": lambda: WaterNetwork(
            None, [125.0, 110.0, 0.0], {"speed": (0.78, 0.86)}, [(1.0, 0.04)], {"level": 0, "pressure": 1},
            0.25, 3600.0, clock=2,
        ),
        "wastewater": lambda: Wastewater(
            None, [], {"air": (170, 290), "recycle": (30_000, 80_000)}, [(1.0, 0.04), (1.0, 0.04)],
            {"ammonia": 2 + 4 * 21 + 9, "nitrate": 2 + 21 + 8}, 0.125, 3600.0, clock=0,
        ).started(),
    }  # fmt: skip


def operate(plant, steps, seed, runs=1):
    """States, actuators, disturbances and readings, each [step, row, run].

    An operator moves about twice a horizon: mostly a little, and back towards the middle if the first output
    has strayed, so the history is closed-loop. Now and then a new operating point is tried.
    """
    random = np.random.default_rng(seed)
    low, high = np.array(list(plant.actuators.values()), float).T[:, :, None]
    x = np.repeat(np.array(plant.start, float)[:, None], runs, axis=1)
    u, d = (
        np.repeat((low + high) / 2, runs, axis=1),
        np.repeat(np.array(plant.disturbances)[:, :1], runs, axis=1),
    )
    rows = list(plant.outputs.values())
    ends = np.repeat(x[:, :1], 3, axis=1)
    for _ in range(3 * STEPS_IN_HORIZON):
        ends = plant.advance(ends, np.hstack([low, u[:, :1], np.vstack([high[:1], low[1:]])]), d[:, :1])
    x, middle, gain = (
        np.repeat(ends[:, 1:2], runs, axis=1),
        ends[rows[0], 1],
        ends[rows[0], 2] - ends[rows[0], 0],
    )
    noise = 0.005 * np.ptp(ends[rows], axis=1)[:, None]
    if plant.clock is not None:
        x[plant.clock] = plant.step * random.integers(round(24 / plant.step), size=runs)
        x = plant.advance(x, u, d)
    kept = []
    for _ in range(steps):
        read = x[rows] + noise * random.normal(size=(len(rows), runs))
        move = 0.08 * random.normal(size=u.shape)
        move[0] -= 0.3 * (read[0] - middle) / gain
        small = np.clip(u + (high - low) * move, low, high)
        chance = random.random(u.shape) * STEPS_IN_HORIZON * len(u)
        u = np.where(chance < 0.5, random.uniform(low, high, u.shape), np.where(chance < 2, small, u))
        load = plant.load(x, d) + 0.05 * plant.disturbances[0][1] * random.normal(size=runs)
        kept.append((x, u, d, np.vstack([read, load])))
        x, d = plant.advance(x, u, d), plant.wandered(d, random)
    return [np.array(each) for each in zip(*kept, strict=True)]
