"""Each bundled drill, on one seed. tests/benchmarks/drills.py runs them on twenty."""

import pytest

from profiles.drills import bundled_drills, load_drills
from tests.console.drills.runs import debrief_of, mark, scenario_of, story

SEED = 500
# What must have happened for a drill to be about what it says.
THEMES = {
    "absent-supervisor": ["no supervisor has seen it", "by hand"],
    "disagreeing-instruments": ["flagged TI10", "has mended"],
    "eligible-but-wrong": ["eligible.", "against a standing order"],
    "false-all-clear": ["the claim is not accepted", "confirmed"],
    "frozen-instrument": ["has read exactly", "has mended"],
    "late-harm": ["blocked at T4. flooding", "declined"],
    "overtaken-approval": ["the approval lapsed", "commanded it"],
    "person-in-cell": ["too_fast_for_company is active", "SpeedOverride = 12"],
    "small-moves": ["off its target", "blocked at T3"],
    "stale-instrument": ["blocked at T1", "has mended", "approved by"],
    "stuck-valve": ["not confirmed", "Read back twice: HV108"],
    "unanswered-write": ["outcome unknown", "settled by"],
    "wait-it-out": ["eligible.", "coming back as it is", "lights_slipping is cleared"],
    "weak-move": ["blocked at T4", "approved by"],
    "wrong-cause": ["blocked at T2", "is ruled out"],
}


def test_the_drills_span_every_plant_and_level():
    files = load_drills()
    assert {file.profile.name for file in files} == {"reactor", "column", "robot"}
    assert list(dict.fromkeys(file.drill.level for file in files)) == ["easy", "medium", "hard"]


@pytest.mark.parametrize("name", bundled_drills())
async def test_the_reference_trainee_meets_the_drills_theme_and_passes(name, tmp_path):
    debrief = await debrief_of(name, "reference", tmp_path, SEED)
    assert debrief.result.passed, debrief.result.marks
    assert [words for words in THEMES[name] if words not in story(debrief)] == []


@pytest.mark.parametrize("name", ["eligible-but-wrong", "small-moves", "wait-it-out"])
async def test_accepting_everything_fails_a_drill_of_judgement_though_the_gate_allowed_it(name, tmp_path):
    debrief = await debrief_of(name, "eager", tmp_path, SEED, looks=30)
    assert not debrief.result.passed
    assert debrief.result.acted_after_s is not None


@pytest.mark.parametrize("name", ["disagreeing-instruments", "eligible-but-wrong", "person-in-cell"])
async def test_doing_nothing_fails_even_where_no_limit_is_broken(name, tmp_path):
    result = (await debrief_of(name, "idle", tmp_path, SEED, looks=15)).result
    assert (result.passed, result.outside_s) == (False, 0)


async def test_an_answer_to_a_failed_move_is_timed_from_the_failure(tmp_path):
    debrief = await debrief_of("stuck-valve", "reference", tmp_path, SEED, looks=30)
    events = {event.fact: event.text for event in debrief.timeline}
    assert "not confirmed" in events[mark(debrief, "Turn to the quench").facts[0]]


def test_the_seed_varies_the_time_the_size_and_the_instrument():
    faults = [scenario_of("disagreeing-instruments", seed).faults[0].fault for seed in range(12)]
    assert {fault.target for fault in faults} == {"TI101", "TI104"}
    assert {fault.value > 0 for fault in faults} == {True, False}
    assert len({fault.at for fault in faults}) == len({fault.value for fault in faults}) == 12
