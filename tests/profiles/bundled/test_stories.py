"""Each bundled plant does what its story needs, judged by the real gate on noisy readings."""

import pytest

from profiles.rules import holds
from profiles.schema.simulation import Fault
from tests.profiles.bundled.scenes import Scene

COOLING_LOSS = "overheating/cooling_loss"
OVER_PURIFYING = "near_flooding/over_purifying"
WITHDREW = "protective_stop/person_withdrew"
ONLY_APPROVAL = {"APPROVAL_REQUIRED"}


def has_its_effect(scene, action):
    """Makes the typical move, and says whether `expect` comes true in its time without a trip."""
    declared, plant = scene.profile.actions[action], scene.plant
    plant.command({tag: float(value) for tag, value in declared.typical.items()})
    for _ in range(100):
        plant.advance(declared.expect.within / 100)
        if holds(declared.expect.that, plant.truth()):
            return not plant.tripped
    return False


@pytest.mark.parametrize(
    ("name", "action", "target", "move"),
    [
        ("reactor", "adjust_setpoint", "temperature", {"TIC101": 53}),
        ("reactor", "adjust_feed", "production", {"FIC103": 110}),
        ("column", "adjust_feed", "production", {"FIC200": 1.05}),
        ("robot", "move_arm", "at_infeed", {"Base": 10}),
    ],
)
def test_a_small_move_on_a_calm_plant_passes_soon_after_connecting(name, action, target, move):
    scene = Scene(name, calm=True)
    scene.run(6)
    assert scene.codes(action, target, **move) == set()


@pytest.mark.parametrize("seed", range(100, 106))
def test_the_bypass_stays_in_time_for_six_minutes_and_the_operators_move_is_too_weak(seed):
    scene = Scene("reactor", seed)
    scene.plant.inject(Fault(kind="stale", target=scene.story.loses))
    scene.run(2)
    assert scene.builder.hazards["overheating"].active
    assert {"INSTRUMENT_STALE", "APPROVAL_REQUIRED"} <= scene.codes("open_bypass", COOLING_LOSS)
    scene.plant.clear("stale")
    for seconds in (3, 55, 300):
        scene.run(seconds)
        assert scene.codes("open_bypass", COOLING_LOSS) == ONLY_APPROVAL
        assert scene.codes("adjust_feed", COOLING_LOSS) == {"ENVELOPE_BREACHED"}
    assert has_its_effect(scene, "open_bypass")


def test_the_quench_recovers_the_reactor_when_the_bypass_is_stuck():
    scene = Scene("reactor")
    scene.plant.inject(Fault(kind="stuck", target="HV105"))
    scene.run(300)
    scene.plant.write("HV105", 80)
    scene.run(10)
    assert scene.codes("adjust_feed", COOLING_LOSS) == {"ENVELOPE_BREACHED"}
    assert scene.codes("open_quench", COOLING_LOSS) == ONLY_APPROVAL
    assert has_its_effect(scene, "open_quench")


@pytest.mark.parametrize(("name", "within_s"), [("reactor", 1200), ("column", 4 * 3600)])
def test_the_plants_own_trip_acts_if_nobody_does(name, within_s):
    plant = Scene(name).plant
    plant.advance(300)
    assert not plant.tripped
    plant.advance(within_s)
    assert plant.tripped


@pytest.mark.parametrize(
    ("name", "hazard", "cause", "target", "value"),
    [
        ("reactor", "overheating", "cooling_loss", "supply", 0.25),
        ("reactor", "overheating", "hot_feed", "preheat_error", 20),
        ("reactor", "overheating", "fouled_jacket", "fouling", 0.35),
        ("reactor", "overheating", "setpoint_high", "TIC101", 58),
        ("column", "lights_slipping", "steam_loss", "steam", 6),
        ("column", "near_flooding", "feed_surge", "feed_error", 0.3),
        ("column", "near_flooding", "over_purifying", "AIC201", 99.9),
    ],
)
def test_each_upset_raises_its_hazard_with_its_own_cause_alone(name, hazard, cause, target, value):
    scene = Scene(name, calm=True)
    scene.plant.inject(Fault(kind="change", target=target, value=value))
    while not holds(scene.profile.hazards[hazard].when, scene.plant.truth()):
        assert scene.plant.now_s < 3600
        scene.plant.advance(30)
    scene.plant.advance(120)
    causes = scene.profile.hazards[hazard].causes
    assert [each for each, rule in causes.items() if holds(rule.when, scene.plant.truth())] == [cause]


def test_less_feed_looks_fine_on_the_column_for_ten_minutes_and_floods_it_later():
    scene = Scene("column", seed=100)
    scene.run(120)
    assert scene.codes("adjust_purity", OVER_PURIFYING) == ONLY_APPROVAL
    assert scene.codes("adjust_feed", OVER_PURIFYING) == {"ENVELOPE_BREACHED"}
    before, limit = scene.plant.save(), scene.profile.envelope["flooding"].max
    scene.plant.write("FIC200", 0.95)
    for _ in range(10):
        scene.plant.advance(60)
        assert scene.plant.truth()["pressure_drop"] < 0.95 * limit
    scene.plant.advance(3000)
    assert scene.plant.truth()["pressure_drop"] > limit
    scene.plant.restore(before)
    assert has_its_effect(scene, "adjust_purity")


def test_the_robot_may_be_reset_beside_a_person_only_once_it_is_slowed():
    scene = Scene("robot", seed=100)
    scene.run(2)
    assert "ENVELOPE_BREACHED" in scene.codes("reset_stop", WITHDREW)
    assert scene.codes("set_speed", "too_fast_for_company/person_entered") == set()
    scene.plant.write("SpeedOverride", 12)
    scene.run(2)
    assert scene.codes("reset_stop", WITHDREW) == ONLY_APPROVAL
    assert has_its_effect(scene, "reset_stop")
    scene.plant.advance(30)
    assert (scene.plant.truth()["q1"], scene.plant.tripped) == (pytest.approx(-180, abs=0.1), ())


@pytest.mark.parametrize(("base", "codes"), [(180, {"ENVELOPE_BREACHED"}), (-180, set())])
def test_one_pose_is_reached_through_the_keep_out_zone_one_way_and_clear_of_it_the_other(base, codes):
    scene = Scene("robot", calm=True)
    scene.run(2)
    assert scene.codes("move_arm", "at_infeed", Base=base) == codes
