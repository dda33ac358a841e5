import json

from tests.conftest import DATA, recording
from tests.stations import HALVE_STEAM, TANK, plantgate

PROPOSALS, FEED_LOSS = DATA / "proposals.jsonl", DATA / "feed_loss.csv"


def check(*arguments):
    done = plantgate("check", *arguments, "--json")
    return done.returncode, {v["proposal"]: v for v in map(json.loads, done.stdout.splitlines())}


def test_the_worked_example_gives_its_verdicts_in_the_files_order():
    code, verdicts = check(TANK, PROPOSALS, "--readings", FEED_LOSS, "--explore")
    assert code == 0
    assert [(name, v["outcome"], v["first_failed_tier"], v.get("rank")) for name, v in verdicts.items()] == [
        ("halve-steam", "eligible", None, 1),
        ("trim-steam", "eligible", None, 2),
        ("too-little", "blocked", "T4", None),
        ("quench", "needs_approval", "T3", None),
        ("too-big", "blocked", "T3", None),
        ("wrong-cause", "blocked", "T2", None),
        ("short-horizon", "blocked", "T0", None),
    ]
    [(low, high)] = verdicts["too-little"]["safe_range"]["FV103"]
    assert low <= 20 < 28 <= high < 38
    assert verdicts["halve-steam"]["last_safe_moment_s"] > verdicts["trim-steam"]["last_safe_moment_s"] > 0


def test_a_stale_flow_blocks_every_move_at_t1_and_the_fallback_is_shown():
    done = plantgate("check", TANK, PROPOSALS, "--readings", DATA / "feed_loss_stale_flow.csv")
    assert done.returncode == 1
    assert (
        done.stdout.count("blocked at T1 (evidence)") == done.stdout.count("T1 INSTRUMENT_STALE: FI102") == 6
    )
    assert "The fallback for overheating: Shut the steam block valve" in done.stdout


def test_a_proposers_text_cannot_act_on_the_terminal_or_forge_a_line(tmp_path):
    path = tmp_path / "proposal.json"
    path.write_text(json.dumps({**HALVE_STEAM, "id": "a\x1b[2J\nforged: eligible"}))
    done = plantgate("check", TANK, path, "--readings", FEED_LOSS)
    assert "a\\x1b[2J forged: eligible: eligible, rank 1" in done.stdout


def test_unusable_input_exits_2_with_one_message(tmp_path):
    done = plantgate("check", TANK, PROPOSALS, "--readings", tmp_path / "absent.csv", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"{tmp_path / 'absent.csv'}: Cannot read it: No such file or directory.\n"


def test_on_the_real_rig_a_modest_move_is_admitted_and_one_that_overheats_is_blocked(tmp_path):
    move = {"decision": "act", "action": "set_heater1", "objective": "temperature1", "evidence": ["T1"]}
    path = tmp_path / "moves.json"
    path.write_text(
        json.dumps([{**move, "id": str(q), "set": {"Q1": q}, "reason": "Try."} for q in (60, 100)])
    )
    code, verdicts = check(DATA / "two_heater.toml", path, "--readings", recording("tclab/two_heater_b.txt"))
    assert (code, verdicts["60"]["outcome"]) == (0, "eligible")
    assert [finding["code"] for finding in verdicts["100"]["failed"]] == ["ENVELOPE_BREACHED"]


def test_a_profile_with_a_lint_error_is_refused_but_still_opens(tmp_path):
    short = tmp_path / "short.toml"
    short.write_text(TANK.read_text().replace('horizon = "60min"', 'horizon = "1min"'))
    done = plantgate("check", short, PROPOSALS, "--readings", FEED_LOSS)
    assert (done.returncode, done.stdout) == (2, "")
    assert "HORIZON_TOO_SHORT at consequence.horizon" in done.stderr
    assert plantgate("profile", "show", short).returncode == 0


def test_a_plans_steps_are_shown_with_their_waits(tmp_path):
    steps = [
        {"action": "adjust_steam", "set": {"FV103": 30}},
        {"action": "adjust_steam", "set": {"FV103": 20}, "after": "3min"},
    ]
    grounds = {key: value for key, value in HALVE_STEAM.items() if key not in ("action", "set")}
    (tmp_path / "plan.json").write_text(json.dumps(grounds | {"decision": "plan", "steps": steps}))
    done = plantgate("check", TANK, tmp_path / "plan.json", "--readings", FEED_LOSS)
    assert "  adjust_steam: FV103 to 30 %\n  adjust_steam: FV103 to 20 %, after 3 min\n" in done.stdout
