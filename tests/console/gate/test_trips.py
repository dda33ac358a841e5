"""Which trips count against a move, and how."""

import numpy as np
import pytest

from console.gate.trips import ComingTrip, armed_trips, check_simulable, coming_trips, trip_timings
from simulators.twin.rollout import Change
from tests.console.gate.cases import tank_with

TRIPS = {
    "hot": {"when": "T > 95", "set": {"steam": 0, "quench": 100}},
    "dry": {"when": "feed < 5", "set": {"quench": 50}},
}
PROFILE = tank_with({"simulation.trips": TRIPS})
CALM = {"steam": 40, "quench": 0}
BOTH_COME = np.array([[10.0, 20.0, 30.0, np.inf], [np.inf, 90.0, 40.0, 50.0]])


def test_a_trip_counts_until_it_has_acted_and_only_for_a_move_that_leads_to_it():
    assert armed_trips(PROFILE, {"steam": 0, "quench": 0}, []) == [0, 1]
    assert armed_trips(PROFILE, {"steam": 0, "quench": 0}, ["steam"]) == [0]
    assert armed_trips(PROFILE, {"steam": 0, "quench": 100}, []) == [1]


def test_a_trip_that_the_move_cannot_affect_is_tried_early_and_late():
    found = list(coming_trips(PROFILE, CALM, ["steam"], PROFILE.envelope, BOTH_COME))
    assert found == [ComingTrip("dry", {"quench": 50}, (40.0, 50.0, 90.0))]


@pytest.mark.parametrize(
    ("inputs", "limits", "times_s"),
    [
        (CALM | {"quench": 50}, PROFILE.envelope, BOTH_COME),
        (CALM, [], BOTH_COME),
        (CALM, PROFILE.envelope, np.full((2, 4), np.inf)),
    ],
    ids=["it has acted", "it leads to none of the limits", "no member reaches it"],
)
def test_a_trip_that_changes_nothing_is_left_out(inputs, limits, times_s):
    assert not list(coming_trips(PROFILE, inputs, ["steam"], limits, times_s))


def test_a_trip_that_forces_more_than_inputs_cannot_be_simulated():
    trips = [
        ComingTrip("hot", {"steam": 0}, (5.0,)),
        ComingTrip("dry", {"steam": 0, "feed": 50}, (60.0, 90.0)),
    ]
    [finding] = check_simulable(PROFILE, trips)
    assert (finding.code, finding.subject) == ("NOT_EVALUABLE", "dry")
    assert finding.message.startswith("The trip dry may act in 60 s and force feed,")


def test_several_trips_are_tried_alone_and_together():
    hot, dry = ComingTrip("hot", {"steam": 0}, (5.0, 9.0)), ComingTrip("dry", {"quench": 50}, (20.0, 30.0))
    timings = trip_timings([hot, dry])
    assert len(timings) == 6
    assert timings["the trip hot acts in 9 s and the trip dry acts in 30 s"] == (
        Change(9.0, {"steam": 0}),
        Change(30.0, {"quench": 50}),
    )
    assert list(trip_timings([hot])) == ["the trip hot acts in 5 s", "the trip hot acts in 9 s"]
    assert trip_timings([]) == {}
