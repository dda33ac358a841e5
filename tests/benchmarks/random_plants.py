"""Seeded random small plants that mix every feature of a profile.

    python -m tests.benchmarks.random_plants NUMBER [--family NAME]    # prints that plant's profile

A plant is one or two process units, of which the first disturbs the second.
"""

import argparse
from typing import NamedTuple

import numpy as np
import tomlkit

from profiles.documents import Document
from profiles.loading import parse_profile
from tests.benchmarks.process_units import FAMILIES, UNITS


class RandomPlant(NamedTuple):
    text: str
    followers: dict[str, str]  # instruments that in truth copy an actuator, though the text does not say so
    features: frozenset[str]

    @property
    def profile(self):
        return parse_profile(Document("random.toml", self.text))


def random_plant(number, family="random"):
    random = np.random.default_rng([number, family == "unseen"])
    builder, upstream = Builder(random, number), "0"
    for place in range(random.integers(1, 3)):
        units = UNITS if place else FAMILIES[family]
        unit = units[random.integers(len(units))]
        builder.features.add(unit.__name__)
        builder.prefix = "ab"[place]
        upstream = unit(builder, upstream)
    return RandomPlant(tomlkit.dumps(builder.table), builder.followers, frozenset(builder.features))


class Builder:
    """Adds parts to a profile. Each method gives the name to use in expressions; times are in model units."""

    def __init__(self, random, number):
        self.random, self.prefix, self.followers, self.features = random, "", {}, set()
        self.unit, self.horizon, self._scan_s = (("s", 900, 2), ("min", 60, 5))[random.integers(2)]
        self.table = {
            **{"format": 1, "name": f"random-{number}", "version": "1"},
            "connection": {"security": "none", "scan": f"{self._scan_s}s"},
            "model": {"time_unit": self.unit},
            "consequence": {"horizon": self.duration(self.horizon)},
        }

    def maybe(self, feature, chance):
        if has := bool(self.random.random() < chance):
            self.features.add(feature)
        return has

    def between(self, low, high):
        return _rounded(self.random.uniform(low, high))

    def time(self, low, high):
        """Between these shares of the horizon."""
        return self.between(low * self.horizon, high * self.horizon)

    def duration(self, time):
        return f"{time:g}{self.unit}"

    def add(self, section, name, entry):
        table = self.table
        for key in section.split("."):
            table = table.setdefault(key, {})
        name = f"{self.prefix}_{name}"
        table[name] = {k: v for k, v in entry.items() if v is not None} if isinstance(entry, dict) else entry
        return name

    def parameter(self, name, value, share=0.04, least=None):
        """Uncertain by up to this share of its value."""
        sd = _rounded(abs(value) * share * self.random.uniform(0.3, 1))
        return self.add("model.parameters", name, {"value": _rounded(value), "sd": sd, "min": least})

    def gain(self, name, value):
        """One parameter, or the sum of many."""
        if not self.maybe("many parameters", 0.12):
            return self.parameter(name, value)
        return f"({' + '.join(self.parameter(f'{name}{n}', value / 24, 0.2) for n in range(24))})"

    def disturbance(self, name, value, sd, least=None):
        drift = _rounded(sd * self.random.uniform(0.01, 0.12) / self.horizon**0.5)
        return self.add("model.disturbances", name, {"value": value, "sd": sd, "drift": drift, "min": least})

    def state(self, name, value, sd, rate, wanders=0.0):
        """`rate` calls the state itself X. It may drift by about `wanders` in a tenth of the horizon."""
        has_drift = wanders and self.maybe("state drift", 0.3)
        drift = (
            _rounded(wanders * self.random.uniform(0.2, 1) / (self.horizon / 10) ** 0.5)
            if has_drift
            else None
        )
        entry = {"value": value, "sd": sd, "rate": rate.replace("X", f"{self.prefix}_{name}"), "drift": drift}
        return self.add("model.states", name, entry)

    def delayed(self, term, chance):
        return f"delay({term}, {self.time(0.02, 0.15)})" if self.maybe("delay", chance) else term

    def instrument(self, name, measures, top, noise, *, may_be_slow=False):
        entry = {
            "range": [-0.1 * top, top],
            "measures": measures,
            "noise": _rounded(noise * self.between(0.3, 1.5)),
        }
        if self.maybe("bias", 0.3):
            entry["bias"] = entry["noise"]
        if may_be_slow and self.maybe("analyser", 0.4):
            period_s = self._scan_s * int(self.random.integers(10, 30))
            late = {"ago": f"{period_s}s"}
            entry |= {"period": f"{period_s}s", "sampled_at": late, "max_age": f"{3 * period_s}s"}
        elif self.maybe("frozen_after", 0.3):
            entry["frozen_after"] = f"{20 * self._scan_s}s"
        tag = self.add("instruments", name, entry)
        if "period" not in entry and self.maybe("second instrument", 0.2):
            agrees = {"instrument": tag, "within": _rounded(12 * entry["noise"])}
            self.add("instruments", f"{name}2", entry | {"agrees_with": agrees})
        return tag

    def watched(self, name, value, top):
        """An input that an instrument drives."""
        self.features.add("drives instrument")
        drives = f"{self.prefix}_{name}"
        entry = {
            "range": [0, top],
            "drives": drives,
            "initial": value,
            "noise": self.between(0.001 * top, 0.006 * top),
        }
        self.add("instruments", name.upper(), entry)
        return drives

    def switch(self, name, initial):
        return self.add("instruments", name, {"type": "boolean", "initial": initial})

    def actuator(self, name, initial, span=(0, 100), stroke=0.25, **entry):
        """Its tag is its input's name with the last part in capitals."""
        drives = f"{self.prefix}_{name}"
        entry = {"drives": drives, "initial": initial} | entry
        entry |= {"type": "boolean"} if isinstance(initial, bool) else {"range": list(span)}
        if self.maybe("stroke", stroke):
            within = self.duration(self.time(0.01, 0.12))
            entry["readback"] = {"node": f"nsu=urn:random;s={drives}", "within": within}
        self.add("actuators", name.upper(), entry)
        return drives

    def action(self, *inputs, reversible=True):
        names = [name.partition("_")[2] for name in inputs]
        entry = {"actuators": [f"{self.prefix}_{name.upper()}" for name in names], "authority": "operator"}
        entry |= {"reversible": True} if reversible else {"recovery": "Flush the line."}
        if self.maybe("permitted_when", 0.3):
            entry["permitted_when"] = self.switch("REMOTE", True)
        return self.add("actions", "_".join(["set", *names]), entry)

    def limit(self, of, calm, room, actions, *, floor=None, forces=None, may_recover=True):
        """A limit `room` above the calm value, and a target on it. Gives the share of that room used."""
        recover = (
            self.duration(self.time(0.05, 0.35))
            if may_recover and self.maybe("recover_within", 0.5)
            else None
        )
        self.add(
            "envelope",
            "limit",
            {"of": of, "min": floor, "max": _rounded(calm + room), "recover_within": recover},
        )
        self.add(
            "targets",
            "target",
            {"of": of, "value": calm, "tolerance": _rounded(room / 5), "responses": actions},
        )
        if forces and self.maybe("trip", 0.4):
            setting = _rounded(calm + room * self.between(1.15, 1.6))
            self.add("simulation.trips", "trip", {"when": f"{of} > {setting}", "set": forces})
        if self.maybe("actuator outside the model", 0.1):
            entry = {"type": "boolean", "initial": False, "affects_no_limit": "It lights a lamp."}
            self.add("actuators", "LAMP", entry)
            actions.append(self.action("a_lamp"))
        return f"(({of} - {calm}) / {room})"


def _rounded(value):
    return float(f"{value:.3g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("number", type=int)
    parser.add_argument("--family", choices=FAMILIES, default="random")
    given = parser.parse_args()
    print(random_plant(given.number, given.family).text)
