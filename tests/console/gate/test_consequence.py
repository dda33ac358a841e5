from math import inf, nan

import numpy as np
import pytest

from console.gate.consequence import Assessment, MoveRollouts, Run, assess, harm_prevented
from console.gate.outlooks import later_than_crossing
from console.gate.ranking import excursion_of, ranked, score_of
from console.gate.tiers import conclude
from console.records.codes import Code
from console.records.verdicts import Consequence, Finding, LimitOutlook, chance_in_words
from simulators.twin.estimate import Component
from simulators.twin.risk.mixture import Risk
from simulators.twin.rollout import Side
from tests.console.gate.cases import tank_with
from tests.console.gate.runs import (
    INSIDE,
    LIMIT,
    MAX,
    NO_RECOVERY,
    OUT_NOW,
    RESCUE,
    RUNAWAY,
    codes,
    rollout,
    several,
)

BOTH_SIDES = [Side(LIMIT, "min", 30.0), *MAX]


def judged(profile, members, risk, failing=0, no_action=INSIDE, sides=MAX, reached=(LIMIT,), **more):
    runs = Run(sides, rollout(*[no_action] * len(members))), Run(sides, rollout(*members))
    risk = risk if isinstance(risk, Risk) else Risk(risk)
    return assess(profile, MoveRollouts(*runs, {0: risk}, [failing], **more), reached)


@pytest.mark.parametrize(
    ("changes", "risk", "status"),
    [
        ({}, 0.001, "inside"),
        ({}, 0.00101, "at_risk"),
        ({}, 0.499, "at_risk"),
        ({}, 0.5, "breached"),
        ({"consequence.risk": 0.05}, 0.05, "inside"),
        ({"consequence.risk": 0.05, f"envelope.{LIMIT}.risk": 1e-4}, 2e-4, "at_risk"),
    ],
)
def test_a_limit_passes_up_to_its_stated_risk_and_half_is_a_breach(changes, risk, status):
    outcome = judged(tank_with(changes), [INSIDE, RUNAWAY], risk, failing=1)
    [outlook] = outcome.consequence.limits
    assert codes(outcome) == ([] if status == "inside" else [f"ENVELOPE_{status.upper()}"])
    assert (outlook.status, outlook.risk, outlook.failing, outcome.consequence.members) == (
        status,
        risk,
        1,
        2,
    )
    assert (outcome.score is not None) == outlook.holds == (status == "inside")


@pytest.mark.parametrize(
    ("low", "high", "blamed"),
    [(4e-4, 6e-4, []), (5e-4, 6e-4, ["max"]), (6e-4, 5e-4, ["min"]), (0.1, 0.2, ["min", "max"])],
)
def test_a_limits_two_sides_share_its_risk(tank, low, high, blamed):
    run = Run(BOTH_SIDES, several([INSIDE], [INSIDE]))
    outcome = assess(tank, MoveRollouts(run, run, {0: Risk(low), 1: Risk(high)}, [0, 0]), [LIMIT])
    assert [outlook.kind for outlook in outcome.consequence.limits if not outlook.holds] == blamed


def test_a_breach_says_which_limit_when_and_by_how_much(tank):
    later = RUNAWAY | {"left_s": 2400, "peak": 4, "peak_s": 3000}
    outcome = judged(tank, [later, RUNAWAY, later], 1.0, 3, objections={0: "No rescue."})
    assert outcome.findings[0].message == (
        "tank_temperature goes above its 90 degC limit in 20 min, by up to 10 degC (risk near certain)."
        " No rescue."
    )
    assert outcome.consequence.limits[0].with_action.model_dump() == (
        {"worst": 100, "worst_at_s": 3600, "typical": 94, "outside": 3, "first_out_s": 1200}
    )


@pytest.mark.parametrize(
    ("member", "tail"), [(INSIDE, ""), (INSIDE | {"peak": -inf}, ""), (RESCUE, " and not recover")]
)
def test_a_risk_that_no_plain_member_shows_still_blocks(tank, member, tail):
    assert judged(tank, [member], 0.002).findings[0].message == (
        f"tank_temperature may go above its 90 degC limit{tail}"
        " (risk about 1 in 500; at most 1 in 1,000 passes)."
    )


@pytest.mark.parametrize(
    ("hypothesis", "instrument", "lead", "ending"),
    [
        ("", None, "tank_temperature", "passes)."),
        ("the feed is falling", None, "If the feed is falling: tank", "passes)."),
        (
            "TI101 reads low",
            "TI101",
            "If TI101 reads low: ",
            "Flag TI101, and lift the flag once it has been checked.",
        ),
    ],
)
def test_a_finding_names_the_explanation_that_its_risk_comes_from(tank, hypothesis, instrument, lead, ending):
    component = Component(
        0.1, np.zeros(1), np.zeros((1, 1)), hypothesis, instrument, ((LIMIT, 1.0),) * bool(instrument)
    )
    message = judged(tank, [INSIDE], Risk(0.1, component)).findings[0].message
    assert message.startswith(lead) and message.endswith(ending)


@pytest.mark.parametrize(
    ("chance", "words"),
    [
        (0.0, "under 1 in 100,000"),
        (9e-6, "under 1 in 100,000"),
        (2.6e-4, "about 1 in 4,000"),
        (7e-4, "about 1 in 1,400"),
        (0.12, "about 1 in 8"),
        (0.56, "about 6 in 10"),
        (0.96, "near certain"),
    ],
)
def test_a_chance_is_put_in_round_words(chance, words):
    assert chance_in_words(chance) == words


def test_an_outlook_stored_without_a_risk_opens_and_is_written_back_unchanged(tank):
    stored = judged(tank, [INSIDE], 0.0).consequence.limits[0].model_dump(exclude={"risk"})
    assert LimitOutlook.model_validate(stored).model_dump() == stored


def test_a_lower_bound_is_read_the_other_way(tank):
    outcome = judged(tank, [OUT_NOW | {"back_s": inf, "peak_s": 0.0}], 1.0, 1, sides=BOTH_SIDES[:1])
    assert "is below its 30 degC limit now, by up to 5 degC" in outcome.findings[0].message
    assert outcome.consequence.limits[0].with_action.worst == 25
    assert harm_prevented(outcome.consequence).by == 5


def test_a_rescue_is_said_to_be_one(tank):
    outcome = judged(tank, [RESCUE, RUNAWAY], 0.001, 1, RUNAWAY)
    assert outcome.consequence.limits[0].status == "rescued"
    assert outcome.warnings[0].endswith("is back inside by 30 min.")


def test_a_limit_that_the_move_cannot_reach_warns_and_does_not_block(tank):
    outcome = judged(tank, [RUNAWAY], 1.0, 1, RUNAWAY, reached=())
    assert (codes(outcome), outcome.consequence.limits[0].status) == ([], "unreachable")
    assert "whatever this move does" in outcome.warnings[0]
    assert harm_prevented(judged(tank, [RUNAWAY], 1.0, 1, reached=()).consequence) is None


def test_a_limit_that_never_applies_is_left_out(tank):
    never = INSIDE | {"peak": -inf}
    assert judged(tank, [never], 0.0, no_action=never).consequence.limits == ()
    assert harm_prevented(judged(tank, [RUNAWAY], 1.0, 1, never).consequence).by == 10


def test_a_longer_look_is_stated_as_the_horizon(tank):
    consequence = judged(tank, [INSIDE], 0.0, beyond_s=100).consequence
    assert consequence.horizon_s == consequence.limits[0].horizon_s == 3700


@pytest.mark.parametrize(
    ("risk", "expected"), [(0.001, []), (0.002, ["ENVELOPE_AT_RISK"]), (0.5, ["ENVELOPE_BREACHED"])]
)
def test_stopping_part_way_is_held_to_the_same_risk(tank, risk, expected):
    outcome = judged(tank, [INSIDE], 0.0, partial=[("FV103", {0: Risk(risk)})])
    assert codes(outcome) == expected
    assert all(
        "stops after FV103, tank_temperature goes further or longer above" in f.message
        for f in outcome.findings
    )


def test_a_run_with_any_broken_member_is_not_sound():
    runs = [
        rollout(INSIDE),
        rollout(INSIDE, failed=True),
        rollout(INSIDE | {"peak": nan}),
        rollout(INSIDE, miss=nan),
    ]
    assert [Run(MAX, run).sound for run in runs] == [True, False, False, False]
    message = "The model diverged or ran out of steps for some, so the consequence is not known."
    assert Assessment.diverged("some") == Assessment((Finding.of(Code.NOT_EVALUABLE, "model", message),))


@pytest.mark.parametrize(
    ("member", "failed", "comparable"),
    [
        (RUNAWAY, True, True),
        (INSIDE | {"peak": 0}, True, False),
        (RUNAWAY | {"peak": nan}, False, False),
        (RUNAWAY | {"peak": inf}, True, False),
    ],
)
def test_no_action_may_diverge_only_after_it_has_left_the_envelope(member, failed, comparable):
    assert Run(MAX, rollout(RUNAWAY, member, failed=failed)).comparable is comparable


@pytest.mark.parametrize(
    ("member", "no_action", "by"),
    [
        (RUNAWAY, INSIDE, 10),
        (RUNAWAY, RESCUE, 8),
        (RESCUE, RUNAWAY, None),
        (RUNAWAY, RUNAWAY, None),
        (INSIDE | {"peak": 0}, INSIDE, None),
    ],
)
def test_harm_prevented_is_how_much_further_past_the_limit_than_no_action(tank, member, no_action, by):
    harm = harm_prevented(judged(tank, [member], 1.0, 1, no_action).consequence)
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


def test_each_limit_is_judged_on_its_own_row_and_harm_names_the_surest():
    limit = {"of": "T", "max": 1234.567, "recover_within": "10min"}
    profile = tank_with({f"envelope.{name}": dict(limit) for name in "abcde"})
    sides, slight = [Side(name, "max", 1234.567) for name in "abcde"], RUNAWAY | {"peak": 0.01234}
    whole = several([RESCUE] * 2, [INSIDE, RUNAWAY], [RUNAWAY] * 2, [slight] * 2, [RUNAWAY] * 2)
    idle = several([RUNAWAY] * 2, [INSIDE] * 2, [INSIDE] * 2, [slight | {"peak": 0.012}] * 2, [INSIDE] * 2)
    risks = dict(enumerate(map(Risk, (0.0, 0.5, 1.0, 1.0))))
    outcome = assess(
        profile, MoveRollouts(Run(sides, idle), Run(sides, whole), risks, [0, 1, 2, 2, 2]), "abde"
    )
    assert [o.status for o in outcome.consequence.limits] == [
        "rescued",
        "breached",
        "unreachable",
        "breached",
    ]
    assert outcome.findings[1].message.startswith(
        "d goes above its 1234.57 limit in 20 min, by up to 0.0123 ("
    )
    assert [warning[0] for warning in outcome.warnings] == ["a", "c"]
    assert harm_prevented(outcome.consequence).limit == "d"


def test_a_verdict_carries_everything_that_the_tiers_found(tank):
    outcome = judged(tank, [RESCUE], 0.0, no_action=RUNAWAY)
    approval = Finding.of(Code.APPROVAL_REQUIRED, "s", "m")
    verdict = conclude("p", [approval], outcome, ())
    assert (verdict.failed, verdict.warnings) == ((approval,), outcome.warnings)
    assert verdict.consequence == outcome.consequence
    assert conclude("p", [], None, ("T4",)).not_evaluated == ("T4",)


def test_only_a_move_that_may_be_made_has_a_time_to_undo_it():
    approval, step = (Finding.of(code, "s", "m") for code in (Code.APPROVAL_REQUIRED, Code.STEP_TOO_LARGE))
    verdicts = [conclude("p", failed, Assessment(undo_by_s=60), ()) for failed in ([], [approval], [step])]
    assert [verdict.model_dump().get("undo_by_s", "-") for verdict in verdicts] == [60, 60, "-"]


def test_a_safe_state_that_does_not_come_back_is_not_called_a_rescue(tank):
    outcome = judged(tank, [RUNAWAY, RESCUE], 0.0, no_action=RUNAWAY)
    [outlook] = outcome.consequence.limits
    assert (codes(outcome), outlook.status, outlook.holds) == ([], "no_worse", False)
    assert outcome.warnings[0].endswith("and may not come back. That is no worse than no action.")


def test_a_finding_says_what_it_supposes():
    outcome = Assessment.refused(Code.NOT_EVALUABLE, "s", "m.")
    assert [outcome.supposing(*clauses).findings[0].message for clauses in ((), ("a", "b"))] == [
        "m.",
        "If a and b: m.",
    ]


def test_the_excursion_is_the_typical_one_and_no_actions_where_the_move_has_no_path(tank):
    def excursion(*members, reached=(LIMIT,)):
        return excursion_of(tank, MAX, [0], reached, rollout(*members), rollout(*[RUNAWAY] * len(members)))

    assert [excursion(INSIDE), excursion(INSIDE, INSIDE, RUNAWAY), excursion(RESCUE)] == [0, 0, 13.3]
    assert excursion(RESCUE, reached=()) == excursion(RUNAWAY) == 267
    assert excursion(RUNAWAY | {"outside_s": 9000}) == 400


def test_less_excursion_ranks_first_then_clearing_the_hazard_and_only_then_the_score():
    def passed(score, **harm):
        consequence = Consequence(horizon_s=1, members=1, limits=(), **harm)
        return conclude("p", [], Assessment(consequence=consequence, score=score), ())

    verdicts = [
        passed(0.99, excursion=2, clears_hazard_in_s=5),
        passed(0.9, excursion=1),
        passed(0.8),
        passed(0.1, clears_hazard_in_s=0),
        passed(0.2, clears_hazard_in_s=900),
    ]
    assert [verdict.rank for verdict in ranked(verdicts)] == [5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("changes", "left_s", "status", "words"),
    [
        (
            {},
            390,
            "inside",
            "passes its limit in 6.5 min. A later move passes only because it may be outside for 10 min.",
        ),
        (
            NO_RECOVERY,
            0,
            "rescued",
            "is past its limit now. A later move passes only because it goes no further out.",
        ),
        ({}, 0, "unreachable", "is past its limit now, and this move cannot change that."),
    ],
)
def test_a_last_safe_moment_after_a_crossing_says_why(changes, left_s, status, words):
    assert later_than_crossing(tank_with(changes), left_s, LIMIT, status) == f"{LIMIT} {words}"


def test_a_peak_that_is_yet_to_come_is_not_given_as_the_present_excess(tank):
    outcome = judged(tank, [OUT_NOW | {"back_s": inf, "peak_s": 300.0}], 1.0, 1, sides=BOTH_SIDES[:1])
    assert "is below its 30 degC limit now, and by up to 5 degC in 5 min" in outcome.findings[0].message
