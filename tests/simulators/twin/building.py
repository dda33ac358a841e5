"""Small models for tests, typed in a line or two."""

import json

import numpy as np

from profiles.loading import restore_profile
from simulators.twin.ensemble import Ensemble
from simulators.twin.model import Model
from simulators.twin.rollout import Change


def profile_of(states=None, *, inputs=(), horizon="100s", limits=None, model=None, **sections):
    """A state is (value, rate) or its table. The actuator that drives input `u` is called `U`."""
    states = {
        name: state if isinstance(state, dict) else {"value": state[0], "rate": state[1]}
        for name, state in (states or {}).items()
    }
    table = {
        "format": 1,
        "name": "test",
        "version": "1",
        "actuators": {name.upper(): {"range": [-1000, 1000], "drives": name} for name in inputs},
        "model": {"states": states, **(model or {})},
        "consequence": {"horizon": horizon},
        "envelope": limits or {},
        **sections,
    }
    return restore_profile(json.dumps(table))


def model_of(*args, **keys):
    return Model(profile_of(*args, **keys))


def roll(model, *changes, always=frozenset(), **inputs):
    """The declared plant's roll-out. A change is (seconds, inputs)."""
    ensemble = Ensemble(model, model.start(inputs), inputs, always)
    return ensemble.roll([tuple(Change(*change) for change in changes)])[0]


def course(model, times_s, start=None, **inputs):
    """Every symbol's values at these times, with the inputs held."""
    batch = model.start(inputs if start is None else start)
    held = np.tile(model.held(inputs), (len(times_s), 1))
    return model.evaluate(model.simulate(batch, times_s, held)[:, :, 0].T, inputs)
