"""A heated buffer tank that people run by hand, simulated apart from any profile.

`python -m tests.buffer_tank` writes the two recordings of the tutorial in docs/identify.md.

The feed wanders. The outlet valve draws the level down, and nothing else steadies it. Steam heats the outlet
after a dead time, by less when the feed is high. The vent never moves.
"""

from pathlib import Path

import numpy as np

from tests.histories import write_readings

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial"
DEAD_MINUTES = 3


def history(minutes, seed, *, hold_from=None, **held):
    """A row a minute. From minute `hold_from` on, the actuators in `held` stay there, and nobody acts."""
    random = np.random.default_rng(seed)
    feed, level, wall, outlet, inlet, steam, valve, rows = 40.0, 50.0, 65.0, 65.0, 20.0, 45.0, 50.0, []
    for minute in range(minutes):
        noise, chance = random.normal(size=7), random.random(2)
        read = outlet + 0.08 * noise[0], level + 0.15 * noise[1], feed + 0.15 * noise[2]
        if hold_from is not None and minute >= hold_from:
            steam, valve = held.get("FV1", steam), held.get("FV2", valve)
        else:
            if chance[0] < 0.04:
                steam = np.clip(round(steam + 0.5 * (65 - read[0]) + 3 * noise[3], 1), 20, 70)
            if chance[1] < 0.06:
                valve = np.clip(round(read[2] / 0.8 + 0.3 * (read[1] - 50) + 3 * noise[4], 1), 25, 75)
        rows.append((60.0 * minute, *np.round(read, 2), steam, valve, 10.0))
        heat = rows[max(minute - DEAD_MINUTES, 0)][4]
        outlet += (wall - outlet) * 0.4
        wall += (inlet + 40 * heat / feed - wall) * 0.18
        level += 0.06 * (feed - 0.8 * valve)
        feed += (40 - feed) / 200 + 0.1 * noise[5]
        inlet += (20 - inlet) / 300 + 0.04 * noise[6]
    return dict(zip(("time", "TI1", "LI1", "FI1", "FV1", "FV2", "HV3"), np.transpose(rows), strict=True))


if __name__ == "__main__":
    write_readings(TUTORIAL / "tank_history.csv", history(2880, seed=1))
    write_readings(TUTORIAL / "tank_later.csv", history(900, seed=2))
