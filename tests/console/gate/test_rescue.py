from math import inf

import numpy as np
import pytest

from console.gate.rescue import RescueRule, no_worse_than_no_action
from tests.console.gate.cases import tank_with
from tests.console.gate.runs import INSIDE, MAX, NO_RECOVERY, OUT_NOW, RESCUE, RUNAWAY, rollout

TRIP = {"simulation.trips.boiling": {"when": "T > 95", "set": {"steam": 0}}}
COOLING = OUT_NOW | {"back_s": 100, "outside_s": 100}


def rule(changes, run, trips=()):
    return RescueRule(tank_with(TRIP | changes), MAX, run.start, trips)


def rescued(changes, members, no_action, trips=(), failed=False):
    run = rollout(*members)
    return rule(changes, run, trips).rescued(run, rollout(*no_action, failed=failed))[0].tolist()


@pytest.mark.parametrize(
    ("changes", "member", "no_action", "passes"),
    [
        ({}, RESCUE | {"peak": 1e-9, "outside_s": 0}, INSIDE, False),
        ({}, RESCUE, RUNAWAY, True),
        ({}, OUT_NOW, RUNAWAY, True),  # slow, but it goes no further out
        ({}, RESCUE | {"back_s": 1801}, RUNAWAY, False),
        ({}, RESCUE | {"peak": 10.005}, RUNAWAY, True),  # within the solver's error
        ({}, RESCUE | {"peak": 10.02}, RUNAWAY, False),
        ({}, OUT_NOW | {"peak": 7, "back_s": 600}, RUNAWAY, True),
        ({}, OUT_NOW | {"peak": 7, "back_s": 601}, RUNAWAY, False),
        (NO_RECOVERY, RESCUE, RUNAWAY, False),
        (NO_RECOVERY, OUT_NOW, RUNAWAY, True),
        (NO_RECOVERY, OUT_NOW | {"peak": 5.01}, RUNAWAY, False),
        (NO_RECOVERY, OUT_NOW | {"back_s": inf}, RUNAWAY, False),
    ],
)
def test_the_rescue_rule_at_each_boundary(changes, member, no_action, passes):
    assert rescued(changes, [member], [no_action]) == [passes]


@pytest.mark.parametrize("changes", [{}, NO_RECOVERY])
@pytest.mark.parametrize(("outside_s", "passes"), [(50, True), (103, True), (103.1, False)])
def test_a_move_that_prolongs_an_excursion_is_no_rescue(changes, outside_s, passes):
    assert rescued(changes, [COOLING | {"outside_s": outside_s}], [COOLING]) == [passes]


def test_a_no_action_run_that_diverged_sets_no_time_to_beat():
    assert rescued({}, [RESCUE], [RUNAWAY | {"outside_s": 5}], failed=True) == [True]


@pytest.mark.parametrize(
    ("member", "trips", "passes"),
    [
        (RESCUE | {"trip_s": 1300}, [0], False),
        (RESCUE | {"trip_s": 1300}, [], True),
        (RESCUE, [0], True),
        (COOLING | {"trip_s": 0.5}, [0], False),
        (COOLING | {"trip_s": 0}, [0], True),
        (COOLING | {"trip_s": 0, "peak": 6}, [0], False),
    ],
)
def test_a_move_that_runs_through_a_trip_is_no_rescue(member, trips, passes):
    assert rescued({}, [member], [RUNAWAY], trips) == [passes]


@pytest.mark.parametrize(("rise", "passes"), [(0.2, True), (0.21, False)])
def test_a_rise_far_below_the_doubt_about_the_start_is_no_further_out(rise, passes):
    outside = [OUT_NOW | {"start": start, "peak": start + rise} for start in (0.5, 4.5)]
    on_the_limit = OUT_NOW | {"start": 0, "peak": 0.1}
    assert rescued(NO_RECOVERY, [*outside, on_the_limit], [RUNAWAY] * 3) == [passes, passes, False]
    assert rescued({}, outside, [RUNAWAY] * 2) == [False, False]


def test_a_member_is_compared_with_its_own_no_action_run():
    assert rescued({}, [RESCUE, RESCUE], [INSIDE, RUNAWAY]) == [False, True]


def test_a_move_that_stops_short_must_be_inside_or_no_worse_than_no_action():
    run = rollout(RUNAWAY, RUNAWAY | {"peak": 12}, RESCUE, INSIDE | {"peak": 0}, OUT_NOW)
    idle = rollout(RUNAWAY, RUNAWAY, INSIDE, INSIDE, COOLING)
    assert no_worse_than_no_action(tank_with(), run, idle).tolist() == [[True, False, False, True, False]]


@pytest.mark.parametrize(
    ("changes", "member", "no_action", "words"),
    [
        ({}, RUNAWAY, INSIDE, ""),
        ({}, RUNAWAY | {"trip_s": 9}, RUNAWAY, "It runs through the trip boiling, so it is no rescue."),
        ({}, OUT_NOW, COOLING, "It stays outside for 33.3 min, against 100 s with no action."),
        ({}, RUNAWAY, RUNAWAY, "A rescue must be no worse than no action, and back within 10 min."),
        (NO_RECOVERY, RUNAWAY, RUNAWAY, ""),
    ],
)
def test_the_objection_says_why_an_excursion_is_no_rescue(changes, member, no_action, words):
    run, failing = rollout(member, RESCUE), np.array([True, False])
    assert rule(changes, run, [0]).objection(run, rollout(no_action, RUNAWAY), 0, failing) == words
