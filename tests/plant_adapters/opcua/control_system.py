"""A controller's program for control_system.toml: a PID block with modes, a ramp, and a start button."""

import random
import time

from tests.plant_adapters.opcua.rig import MODES

NODES = {
    "TIC101.PV": {"type": "Float", "value": 60},
    "TIC101.OUT": {"type": "Float", "value": 40},
    "TIC101.SP": {"type": "Float", "value": 60, "writable": True},
    "TIC101.WSP": {"type": "Float", "value": 60},
    "TIC101.MODE": {"type": "Enumeration", "value": MODES["AUTO"], "labels": MODES},
    "P102.START": {"type": "Boolean", "value": False, "writable": True},
    "P102.RUNNING": {"type": "Boolean", "value": False},
    "SC6": {"type": "Int16", "value": 10, "writable": True},
    "AO7": {"type": "Int16", "value": 0, "writable": True},
} | {f"HC{n}": {"type": "Float", "value": 10, "writable": True} for n in range(1, 6)}
GAIN, RESET_MIN, RAMP_PER_MIN = 4, 5, 60


class Program:
    def __init__(self, controller):
        self.controller = controller
        self.temperature, self.integral = 60.0, 40.0
        self.noise = random.Random(0)
        self.scanned_at = time.monotonic()

    def __call__(self):
        values, put = self.controller.values, self.controller.set
        previous, self.scanned_at = self.scanned_at, time.monotonic()
        minutes = (self.scanned_at - previous) / 60
        if values["TIC101.MODE"] != MODES["MAN"]:
            most, working = RAMP_PER_MIN * minutes, values["TIC101.WSP"]
            working += max(-most, min(most, values["TIC101.SP"] - working))
            self.integral += GAIN * (working - self.temperature) / RESET_MIN * minutes
            put("TIC101.WSP", working)
            put("TIC101.OUT", max(0, min(100, GAIN * (working - self.temperature) + self.integral)))
        self.temperature += (0.1 * (20 - self.temperature) + 0.1 * values["TIC101.OUT"]) * minutes
        put("TIC101.PV", self.temperature + self.noise.gauss(0, 0.2))
        if values["P102.START"]:
            put("P102.RUNNING", True)
            put("P102.START", False)
