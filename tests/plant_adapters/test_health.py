import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.health import HealthMonitor
from plant_adapters.interface import Quality, Sample, Scan
from profiles.documents import Document
from profiles.loading import parse_profile

DISCRETE = """
format = 1
name = "discrete"
version = "1"
instruments.MODE = { type = "enumeration", values = { MAN = 0, CAS = 2 } }
instruments.RUNNING = { type = "boolean" }
"""


def feed(health, at_s, quality=Quality.GOOD, **values):
    samples = [Sample(tag, value, at_s, quality) for tag, value in values.items()]
    health.update(Scan(at_s, samples, heartbeat=at_s))


@pytest.fixture
def health(tank):
    return HealthMonitor(tank, live=False)


@pytest.fixture
def live(tank):
    return HealthMonitor(tank)


def test_a_tag_is_current_up_to_its_limit_and_stale_after(health):
    feed(health, 0, FI102=25)
    assert health.reading("FI102", 10).trusted == 25
    assert health.reading("FI102", 10.01).problem == "INSTRUMENT_STALE"
    assert health.reading("FI102", 90).message == (
        "FI102 (Feed flow) was last current 90 s ago; the limit is 10 s."
    )


def test_a_tag_that_was_never_read_is_not_trusted(health):
    for tag in ("FI102", "FV103"):
        reading = health.reading(tag, 0)
        assert (reading.problem, reading.value, reading.age_s) == ("INSTRUMENT_STALE", None, None)


def test_a_tag_marked_stale_is_stale_at_once_and_ages_from_its_last_good_proof(health):
    feed(health, 0, FI102=25)
    feed(health, 2, Quality.STALE, FI102=25)
    reading = health.reading("FI102", 3)
    assert (reading.problem, reading.age_s, reading.since_s) == ("INSTRUMENT_STALE", 3, 2)


def test_a_tag_that_was_stale_from_the_start_gives_the_least_its_age_can_be(health):
    feed(health, 5, Quality.STALE, FI102=25)
    assert "at least 30 s ago" in health.reading("FI102", 35).message


@pytest.mark.parametrize("value", [None, math.nan, math.inf, -2.01, 102.01])
def test_an_impossible_value_is_bad_until_a_possible_one_arrives(health, value):
    feed(health, 0, FI102=value)
    assert health.reading("FI102", 100).problem == "INSTRUMENT_BAD"
    feed(health, 101, FI102=102)
    assert health.reading("FI102", 101).trusted == 102


def test_a_boolean_or_enumeration_must_hold_one_of_its_values():
    health = HealthMonitor(parse_profile(Document("discrete", DISCRETE)), live=False)
    feed(health, 0, MODE=1, RUNNING=0.5)
    assert {reading.problem for reading in health.problems(0).values()} == {"INSTRUMENT_BAD"}
    feed(health, 1, MODE=2, RUNNING=1)
    assert health.problems(1) == {}


def test_a_still_value_is_frozen_from_when_it_last_changed_unless_at_the_end_of_its_range(health):
    for at_s in range(5, 70, 5):
        assert "INSTRUMENT_FROZEN" not in {r.problem for r in health.problems(at_s - 0.1).values()}
        feed(health, at_s, TI101=60, FI102=0, LI106=80)
    reading = health.reading("TI101", 65)
    assert (reading.problem, reading.since_s) == ("INSTRUMENT_FROZEN", 5)
    assert health.reading("FI102", 65).problem is None
    assert health.reading("LI106", 65).problem is None


def test_problems_are_named_in_order_of_gravity(health):
    feed(health, 0, TI101=60)
    feed(health, 60, TI101=60)
    found = [health.reading("TI101", 60).problem]
    health.flag("TI101", "Reads low", 60)
    found += [health.reading("TI101", 60).problem, health.reading("TI101", 71).problem]
    feed(health, 72, Quality.BAD, TI101=60)
    found.append(health.reading("TI101", 72).problem)
    assert found == ["INSTRUMENT_FROZEN", "INSTRUMENT_SUSPECT", "INSTRUMENT_STALE", "INSTRUMENT_BAD"]


def test_a_flag_holds_through_good_samples_until_it_is_lifted(health):
    health.flag("FI102", "Impulse line blocked.", 0)
    feed(health, 1, FI102=25)
    assert health.reading("FI102", 1).message.endswith("suspect: Impulse line blocked.")
    health.unflag("FI102")
    assert health.reading("FI102", 1).problem is None


def test_two_healthy_instruments_that_differ_are_both_marked_at_once(health):
    feed(health, 0, TI101=60.1, TI104=63.1)
    assert health.reading("TI101", 0).problem is None
    feed(health, 1, TI101=60, TI104=63.1)
    assert {health.problems(1)[tag].problem for tag in ("TI101", "TI104")} == {"INSTRUMENTS_DISAGREE"}


def test_when_one_of_a_pair_is_unhealthy_the_other_stands_alone(health):
    feed(health, 0, TI101=60, TI104=90)
    feed(health, 11, TI101=61)
    assert health.reading("TI101", 11).trusted == 61
    assert health.reading("TI104", 11).problem == "INSTRUMENT_STALE"


def test_noise_on_a_difference_near_its_limit_does_not_chatter(health):
    found = []
    for at_s, difference in enumerate([3.1, 2.9, 3.1, 2.8, 2.9, 2.8, 2.9, 2.8, 2.9]):
        feed(health, at_s, TI101=60, TI104=60 + difference)
        found.append(health.reading("TI104", at_s).problem is not None)
    assert found == [True] * 7 + [False] * 2


def test_an_actuator_keeps_its_value_in_a_file_but_needs_proof_on_a_link(health, live):
    for monitor in (health, live):
        feed(monitor, 0, FV103=40)
        feed(monitor, 1000)
    assert health.reading("FV103", 1000).trusted == 40
    assert live.reading("FV103", 1000).problem == "INSTRUMENT_STALE"


def test_a_lost_link_is_one_problem_that_every_reading_carries(tank, live):
    assert live.link(0).problem == "LINK_LOST"
    feed(live, 0, **dict.fromkeys(tank.tags, 50) | {"LI106": None})
    live.update(Scan(5, link_problem="No answer."))
    live.update(Scan(500, link_problem="No answer."))
    assert (live.link(500).message, live.link(500).since_s) == ("No answer.", 5)
    assert {live.reading(tag, 500).problem for tag in tank.tags} == {"LINK_LOST"}
    assert list(live.problems(500)) == ["LI106"]


def test_a_still_heartbeat_is_a_stopped_controller_and_one_that_wraps_is_not(live):
    for at_s, count in [(0, 32766), (4, 32767), (8, -32768), (12, -32768)]:
        live.update(Scan(at_s, [Sample("LI106", 80, at_s)], heartbeat=count))
    assert live.link(13).problem is None
    assert live.reading("LI106", 13.1).problem == "CONTROLLER_STOPPED"


def test_a_controller_that_starts_again_does_not_make_its_instruments_frozen(live):
    for at_s in range(0, 300, 5):
        values = {"TI101": 60 + min(at_s, 100) / 100, "FI102": 25}
        samples = [Sample(tag, value, at_s) for tag, value in values.items()]
        live.update(Scan(at_s, samples, heartbeat=at_s if at_s > 290 else min(at_s, 100)))
    assert live.reading("TI101", 295).problem is None
    assert live.reading("FI102", 295).problem == "INSTRUMENT_FROZEN"


def test_a_heartbeat_that_cannot_be_read_proves_nothing(live):
    live.update(Scan(0, [Sample("LI106", 80, 0)]))
    assert live.link(0).problem == "CONTROLLER_STOPPED"


@given(
    st.lists(
        st.tuples(
            st.floats(0, 40),
            st.sampled_from(["TI101", "TI104", "FV103"]),
            st.sampled_from([None, math.nan, 0, 60, 62, 64, 400]),
            st.sampled_from(Quality),
        ),
        max_size=20,
    )
)
def test_the_list_of_problems_agrees_with_each_reading(tank, steps):
    health, now_s = HealthMonitor(tank, live=False), 0.0
    for wait_s, tag, value, quality in steps:
        feed(health, now_s, quality, **{tag: value})
        now_s += wait_s
        readings = {name: health.reading(name, now_s) for name in tank.tags}
        assert health.problems(now_s) == {name: r for name, r in readings.items() if r.problem}
        assert all(name in r.message if r.problem else r.value is not None for name, r in readings.items())


def test_what_was_saved_is_restored_for_the_tags_that_are_named(health, tank):
    for at_s in range(70):
        feed(health, at_s, TI101=60, FI102=25, LI106=80)
    restored = HealthMonitor(tank, live=False)
    restored.restore(health.save(), ["TI101", "LI106", "gone"])
    restored.missed()
    feed(restored, 70, TI101=60, FI102=25, LI106=80)
    assert [restored.reading(tag, 70).problem for tag in ("TI101", "FI102", "LI106")] == [
        "INSTRUMENT_FROZEN",
        None,
        None,
    ]
