from math import inf, nan

import numpy as np
import pytest

from console.gate.consequence import Assessment, Run, Trial, assess, harm_prevented
from console.gate.ladder import conclude
from console.gate.ranking import ranked, score_of
from console.records.codes import Code
from console.records.verdicts import Finding
from simulators.twin.estimate import Offset
from simulators.twin.rollout import Rollout, Side
from tests.console.gate.cases import tank_with

LIMIT = "tank_temperature"
MAX = [Side(LIMIT, "max", 90.0)]
INSIDE = {"start": -16, "peak": -10, "peak_s": 60, "left_s": inf, "back_s": 0, "end": -20, "end_rate": 0}
RUNAWAY = INSIDE | {"peak": 10, "peak_s": 3600, "left_s": 1200, "back_s": inf, "end": 10}
RESCUE = INSIDE | {"peak": 2, "left_s": 1200, "back_s": 1800}
OUT_NOW = INSIDE | {"start": 5, "peak": 5, "left_s": 0, "back_s": 3000}
NO_RECOVERY = {f"envelope.{LIMIT}.recover_within": None}


def run(*members, sides=MAX, miss=1.0, failed=False):
    margins = {key: np.array([[member[key] for member in members]], float) for key in INSIDE}
    count = len(members)
    return Run(sides, Rollout(**margins, miss=np.full((1, count), miss), failed=np.full(count, failed)))


def judged(profile, whole, no_action, partial=(), applying=(LIMIT,), reached=(LIMIT,), offsets=()):
    return assess(profile, Trial(no_action, whole, partial, offsets), applying, reached)


def codes(assessment):
    return [finding.code for finding in assessment.findings]


@pytest.mark.parametrize(
    ("leaving", "expected"),
    [(0, []), (1, ["ENVELOPE_AT_RISK"]), (3, ["ENVELOPE_AT_RISK"]), (4, ["ENVELOPE_BREACHED"])],
)
def test_every_member_must_stay_inside_and_half_is_a_breach(tank, leaving, expected):
    outcome = judged(tank, run(*[RUNAWAY] * leaving, *[INSIDE] * (8 - leaving)), run(*[INSIDE] * 8))
    assert codes(outcome) == expected
    assert (outcome.score is None) == bool(expected)
    assert (outcome.consequence.members, outcome.consequence.limits[0].failing) == (8, leaving)


@pytest.mark.parametrize(
    ("changes", "member", "no_action", "passes"),
    [
        ({}, INSIDE | {"peak": 0}, INSIDE, True),
        ({}, RESCUE | {"peak": 1e-9}, INSIDE, False),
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
    outcome = judged(tank_with(changes), run(member), run(no_action))
    assert codes(outcome) == ([] if passes else ["ENVELOPE_BREACHED"])


@pytest.mark.parametrize(("rise", "failing"), [(0.2, 1), (0.21, 3)])
def test_a_rise_far_below_the_doubt_about_the_start_is_no_further_out(rise, failing):
    outside = [OUT_NOW | {"start": start, "peak": start + rise} for start in (0.5, 4.5)]
    on_the_limit = OUT_NOW | {"start": 0, "peak": 0.1}
    outcome = judged(tank_with(NO_RECOVERY), run(*outside, on_the_limit), run(*[RUNAWAY] * 3))
    assert outcome.consequence.limits[0].failing == failing
    with_recovery = judged(tank_with(), run(*outside), run(*[RUNAWAY] * 2))
    assert with_recovery.consequence.limits[0].failing == 2


def test_a_member_is_compared_with_its_own_no_action_run(tank):
    assert codes(judged(tank, run(RESCUE, INSIDE, INSIDE), run(INSIDE, RUNAWAY, RUNAWAY))) == [
        "ENVELOPE_AT_RISK"
    ]


def test_a_breach_says_which_limit_when_and_by_how_much(tank):
    later = RUNAWAY | {"left_s": 2400, "peak": 4, "peak_s": 3000}
    outcome = judged(tank, run(later, RUNAWAY, later), run(INSIDE, INSIDE, INSIDE))
    assert outcome.findings[0].message == (
        "tank_temperature goes above its 90 degC limit in 20 min, by up to 10 degC (3 of 3 runs)."
    )
    assert outcome.consequence.limits[0].with_action.model_dump() == (
        {"worst": 100, "worst_at_s": 3600, "typical": 94, "outside": 3, "first_out_s": 1200}
    )
    assert "back within 10 min" in judged(tank, run(RUNAWAY), run(RUNAWAY)).findings[0].message


def test_a_lower_bound_is_read_the_other_way(tank):
    low = [Side(LIMIT, "min", 30.0)]
    outcome = judged(tank, run(OUT_NOW | {"back_s": inf}, sides=low), run(INSIDE, sides=low))
    assert "is below its 30 degC limit now, by up to 5 degC" in outcome.findings[0].message
    assert (outcome.consequence.limits[0].with_action.worst, harm_prevented(outcome.consequence).by) == (
        25,
        5,
    )


def test_a_rescue_is_said_to_be_one(tank):
    outcome = judged(tank, run(RESCUE), run(RUNAWAY))
    assert outcome.consequence.limits[0].status == "rescued"
    assert outcome.warnings[0].endswith("is back inside by 30 min.")


def test_a_limit_that_the_move_cannot_reach_warns_and_does_not_block(tank):
    outcome = judged(tank, run(RUNAWAY), run(RUNAWAY), [("A", run(RUNAWAY | {"peak": 11}))], reached=())
    assert (codes(outcome), outcome.consequence.limits[0].status) == ([], "unreachable")
    assert "whatever this move does" in outcome.warnings[0]


def test_a_limit_out_of_force_is_left_out(tank):
    assert judged(tank, run(RUNAWAY), run(INSIDE), applying=()).consequence.limits == ()
    never = INSIDE | {"peak": -inf}
    assert judged(tank, run(never), run(never)).consequence.limits == ()
    assert harm_prevented(judged(tank, run(RUNAWAY), run(never)).consequence).by == 10


@pytest.mark.parametrize(("rate", "warns"), [(0.002, True), (0.001, False), (-1, False)])
def test_a_trajectory_still_heading_for_a_limit_is_remarked(tank, rate, warns):
    outcome = judged(tank, run(INSIDE | {"end_rate": rate}), run(INSIDE))
    assert (codes(outcome), ["still heading" in warning for warning in outcome.warnings]) == (
        [],
        [True] * warns,
    )


@pytest.mark.parametrize(
    ("partway", "expected"),
    [
        ([RUNAWAY, INSIDE | {"peak": -1}], []),
        ([RUNAWAY | {"peak": 12}, INSIDE], ["ENVELOPE_BREACHED"]),
        ([RUNAWAY, RESCUE], ["ENVELOPE_BREACHED"]),
        ([RUNAWAY, RESCUE, INSIDE], ["ENVELOPE_AT_RISK"]),
        ([RUNAWAY, RESCUE, RESCUE], ["ENVELOPE_BREACHED"]),
        ([RUNAWAY, INSIDE | {"peak": 0}], []),
    ],
)
def test_stopping_part_way_must_be_no_worse_than_no_action(tank, partway, expected):
    rest = [INSIDE] * (len(partway) - 1)
    outcome = judged(tank, run(INSIDE, *rest), run(RUNAWAY, *rest), [("FV103", run(*partway))])
    assert codes(outcome) == expected
    assert all("stops after FV103, tank_temperature goes up to 2 degC" in f.message for f in outcome.findings)


@pytest.mark.parametrize(
    "broken", [run(INSIDE, failed=True), run(INSIDE | {"peak": nan}), run(INSIDE, miss=nan)]
)
def test_a_broken_run_of_any_kind_is_not_evaluable(tank, broken):
    sound = run(INSIDE)
    for arguments in [(broken, sound), (sound, sound, [("A", broken)])]:
        outcome = judged(tank, *arguments)
        message = "The model diverged or ran out of steps for some members, so the consequence is not known."
        assert outcome == Assessment((Finding.of(Code.NOT_EVALUABLE, "model", message),))


@pytest.mark.parametrize(
    ("no_action", "expected"),
    [
        (run(RUNAWAY, RUNAWAY, failed=True), []),
        (run(RUNAWAY, RUNAWAY | {"peak": 1}, failed=True), ["ENVELOPE_BREACHED"]),  # no credit past that peak
        (run(RUNAWAY, INSIDE | {"peak": 0}, failed=True), ["NOT_EVALUABLE"]),
        (run(RUNAWAY, RUNAWAY | {"peak": nan}), ["NOT_EVALUABLE"]),
        (run(RUNAWAY, RUNAWAY | {"peak": inf}, failed=True), ["NOT_EVALUABLE"]),
    ],
)
def test_no_action_may_diverge_only_after_it_has_left_the_envelope(tank, no_action, expected):
    outcome = judged(tank, run(RESCUE, RESCUE), no_action)
    assert codes(outcome) == expected
    assert all("with no action" in f.message for f in outcome.findings if f.code is Code.NOT_EVALUABLE)


@pytest.mark.parametrize(
    ("member", "no_action", "by"),
    [
        (RUNAWAY, INSIDE, 10),
        (RUNAWAY, RESCUE, 8),
        (RESCUE, RUNAWAY, None),
        (RUNAWAY, RUNAWAY, None),
        (INSIDE, INSIDE, None),
    ],
)
def test_harm_prevented_is_how_much_further_past_the_limit_than_no_action(tank, member, no_action, by):
    harm = harm_prevented(judged(tank, run(member), run(no_action)).consequence)
    assert (harm and (harm.limit, harm.by, harm.unit)) == (by and (LIMIT, by, "degC"))
    assert harm_prevented(None) is None


def test_the_score_weighs_the_targets():
    profile = tank_with({"targets.flow": {"of": "feed", "value": 50, "tolerance": 1, "weight": 3}})
    assert score_of(profile, np.array([[0.0, 2.0], [5.0, 5.0]])) == pytest.approx(1 / (1 + 4))
    assert score_of(tank_with({"targets": None}), np.empty((0, 2))) == 1


def test_only_what_passed_is_scored_and_ranked():
    approval, risk = (Finding.of(code, "s", "m") for code in (Code.APPROVAL_REQUIRED, Code.ENVELOPE_AT_RISK))
    verdicts = ranked(
        [
            conclude("weak", [], Assessment(score=0.2), ()),
            conclude("unsigned", [approval], Assessment(score=0.9), ()),
            conclude("unsigned and risky", [approval], Assessment((risk,)), ()),
            conclude("strong", [], Assessment(score=0.5), ()),
            conclude("twin", [], Assessment(score=0.5), ()),
            conclude("question", [], None, ("T4",)),
        ]
    )
    rows = [verdict.model_dump() for verdict in verdicts]
    assert [(r["outcome"], r["first_failed_tier"], r.get("rank", "-"), "score" in r) for r in rows] == [
        ("eligible", None, 3, True),
        ("needs_approval", "T3", "-", False),
        ("blocked", "T3", "-", False),
        ("eligible", None, 1, True),
        ("eligible", None, 2, True),
        ("eligible", None, "-", False),
    ]


def several(**members_by_limit):
    """A run with one row for each limit."""
    rows = [run(*members).rollout for members in members_by_limit.values()]
    margins = {key: np.vstack([getattr(row, key) for row in rows]) for key in INSIDE}
    sides = [Side(name, "max", 1234.567) for name in members_by_limit]
    return Run(sides, Rollout(**margins, miss=rows[0].miss, failed=rows[0].failed))


def test_each_limit_is_judged_on_its_own_row_and_harm_names_the_surest():
    limit = {"of": "T", "max": 1234.567, "recover_within": "10min"}
    profile = tank_with({f"envelope.{name}": dict(limit) for name in "abcde"} | {"envelope.e.unit": "K"})
    slight = RUNAWAY | {"peak": 0.01234}
    whole = several(
        a=[RESCUE] * 4,
        b=[INSIDE, INSIDE, RUNAWAY | {"peak": 3}, RUNAWAY],
        c=[RUNAWAY] * 4,
        d=[slight] * 4,
        e=[INSIDE | {"end_rate": 1, "peak": 0}] * 4,
    )
    idle = several(
        a=[RUNAWAY] * 4, b=[INSIDE] * 4, c=[INSIDE] * 4, d=[slight | {"peak": 0.012}] * 4, e=[INSIDE] * 4
    )
    outcome = judged(profile, whole, idle, applying="abcde", reached="abde")
    assert [(o.status, o.failing) for o in outcome.consequence.limits] == (
        [("rescued", 0), ("breached", 2), ("unreachable", 4), ("breached", 4), ("inside", 0)]
    )
    assert outcome.findings[1].message == (
        "d goes above its 1234.57 limit in 20 min, by up to 0.0123 (4 of 4 runs). "
        "A rescue must be no worse than no action, and back within 10 min."
    )
    assert [warning[0] for warning in outcome.warnings] == ["a", "c", "e"]
    assert outcome.warnings[0].endswith("back inside by 30 min.")
    assert outcome.warnings[2] == "e is still heading for its 1234.57 K limit as the 60 min horizon ends."
    assert outcome.consequence.limits[1].with_action.typical == 1237.567
    assert outcome.consequence.limits[4].with_action.first_out_s is None
    assert harm_prevented(outcome.consequence).limit == "d"


def test_a_move_that_only_touches_the_limit_prevents_no_harm(tank):
    assert harm_prevented(judged(tank, run(INSIDE | {"peak": 0}), run(INSIDE)).consequence) is None


def test_a_verdict_carries_everything_that_the_tiers_found(tank):
    outcome = judged(tank, run(RESCUE), run(RUNAWAY))
    approval = Finding.of(Code.APPROVAL_REQUIRED, "s", "m")
    verdict = conclude("p", [approval], outcome, ())
    assert (verdict.failed, verdict.warnings, verdict.consequence) == (
        (approval,),
        outcome.warnings,
        outcome.consequence,
    )
    assert conclude("p", [], None, ("T4",)).not_evaluated == ("T4",)


def test_a_refusal_says_when_only_the_no_action_run_broke(tank):
    [finding] = judged(tank, run(INSIDE), run(INSIDE, failed=True)).findings
    assert "ran out of steps for some members with no action, so the" in finding.message


@pytest.mark.parametrize(
    ("kind", "limit", "by", "unmoved", "blocks"),
    [
        ("max", LIMIT, 10.0, -16, False),
        ("max", LIMIT, 10.5, -16, True),
        ("max", LIMIT, -10.5, -16, False),
        ("min", LIMIT, -10.5, -16, True),
        ("min", LIMIT, 10.5, -16, False),
        ("max", "another", 10.5, -16, False),
        ("max", LIMIT, 10.5, -10, False),
    ],
)
def test_an_unconfirmed_jump_blocks_only_a_move_that_it_could_make_harmful(
    tank, kind, limit, by, unmoved, blocks
):
    sides = [Side(LIMIT, kind, 90.0)]
    whole = run(INSIDE, INSIDE | {"peak": -16}, sides=sides)
    no_action = run(*[INSIDE | {"peak": unmoved}] * 2, sides=sides)
    outcome = judged(tank, whole, no_action, offsets=[Offset(limit, by, "TI101", -by)])
    assert codes(outcome) == ["ENVELOPE_AT_RISK"] * blocks


def test_an_unconfirmed_jump_is_named_only_where_the_move_would_otherwise_pass(tank):
    offsets = [Offset("another", 1.0, "FI102", 1.0), Offset(LIMIT, 12.0, "TI101", -12.0)]
    calm = run(INSIDE | {"peak": -16})
    (finding,) = judged(tank, run(INSIDE), calm, offsets=offsets).findings
    assert (finding.subject, finding.message) == (
        LIMIT,
        f"{tank.title('TI101')} jumped by -12 degC, and nothing has confirmed that. If it is off, "
        "tank_temperature goes up to 2 degC past its limit. Flag it while it is checked.",
    )
    assert codes(judged(tank, run(RUNAWAY), calm, offsets=offsets)) == ["ENVELOPE_BREACHED"]


def test_a_small_unconfirmed_jump_counts_too(tank):
    near, offsets = run(INSIDE | {"peak": -0.1}), [Offset(LIMIT, 0.2, "TI101", -0.2)]
    assert codes(judged(tank, near, run(INSIDE), offsets=offsets)) == ["ENVELOPE_AT_RISK"]
