from math import nan

import numpy as np
import pytest

from console.gate.hazard_course import HazardCourse
from profiles.schema.goals import Hazard

COOL, WARMING, BLIP = [50, 50, 50, 50], [50, 50, 61, 62], [50, 61, 50, 50]


def course(*members, other=1.0, **keys):
    """Each member's readings of T, 10 s apart."""
    readings = {"T": np.array(members, float).T, "ON": np.full((4, 1), other)}
    return HazardCourse(
        "hot", Hazard(**{"when": "T > 60", **keys}), np.arange(4) * 10.0, readings, len(members)
    )


@pytest.mark.parametrize(
    ("members", "keys", "expected"),
    [
        ([WARMING, WARMING, COOL, COOL, COOL], {}, 20),
        ([WARMING, COOL, COOL, COOL, COOL], {}, None),
        ([BLIP], {}, 10),
        ([BLIP], {"on_delay": "10s"}, None),
        ([WARMING], {"on_delay": "10s"}, 30),
        ([WARMING], {"applies_when": "not ON"}, None),
        ([WARMING], {"applies_when": "ON", "other": nan}, None),
    ],
)
def test_a_hazard_is_foreseen_when_a_quarter_of_the_members_bring_it_on(members, keys, expected):
    assert course(*members, **keys).foreseen_s() == expected


@pytest.mark.parametrize(
    ("members", "keys", "expected"),
    [
        ([COOL], {}, 0),
        ([BLIP], {}, 20),
        ([WARMING], {}, None),
        ([WARMING] + [COOL] * 4, {}, None),
        ([WARMING] + [COOL] * 19, {}, 0),
        ([[62, 58, 54, 54]], {"clears_when": "T < 55"}, 20),
        ([WARMING], {"clears_when": "T < 55", "applies_when": "not ON"}, 0),
        ([COOL], {"when": "ON", "other": nan}, None),
    ],
)
def test_a_hazard_clears_when_nearly_every_member_is_clear_of_it_for_good(members, keys, expected):
    assert course(*members, **keys).clears_in_s() == expected


@pytest.mark.parametrize(
    ("members", "keys", "code", "words"),
    [
        ([WARMING], {}, "HAZARD_RETURNS", "hot comes back in 20 s."),
        ([BLIP] + [COOL] * 9, {}, "HAZARD_RETURNS", "hot may come back in 10 s."),
        ([WARMING], {"when": "T > 60 and ON", "other": nan}, "NOT_EVALUABLE", "cannot say what ON will read"),
        ([COOL], {"when": "T > 60 and ON", "other": nan}, None, ""),
        ([COOL], {"when": "ON and T > 60", "other": nan}, None, ""),
        ([BLIP] + [COOL] * 99, {}, None, ""),
    ],
)
def test_a_hazard_must_be_shown_to_stay_away(members, keys, code, words):
    found = [(f.code, words in f.message) for f in course(*members, **keys).check_stays_away()]
    assert found == ([(code, True)] if code else [])
