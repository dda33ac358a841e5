"""Small plants whose right verdicts can be worked out by hand."""

import json
import math

from profiles.loading import restore_profile
from tests.console.judging.plants import Bench
from tests.tank import with_keys

# A 100 L tank: the level rises 1 % a minute for each L/min that the inflow exceeds the draw.
TANK = {
    "instruments": {"LI": {"range": [0, 100], "measures": "level", "noise": 0.05}},
    "actuators": {"FC": {"range": [0, 20], "drives": "inflow", "initial": 10}},
    "model": {
        "time_unit": "min",
        "disturbances": {"draw": {"value": 10, "sd": 0.01, "drift": 0.001}},
        "states": {"level": {"value": 50, "sd": 20, "rate": "inflow - draw"}},
    },
    "consequence": {"horizon": "10min"},
    "envelope": {"high": {"of": "level", "max": 90}},
}
# It settles at 20 degC and one more for each % of power, with a time constant of 100 s.
KILN = {
    "instruments": {"TI": {"range": [0, 200], "measures": "T", "noise": 0.05}},
    "actuators": {"HC": {"range": [0, 100], "drives": "power", "initial": 40}},
    "model": {
        "disturbances": {"room": {"value": 20, "sd": 0.2, "drift": 0.001}},
        "states": {"T": {"value": 60, "sd": 20, "rate": "(room + power - T) / 100"}},
    },
    "consequence": {"horizon": "10min"},
    "envelope": {"hot": {"of": "T", "max": 80}},
}


def profile_of(base, changes=()):
    """With these dotted keys set, and an action named for each actuator that has none."""
    table = with_keys({"format": 1, "name": "small", "version": "1", "actions": {}, **base}, changes)
    for name in {*table["actuators"], *table["actions"]}:
        usual = {"actuators": [name], "authority": "operator", "reversible": True}
        table["actions"][name] = usual | table["actions"].get(name, {})
    aim = {"of": next(iter(table["envelope"].values()))["of"], "value": 50, "tolerance": 5}
    for hazard in table.get("hazards", {}).values():
        hazard["causes"] = {"any": {"when": "true", "responses": sorted(table["actions"])}}
    table["targets"] = {"aim": aim | {"responses": sorted(table["actions"])}}
    return restore_profile(json.dumps(table))


def bench_of(base, changes=()):
    return Bench(profile_of(base, changes))


def move(action=None, **values):
    [name, *_] = values
    return {"decision": "act", "reason": "r", "objective": "aim", "action": action or name, "set": values}


def wait(at_most):
    return {"decision": "wait", "reason": "r", "until": "true", "at_most": at_most}


def outcomes(bench, *proposals):
    """Each one's first code, or "eligible"."""
    evaluator = bench.evaluator()
    verdicts = (evaluator.verdict(bench.read(raw)) for raw in proposals)
    return [verdict.failed[0].code if verdict.failed else "eligible" for verdict in verdicts]


def follow(bench, readings_at, seconds):
    for second in range(seconds):
        bench.hold(readings_at(second), 1)
    return bench


def heating(bench, start, power, seconds=20, **others):
    """The kiln on its way from `start` to where this power leaves it."""
    rest = 20 + power
    return follow(
        bench, lambda s: {"TI": rest + (start - rest) * math.exp(-s / 100), "HC": power, **others}, seconds
    )
