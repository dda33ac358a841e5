import pytest

from console.judging.conditions import ConditionTracker
from console.judging.travel import TravelLog
from profiles.schema.goals import Condition

T, F, U = True, False, None


@pytest.mark.parametrize(
    ("keys", "readings", "expected"),
    [
        ({}, [60, 71, U, 60], [F, T, U, F]),
        ({"on_delay": "2s"}, [60, 71, 71, 71, 60], [F, F, F, T, F]),
        ({"on_delay": "2s"}, [60, 71, 60, 71, 60], [F, F, F, F, F]),
        # Nobody knows how long it had held before the first reading, or during a gap.
        ({"on_delay": "2s"}, [71, 71, 71], [U, U, T]),
        ({"on_delay": "2s"}, [60, U, 71, 71, 71], [F, U, U, U, T]),
        ({"on_delay": "1s"}, [71, 71, U, 71], [U, T, U, T]),
        ({"clears_when": "x < 65"}, [60, 68, 71, 68, 64, 68], [F, F, T, T, F, F]),
        ({"clears_when": "x < 65"}, [68, 64, U, 68], [U, F, U, U]),
        ({"clears_when": "gone < 65"}, [71, 60], [T, U]),
        ({"applies_when": "x < 100"}, [71, 120, U], [T, F, U]),
        ({"applies_when": "gone > 0"}, [60, 71], [U, U]),
    ],
)
def test_a_condition_through_time(keys, readings, expected):
    tracker = ConditionTracker(Condition(when="x > 70", **keys))
    assert [tracker.update(second, {"x": x}) for second, x in enumerate(readings)] == expected
    assert tracker.was_active == (T in expected)


def test_the_origin_of_travel_slides_with_its_window(tank):
    log = TravelLog(tank)
    for at_s, value in [(0, 40), (100, 30), (200, 20), (300, 20)]:
        log.record("FV103", at_s, value)
    origins = [log.origins(now_s)["adjust_steam"]["FV103"] for now_s in (300, 699, 700, 800, 9000)]
    assert origins == [40, 40, 30, 20, 20]
