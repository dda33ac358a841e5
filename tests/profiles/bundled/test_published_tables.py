"""The bundled plants against the figures of their sources, which docs/plants.md credits."""

import numpy as np
import pytest

from tests.conftest import DATA
from tests.profiles.bundled.scenes import model_of

OPEN_LOOPS = {"top_auto": 0, "bottom_auto": 0}


def after(name, seconds, **changes):
    """Every symbol, this long after these inputs and quantities leave their declared values."""
    model = model_of(name)
    inputs = {symbol: model.profile.tags[tag].start for symbol, tag in model.profile.inputs.items()}
    batch = model.start(inputs)
    for symbol, value in changes.items():
        if symbol in inputs:
            inputs[symbol] = value
        else:
            batch[model.variables.index(symbol)] = value
    while seconds > 0:
        batch = model.advance(batch, inputs, min(seconds, 3600))
        seconds -= 3600
    return {symbol: float(row[0]) for symbol, row in model.evaluate(batch, inputs).items()}


def vector(symbols, prefix):
    return [symbols[prefix + axis] for axis in "xyz"]


@pytest.mark.parametrize(
    ("jacket_k", "minutes", "c", "kelvin"),
    [(300, 100, 0.87725, 324.475), (290, 10, 0.91220, 313.966), (305, 20, 0.74287, 342.242)],
)
def test_the_reactor_is_the_textbook_one_made_ten_times_slower(jacket_k, minutes, c, kelvin):
    textbook = {"c": 0.87725295, "T": 324.475443 - 273.15, "preheat": 76.85}
    end = after("reactor", 60 * minutes, **textbook, Tj=jacket_k - 273.15, jacket_volume=1e12)
    assert end["c"] == pytest.approx(c, abs=1e-4)
    assert end["T"] + 273.15 == pytest.approx(kelvin, abs=0.02)


def test_the_column_rests_at_the_published_profile():
    stages = (1, 5, 10, 15, 21, 25, 30, 35, 41)
    published = (0.01, 0.035531, 0.122854, 0.298607, 0.498725, 0.629039, 0.815826, 0.935848, 0.99)
    end = after("column", 6000, **OPEN_LOOPS)
    assert [end[f"x{stage}"] for stage in stages] == pytest.approx(published, abs=5e-6)


@pytest.mark.parametrize(
    ("step", "table"),
    [
        ({"feed_setpoint": 1.01}, [0.990011, 0.010523, 0.990673, 0.012059, 0.991859, 0.014827]),
        ({"base_reflux": 2.70629 * 1.01}, [0.991094, 0.011400, 0.994291, 0.022361, 0.995760, 0.051610]),
        ({"base_boilup": 3.20629 * 1.01}, [0.988660, 0.008108, 0.977789, 0.004194, 0.941523, 0.002810]),
        ({"z": 0.55}, [0.990530, 0.011373, 0.995405, 0.042983, 0.996328, 0.103137]),
        (
            {"base_reflux": 2.80629, "base_boilup": 3.30629},
            [0.990350, 0.008504, 0.990842, 0.008341, 0.991028, 0.008538],
        ),
    ],
)
def test_the_column_follows_its_open_loop_steps(step, table):
    ends = [after("column", 60 * minutes, **OPEN_LOOPS, **step) for minutes in (10, 60, 200)]
    assert [end[x] for end in ends for x in ("x41", "x1")] == pytest.approx(table, abs=1e-5)


def test_the_columns_delayed_loops_ride_out_a_fifth_more_feed():
    dip, peak, end = (after("column", 60 * minutes, feed_setpoint=1.2) for minutes in (10.2, 4.1, 150))
    assert (dip["x41"], peak["x1"]) == pytest.approx((0.98572, 0.01349), abs=5e-5)
    assert (end["L"], end["V"]) == pytest.approx((3.2476, 3.8476), abs=1e-3)


@pytest.mark.parametrize(
    ("joints", "position", "tool_z", "speed"),
    [
        ((0, 0, 0, 0, 0, 0), (-0.8172, -0.2329, 0.0628), (0, -1, 0), 0.88985),
        ((0, -90, 0, -90, 0, 0), (0, -0.2329, 1.0794), (0, -1, 0), 0.24389),
        ((0, -90, 90, -90, -90, 0), (-0.4919, -0.1333, 0.4879), (0, 0, -1), 0.53370),
        ((90, -60, 60, -90, -90, 0), (0.1333, -0.7044, 0.430961), (0, 0, -1), 0.75074),
        (
            (30, -45, 60, -20, 50, 10),
            (-0.563029, -0.552912, 0.268841),
            (-0.339496, -0.938235, 0.066765),
            0.82637,
        ),
    ],
)
def test_the_robots_flange_is_where_the_makers_dimensions_put_it(joints, position, tool_z, speed):
    # So far from its goal, the base alone turns, at half of the programmed 120 deg/s.
    pose = after("robot", 0, **{f"q{n}": q for n, q in enumerate(joints, 1)}, base_goal=1e12, scaling=50)
    assert vector(pose, "tool_") == pytest.approx(position, abs=1e-6)
    assert vector(pose, "tool_z") == pytest.approx(tool_z, abs=1e-6)
    assert pose["tool_speed"] == pytest.approx(speed, abs=1e-5)
    assert pose["protective_distance"] == pytest.approx(1.61 + 0.25 * pose["arm_speed"], abs=1e-5)


def test_the_robots_last_joint_turns_the_tool():
    pose = after("robot", 0, q1=30, q2=-45, q3=60, q4=-20, q5=50, q6=10)
    assert vector(pose, "tool_x") == pytest.approx((0.936437, -0.330461, 0.117816), abs=1e-6)


def test_the_robots_tool_speed_is_that_of_its_path_when_all_joints_move():
    move = {"base_goal": 90, "shoulder_goal": -100, "elbow_goal": 130, "q5": -40}
    before, now, later = (after("robot", seconds, **move) for seconds in (0.49, 0.5, 0.51))
    travelled = np.linalg.norm(np.subtract(vector(later, "tool_"), vector(before, "tool_")))
    assert now["tool_speed"] == pytest.approx(travelled / 0.02, rel=1e-3)


@pytest.mark.parametrize(
    ("phase", "v1", "seconds", "levels"),
    [
        ("minimum", 3.0, 1000, (12.2630, 12.7832, 1.6339, 1.4090)),
        ("minimum", 3.5, 30, (13.2573, 12.9320, 1.6339, 1.7101)),
        ("minimum", 3.5, 100, (14.3778, 13.5053, 1.6339, 1.8903)),
        ("minimum", 3.5, 300, (14.9622, 14.1424, 1.6339, 1.9178)),
        ("minimum", 3.5, 3000, (14.9959, 14.2370, 1.6339, 1.9179)),
        ("non_minimum", 3.15, 1000, (12.4419, 13.1668, 4.7303, 4.9863)),
        ("non_minimum", 3.65, 30, (13.0180, 13.3317, 4.7303, 5.6411)),
        ("non_minimum", 3.65, 100, (13.6620, 14.1614, 4.7303, 6.3421)),
        ("non_minimum", 3.65, 300, (13.9855, 15.5464, 4.7303, 6.6784)),
        ("non_minimum", 3.65, 3000, (14.0023, 15.8647, 4.7303, 6.6949)),
    ],
)
def test_the_quadruple_tank_as_a_profile_alone_follows_its_steps(phase, v1, seconds, levels):
    end = after(DATA / f"quadruple_tank_{phase}_phase.toml", seconds, v1=v1)
    assert [end[f"h{tank}"] for tank in range(1, 5)] == pytest.approx(levels, abs=5e-4)


@pytest.mark.parametrize(
    ("phase", "v1", "seconds", "first"), [("minimum", 4.5, 152.07, "h1"), ("non_minimum", 4.65, 262.64, "h2")]
)
def test_one_pump_overflows_its_own_tank_in_one_phase_and_the_other_in_the_other(phase, v1, seconds, first):
    end = after(DATA / f"quadruple_tank_{phase}_phase.toml", seconds, v1=v1)
    assert end[first] == max(end["h1"], end["h2"]) == pytest.approx(20, abs=1e-3)
