"""The robot's clearances against an arm built another way: nested rotations, and points along each link."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from profiles.schema.simulation import Fault
from tests.profiles.bundled.scenes import Scene
from tests.profiles.bundled.test_published_tables import after

RADIUS = 0.06
# For each joint: its axis with the arm stretched out, and the straight pieces that follow it.
CHAIN = (
    ((0, 0, 1), [(0, -0.138, 0)]),
    ((0, -1, 0), [(-0.425, 0, 0), (0, 0.138, 0)]),
    ((0, -1, 0), [(-0.3922, 0, 0)]),
    ((0, -1, 0), [(0, -0.1333, 0)]),
    ((0, 0, -1), [(0, 0, -0.0997)]),
    ((0, -1, 0), [(0, -0.0996, 0)]),
)


def points(joints):
    """400 points on each of the seven pieces."""
    turned, at, pieces = Rotation.identity(), np.array([0, 0, 0.1625]), []
    for angle, (axis, steps) in zip(joints, CHAIN, strict=True):
        turned *= Rotation.from_rotvec(np.multiply(axis, angle), degrees=True)
        for step in steps:
            pieces.append(np.linspace(at, at := at + turned.apply(step), 400))
    return np.concatenate(pieces)


@pytest.mark.parametrize("seed", range(40))
def test_clearances_and_speed_are_those_of_the_whole_arm(seed):
    random = np.random.default_rng(seed)
    # Right angles stand some links upright, so that from above they have no length.
    joints = random.uniform(-180, 180, 6) if seed % 4 else 90.0 * random.integers(-2, 3, 6)
    distance, bearing = random.uniform(0.2, 3), random.uniform(-np.pi, np.pi)
    pose = after(
        "robot",
        0,
        **{f"q{n}": q for n, q in enumerate(joints, 1)},
        person_range=distance,
        person_bearing=np.degrees(bearing),
    )
    arm, person = points(joints), distance * np.array([np.cos(bearing), np.sin(bearing)])
    moved = points(joints + 1e-6 * np.array([pose[f"w{n}"] for n in range(1, 7)]))
    assert pose["separation"] == pytest.approx(np.hypot(*(arm[:, :2] - person).T).min() - RADIUS, abs=1e-3)
    assert pose["arm_speed"] == pytest.approx(np.linalg.norm(moved - arm, axis=1).max() / 1e-6, rel=1e-4)
    assert pose["arm_height"] == pytest.approx(arm[:-399, 2].min() - RADIUS, abs=1e-6)
    outside = (np.abs(arm[:, :2] - (0, -0.85)) - (0.3, 0.25)).max(axis=1).min()
    assert pose["zone_clearance"] == pytest.approx(outside - RADIUS, abs=1e-3)


@pytest.mark.parametrize(("distance", "codes"), [(1.9, {"ENVELOPE_BREACHED"}), (2.4, set())])
def test_a_move_that_brings_only_the_elbow_too_near_a_person_is_blocked(distance, codes):
    folded = {"Base": 0, "Shoulder": -150, "Elbow": 110}
    arm = points([0, -150, 110, -50, -90, 0])
    assert 1.9 - arm[-1, 0] > 1.9 > 1.6 > 1.9 - arm[:, 0].max()
    scene = Scene("robot", calm=True)
    scene.plant.write("SpeedOverride", 12)
    for target, value in (("PersonBearing", 0), ("PersonDistance", distance)):
        scene.run(1)
        scene.plant.inject(Fault(kind="change", target=target, value=value))
    scene.run(3)
    assert not scene.plant.tripped
    assert scene.codes("move_arm", "at_infeed", **folded) == codes
