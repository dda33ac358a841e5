from math import inf

import pytest

from console.gate.consequence import Assessment
from console.gate.past_horizon import PastHorizon
from simulators.twin.risk.mixture import Risk
from tests.console.gate.cases import tank_with
from tests.console.gate.runs import INSIDE, LIMIT, MAX, RESCUE, RUNAWAY, codes, rollout

LATE = RUNAWAY | {"left_s": 7200}
PASSED = Assessment(warnings=("Earlier.",), score=0.5)
SAFE = {0: Risk(0.001)}


def later(member, no_action=INSIDE, changes=(), rows=(0,), failed=(False, False)):
    runs = [rollout(each, failed=broke) for each, broke in zip((member, no_action), failed, strict=True)]
    return PastHorizon(tank_with(changes), MAX, rows, *runs)


@pytest.mark.parametrize(
    ("member", "no_action", "is_brought_on"),
    [
        (LATE, INSIDE, True),
        (INSIDE, LATE, False),
        (RESCUE, RUNAWAY, False),
        (RESCUE | {"back_s": 3600}, INSIDE, False),
        (LATE, LATE, False),
        (LATE, RUNAWAY, False),
        (LATE | {"peak": 11}, RUNAWAY, True),
        (LATE, LATE | {"left_s": 7340}, False),
        (LATE, LATE | {"left_s": 7350}, True),
        (LATE, RUNAWAY | {"back_s": 1500}, True),
    ],
)
def test_a_later_breach_is_the_moves_only_if_no_action_does_better(member, no_action, is_brought_on):
    assert later(member, no_action).brought_on == [0] * is_brought_on


def test_a_later_breach_counts_only_on_the_moves_own_limits_and_over_their_risk():
    assert later(LATE, rows=()).brought_on == []
    assert later(LATE, changes={"consequence.risk": 1 / 256}).brought_on == []


def test_a_run_that_only_the_move_makes_diverge_is_not_shown_to_stay_inside():
    assert later(INSIDE, failed=(True, True)).brought_on == []
    [finding] = later(INSIDE, failed=(True, False)).irreversible(PASSED).findings
    assert "cannot show that tank_temperature stays inside" in finding.message


def test_a_breach_that_comes_anyway_is_noted():
    assert later(INSIDE).postponed(PASSED) == PASSED
    assert later(RESCUE | {"back_s": inf}, RUNAWAY).postponed(PASSED).warnings == (
        "Earlier.",
        "Past the horizon, tank_temperature may go above its 90 degC limit again, as with no action.",
    )


def test_a_move_that_cannot_be_undone_may_bring_no_later_breach():
    outcome = later(LATE).irreversible(PASSED)
    assert (codes(outcome), outcome.score, outcome.undo_by_s) == (["ENVELOPE_AT_RISK"], None, None)
    assert outcome.findings[0].message == (
        "Past the horizon, tank_temperature may go above its 90 degC limit in 2 h."
        " This move cannot be undone."
    )


def test_a_move_that_undoing_holds_passes_with_its_limits_horizon_as_the_deadline():
    running_on = later(LATE, changes={f"envelope.{LIMIT}.horizon": "30min"})
    outcome = running_on.undone(PASSED, SAFE, rollout(INSIDE), rollout(INSIDE))
    assert (codes(outcome), outcome.score, outcome.undo_by_s) == ([], 0.5, 1800)
    assert outcome.warnings == (
        "Undo this move within 30 min."
        " Left in place, tank_temperature may go above its 90 degC limit in 2 h.",
        "Earlier.",
    )


def test_undoing_must_hold_within_the_stated_risk():
    outcome = later(LATE).undone(PASSED, {0: Risk(0.002)}, rollout(INSIDE), rollout(INSIDE))
    assert (codes(outcome), outcome.score, outcome.undo_by_s) == (["ENVELOPE_AT_RISK"], None, None)
    assert "Even if the move is undone after 60 min" in outcome.findings[0].message


@pytest.mark.parametrize(
    ("undone", "no_action", "passes"),
    [([LATE, INSIDE], INSIDE, False), ([LATE, INSIDE, INSIDE], INSIDE, True), ([LATE], LATE, True)],
)
def test_once_undone_most_plants_must_stay_no_worse_than_with_no_action(undone, no_action, passes):
    outcome = later(LATE).undone(PASSED, SAFE, rollout(*undone), rollout(*[no_action] * len(undone)))
    assert [f.message.endswith("does not stop that.") for f in outcome.findings] == [True] * (not passes)
