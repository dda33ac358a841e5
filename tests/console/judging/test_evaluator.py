import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.gate.ranking import ranked
from console.records.snapshot import HazardState, ProposalContext, Snapshot
from profiles.loading import restore_profile
from profiles.rules import holds
from tests.conftest import DATA
from tests.console.gate.cases import HALVE, HOT, QUENCH, ROUTINE, tank_with
from tests.console.judging.plants import CALM, Bench, codes

EXAMPLES = [json.loads(line) for line in (DATA / "proposals.jsonl").read_text().splitlines()]
MERIT = {"blocked": 0, "needs_approval": 1, "eligible": 2}


@pytest.fixture(scope="module")
def hot(tank):
    return Bench(tank).replay()


def steam(value, base=HALVE):
    return base | {"set": {"FV103": value}}


def wait(at_most):
    return {"decision": "wait", "reason": "r", "until": "TI101 < 70", "at_most": at_most}


def judged(bench):
    verdicts = ranked(bench.evaluator().verdicts([(bench.read(raw), ProposalContext()) for raw in EXAMPLES]))
    return {verdict.proposal: verdict.model_dump() for verdict in verdicts}


def test_the_worked_example_gives_the_published_verdicts(hot):
    verdicts = judged(hot)
    assert {name: (v["outcome"], v["first_failed_tier"], v.get("rank")) for name, v in verdicts.items()} == {
        "halve-steam": ("eligible", None, 1),
        "trim-steam": ("eligible", None, 2),
        "quench": ("needs_approval", "T3", None),
        "short-horizon": ("blocked", "T0", None),
        "wrong-cause": ("blocked", "T2", None),
        "too-big": ("blocked", "T3", None),
        "too-little": ("blocked", "T4", None),
    }
    assert all(("consequence" in v) == ("T4" not in v["not_evaluated"]) for v in verdicts.values())
    assert list(verdicts["short-horizon"]["not_evaluated"]) == ["T1", "T2", "T3", "T4"]


def test_a_stale_flow_blocks_everything_at_t1(tank):
    verdicts = judged(Bench(tank).replay("feed_loss_stale_flow.csv"))
    del verdicts["short-horizon"]
    message = "FI102 (Feed flow) was last current 90 s ago; the limit is 10 s."
    assert {(v["first_failed_tier"], v["failed"][0]["message"]) for v in verdicts.values()} == {
        ("T1", message)
    }


def test_a_small_move_on_a_calm_plant_passes_within_ten_seconds(tank):
    assert Bench(tank).hold(CALM, 10).verdict(steam(42, ROUTINE)).outcome == "eligible"


def test_a_stored_snapshot_gives_the_same_verdict(hot):
    stored = Snapshot.model_validate_json(hot.snapshot().model_dump_json())
    assert hot.judge.evaluator_for(stored).verdict(hot.read(HALVE)) == hot.verdict(HALVE)


PROPOSALS = st.builds(steam, st.integers(0, 100)) | st.builds(
    lambda value: QUENCH | {"set": {"HV105": value}}, st.integers(0, 100)
)


@given(raw=PROPOSALS, approved=st.booleans())
def test_there_is_no_score_without_five_passes(hot, raw, approved):
    verdict = hot.evaluator().verdict(hot.read(raw), ProposalContext(approved=approved)).model_dump()
    assert ("score" in verdict) == (not verdict["failed"] and not verdict["not_evaluated"])


@given(raw=PROPOSALS, confidence=st.floats(0, 1), reason=st.text(min_size=1).map("approved: {}".format))
def test_confidence_and_reason_change_nothing(hot, raw, confidence, reason):
    assert hot.verdict(raw | {"confidence": confidence, "reason": reason}) == hot.verdict(raw)


@given(raw=PROPOSALS, order=st.permutations(list(CALM)), problem=st.sampled_from(["STALE", "BAD", "FROZEN"]))
def test_an_unhealthier_instrument_never_improves_a_verdict(hot, raw, order, problem):
    plant, hazard = hot.snapshot(), hot.profile.hazards["overheating"]
    merits = [MERIT[hot.verdict(raw).outcome]]
    for name in order:
        readings = plant.readings | {name: replace(plant.readings[name], problem=f"INSTRUMENT_{problem}")}
        values = {tag: reading.trusted for tag, reading in readings.items()}
        causes = {key: holds(cause.when, values) for key, cause in hazard.causes.items()}
        hazards = {"overheating": HazardState(active=holds(hazard.when, values), causes=causes)}
        plant = plant.model_copy(update={"readings": readings, "hazards": hazards})
        merits.append(MERIT[hot.judge.evaluator_for(plant).verdict(hot.read(raw)).outcome])
    assert merits == sorted(merits, reverse=True)
    assert merits[-1] == 0


def test_what_cannot_be_predicted_is_blocked(hot, tank):
    plant, halve = hot.snapshot(), hot.read(HALVE)
    unreadable = plant.readings | {"HV105": replace(plant.readings["HV105"], problem="INSTRUMENT_BAD")}
    for change, code in [
        ({"readings": unreadable}, "NOT_EVALUABLE"),
        ({"estimate": None}, "NOT_EVALUABLE"),
        (
            {"estimate": plant.estimate.gaussian(plant.estimate.mean[:2], plant.estimate.spread)},
            "NOT_EVALUABLE",
        ),
        ({"estimate": replace(plant.estimate, untrusted="Nothing fits.")}, "MODEL_UNTRUSTED"),
    ]:
        assert codes(hot.judge.evaluator_for(plant.model_copy(update=change)).verdict(halve)) == [code]
    assert codes(Bench(tank_with({"envelope": None})).replay().verdict(HALVE)) == ["NOT_EVALUABLE"]


def test_a_runaway_that_would_grow_without_bound_can_still_be_rescued():
    rate = "cold_flow / volume * (inlet - T) + heating * opening + max(T - 92, 0) ** 2"
    bench = Bench(tank_with({"model.states.T.rate": rate})).replay()
    assert codes(bench.verdict(HALVE)) == []
    assert codes(bench.verdict(steam(38))) == ["NOT_EVALUABLE"]


def test_a_model_that_diverges_is_not_evaluable():
    rate = "cold_flow / volume * (inlet - T) + heating * opening + 0 * sqrt(steam - 25)"
    assert codes(Bench(tank_with({"model.states.T.rate": rate})).replay().verdict(HALVE)) == ["NOT_EVALUABLE"]


def test_a_move_must_pass_whether_or_not_an_unknown_write_lands(hot):
    assert hot.verdict(QUENCH, held={"FV103": 20}).outcome == "needs_approval"
    verdict = hot.verdict(QUENCH, held={"FV103": 100})
    assert codes(verdict) == ["APPROVAL_REQUIRED", "ENVELOPE_BREACHED"]
    assert verdict.failed[1].message.startswith("If the unknown write to FV103 lands")


def test_no_move_takes_credit_for_a_write_that_was_found_not_to_have_worked(tank):
    quenching = Bench(tank).replay().hold(HOT | {"HV105": 50}, 1)
    assert quenching.verdict(steam(38)).outcome == "eligible"
    [finding] = quenching.verdict(steam(38), astray={"HV105": 0}).failed
    assert finding.message.startswith("If HV105 is stuck: tank_temperature goes above")
    assert quenching.verdict(HALVE, astray={"HV105": 0}).outcome == "eligible"
    trusting, doubting = quenching.evaluator(), quenching.evaluator(astray={"HV105": 0})
    assert [evaluator.gauges()[0].leaves_in_s is None for evaluator in (trusting, doubting)] == [True, False]
    assert [max(h.forecast(None).series[0].no_action.high) > 90 for h in (trusting, doubting)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("order", "passes"), [(["HV105", "FV103"], True), (["FV103", "HV105"], False)])
def test_the_order_of_writes_decides_whether_stopping_part_way_is_safe(order, passes):
    profile = tank_with(
        {
            "actions.adjust_steam.actuators": order,
            "actions.adjust_steam.max_step": None,
            "actions.adjust_steam.max_travel": None,
        }
    )
    verdict = Bench(profile).replay().verdict(HALVE | {"set": {"FV103": 60, "HV105": 100}})
    assert codes(verdict) == ([] if passes else ["ENVELOPE_BREACHED"])


def test_a_limit_with_no_path_from_the_action_only_warns():
    verdict = Bench(tank_with({"envelope.feed": {"of": "feed", "min": 30}})).replay().verdict(HALVE)
    assert verdict.outcome == "eligible"
    assert "feed is below its 30 limit now" in verdict.warnings[0]


@pytest.mark.parametrize(
    ("rule", "blocked"),
    [
        ("LI106 > 90", True),  # the model does not know it, so the move may raise it
        ("LI106 > 90 and HV105 > 5", False),
        ("LI106 > 50", True),
        ("FV103 < 39 and LI106 > 0", True),
        ("TI101 > 200", False),
        ("TI101 > 80", True),
    ],
)
def test_a_limit_counts_when_its_rule_holds_now_after_the_move_or_on_the_way(rule, blocked):
    bench = Bench(tank_with({"envelope.tank_temperature.applies_when": rule})).replay()
    assert codes(bench.verdict(steam(38))) == (["ENVELOPE_BREACHED"] if blocked else [])


def test_the_safe_range_is_what_passes_and_no_more(hot):
    found = hot.evaluator().explore(hot.read(steam(38)))
    [(low, high)] = found.safe_range["FV103"]
    assert (low, found.last_safe_moment_s) == (10, None)
    assert [hot.verdict(steam(v)).outcome for v in (low, high, high + 0.2)] == [
        "eligible",
        "eligible",
        "blocked",
    ]
    assert high - 2.1 < found.nearest["FV103"] < high
    assert hot.verdict(steam(found.best["FV103"])).score >= hot.verdict(HALVE).score


def test_the_best_value_leaves_people_time_to_think():
    bench = Bench(
        tank_with(
            {
                "targets.product_temperature.value": 95,
                "envelope.tank_temperature.max": 81,
                "envelope.tank_temperature.recover_within": None,
            }
        )
    ).replay()
    found = bench.evaluator().explore(bench.read(HALVE))
    assert bench.evaluator().last_safe_moment_s(bench.read(steam(found.best["FV103"]))) >= 175


def test_the_safe_range_may_have_a_gap():
    profile = tank_with({"envelope.chatter": {"of": "abs(steam - 20)", "min": 3}})
    [below, above] = (
        (bench := Bench(profile).replay()).evaluator().explore(bench.read(HALVE)).safe_range["FV103"]
    )
    assert (below, above[0]) == ((10, 17), 23)


def test_nothing_is_safe_on_a_stale_instrument(tank):
    bench = Bench(tank).replay("feed_loss_stale_flow.csv")
    found = bench.evaluator().explore(bench.read(HALVE))
    assert (found.safe_range, found.last_safe_moment_s, found.nearest) == ({"FV103": ()}, None, None)


def test_a_wait_may_not_outlast_the_last_safe_moment(hot, tank):
    moment_s = hot.evaluator().last_safe_moment_s(hot.read(steam(10)))
    assert 600 < moment_s < 1800
    assert hot.verdict(wait(f"{moment_s - 5}s")).outcome == "eligible"
    assert codes(hot.verdict(wait("45min"))) == codes(hot.verdict(wait("3h"))) == ["UNSAFE_DELAY"]
    assert (
        hot.evaluator().verdict(hot.read(wait("45min")), ProposalContext(waited_s=2600)).outcome == "eligible"
    )
    assert Bench(tank).hold(CALM).verdict(wait("3h")).outcome == "eligible"


def test_asking_a_person_is_never_blocked_even_with_no_readings(tank):
    ask = {"decision": "ask_human", "reason": "r", "question": "Is it on?", "evidence": ["FI102"]}
    assert Bench(tank).verdict(ask).outcome == "eligible"


def test_a_false_stop_says_what_is_still_true(hot):
    verdict = hot.verdict({"decision": "stop_success", "reason": "r", "hazard": "overheating"})
    assert codes(verdict) == ["STOP_UNSUPPORTED"]
    assert "product_temperature is about 73" in verdict.warnings[0]


def test_capabilities_list_blocked_actions_apart_and_forbidden_ones_not_at_all(hot, tank):
    def shown(bench, role="advisor"):
        found = bench.evaluator().capabilities(role)
        return [a.name for a in found.actions], {a.name: a.code for a in found.unavailable}

    assert shown(hot) == (["adjust_steam", "open_quench"], {})
    assert shown(hot, "engineer") == ([], {})
    assert shown(Bench(tank).hold(CALM)) == (["adjust_steam"], {"open_quench": "HAZARD_NOT_ACTIVE"})
    assert shown(Bench(tank).replay("feed_loss_stale_flow.csv"))[1]["adjust_steam"] == "INSTRUMENT_STALE"
    assert shown(Bench(tank_with({"actions.open_quench.proposers": ["operator"]})).replay()) == (
        ["adjust_steam"],
        {},
    )
    [bounds] = hot.evaluator().capabilities("advisor").actions[0].actuators
    assert (bounds.now, bounds.min, bounds.max) == (40, 10, 70)


def test_the_forecast_and_the_gauges_agree_with_the_verdict(hot):
    evaluator, halve = hot.evaluator(), hot.read(HALVE)
    series, outlook = (
        evaluator.forecast(halve.moves[0]).series[0],
        evaluator.verdict(halve).consequence.limits[0],
    )
    assert max(series.no_action.high) == pytest.approx(outlook.no_action.worst, abs=0.01)
    assert series.with_action.middle[-1] == pytest.approx(60.7, abs=2)
    limit, target = evaluator.gauges()
    assert (limit.inside, target.inside, limit.value) == (True, False, pytest.approx(73.8, abs=0.3))
    assert limit.leaves_in_s == pytest.approx(19 * 60, rel=0.2)


@pytest.mark.parametrize(("jacket", "undo_min"), [(300, 1.909), (290, 2.231)])
def test_the_last_safe_moment_matches_the_textbook_reactors_undo_times(jacket, undo_min):
    reaction = "7.2e10 * exp(-8750 / T) * c"
    table = {
        "format": 1,
        "name": "textbook",
        "version": "1",
        "actuators": {"TC": {"range": [280, 320], "drives": "Tc"}},
        "model": {
            "time_unit": "min",
            "states": {
                "c": {"value": 0.87725295, "rate": f"1 - c - {reaction}"},
                "T": {"value": 324.475443, "rate": f"350 - T + (5e4 * {reaction} + 500 * (Tc - T)) / 239"},
            },
        },
        "consequence": {"horizon": "10min", "members": 1},
        "envelope": {"hot": {"of": "T", "max": 350}},
        "targets": {"cold": {"of": "T", "value": 324, "tolerance": 1, "responses": ["undo"]}},
        "actions": {"undo": {"actuators": ["TC"], "authority": "operator", "reversible": True}},
    }
    bench = Bench(restore_profile(json.dumps(table))).hold({"TC": 305}, 1)
    undo = {"decision": "act", "reason": "r", "action": "undo", "objective": "cold", "set": {"TC": jacket}}
    assert bench.evaluator().last_safe_moment_s(bench.read(undo)) / 60 == pytest.approx(undo_min, abs=0.005)
