"""Reading only the end of a long recording gives what reading all of it does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.engineering.lookback import snapshot_at_end
from console.judging.snapshot_builder import SnapshotBuilder
from plant_adapters.files import Recording, read_recording
from profiles.expressions import FUNCTIONS
from profiles.rules import holds, truths
from simulators.twin.model import Model
from tests.tank import edited_tank

SHORT = ('horizon = "60min"', 'horizon = "1min"'), ('within = "10min" }', 'within = "3min" }')
LOW_LEVEL = """
[hazards.low_level]
when = "LI106 < 20"
on_delay = "20s"
clears_when = "LI106 > 40"
"""
PROFILE = edited_tank(*SHORT, more=LOW_LEVEL)
LOW, BETWEEN, HIGH = 10, 30, 80


@pytest.fixture(scope="module")
def model():
    return Model(PROFILE)


def recorded(folder, levels, valve=()):
    """A calm tank, with a row every 5 s. The valves are written only when they move."""
    noise = np.random.default_rng(0).normal(0, 0.2, (len(levels), 3))
    moves = {0: 40, **dict(valve)}
    rows = (
        f"{5 * n},{60 + a:.2f},{60 + b:.2f},{50 + c:.2f},40,{level},{moves.get(n, '')},{'' if n else 0}\n"
        for n, (level, (a, b, c)) in enumerate(zip(levels, noise, strict=True))
    )
    path = folder / "long.csv"
    path.write_text("time,TI101,TI104,FI102,ZI103,LI106,FV103,HV105\n" + "".join(rows))
    return read_recording(path, PROFILE)


def from_the_start(model, recording):
    builder = SnapshotBuilder(PROFILE, model, live=False)
    for scan in recording.scans():
        builder.feed(scan)
    return builder.snapshot(recording.end_s)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from([LOW, BETWEEN, HIGH, "Bad", "", -50]), st.sampled_from([2, 5, 90])),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([BETWEEN, HIGH]),
)
def test_latched_delayed_and_past_hazards_come_out_the_same(model, tmp_path_factory, stretches, last):
    levels = [level for level, rows in (*stretches, (last, 60)) for _ in range(rows)]
    recording = recorded(tmp_path_factory.getbasetemp(), levels)
    found = snapshot_at_end(PROFILE, model, recording, once_active=PROFILE.hazards)
    expected = from_the_start(model, recording)
    assert (found.hazards, found.readings) == (expected.hazards, expected.readings)


def test_travel_counts_from_a_position_taken_before_the_cut(model, tmp_path):
    recording = recorded(tmp_path, [HIGH] * 400, valve={20: 41, 390: 42})
    assert snapshot_at_end(PROFILE, model, recording).origins == {"adjust_steam": {"FV103": 41}}


@pytest.mark.parametrize(
    ("valve", "origin"),
    [
        ({270: 41, 290: 42, 990: 43}, 41),
        ({279: 41, 280: 42}, 41),
        ({100: 41, 200: -9999, 250: "Bad", 500: 42}, 41),
        ({0: "Bad", 400: 41, 500: 42}, 41),
    ],
)
def test_a_long_travel_window_is_looked_up_and_not_played_through(tmp_path, monkeypatch, valve, origin):
    profile = edited_tank(SHORT[0], ('within = "10min" }', 'within = "1h" }'))
    recording = recorded(tmp_path, [HIGH] * 1000, valve)
    read, scans = [], Recording.scans
    monkeypatch.setattr(Recording, "scans", lambda *given: (read.append(s) or s for s in scans(*given)))
    assert snapshot_at_end(profile, Model(profile), recording).origins == {"adjust_steam": {"FV103": origin}}
    assert len(read) < 100


def test_a_hazard_long_past_is_found_without_reading_what_lies_between(model, tmp_path, monkeypatch):
    recording = recorded(tmp_path, [LOW] * 10 + [HIGH] * 20_000)
    read, scans = [], Recording.scans
    monkeypatch.setattr(Recording, "scans", lambda *given: (read.append(s) or s for s in scans(*given)))
    state = snapshot_at_end(PROFILE, model, recording, once_active=["low_level"]).hazards["low_level"]
    assert (state.active, state.was_active) == (False, True)
    assert len(read) < 1000


CALLS = [
    f"{name}({', '.join(['TI101', 'FI102', '2'][:count])}) > 0.5"
    for name, (count, _) in FUNCTIONS.items()
    if name != "delay"
]
RULES = [
    "1 / (TI101 - TI101) > 5",
    "sqrt(TI101 - 2) < 1 or FI102 > 1",
    "1 < TI101 ** 2 <= FI102 / 2 or not TI101 != FI102",
    "(-TI101 if TI101 > 2 and FI102 > 1 else +FI102 - 1) * 2 >= 0",
]


@pytest.mark.parametrize("text", [*CALLS, *RULES])
def test_rules_in_bulk_agree_with_rules_one_at_a_time(tank, text):
    rule, (first, second) = tank.rule(text), np.random.default_rng(0).uniform(0.1, 4, (2, 50))
    first[0] = np.nan
    expected = [
        holds(rule, {"TI101": a, "FI102": b}) for a, b in zip(first.tolist(), second.tolist(), strict=True)
    ]
    np.testing.assert_array_equal(truths(rule, {"TI101": first, "FI102": second}), np.array(expected, float))
