"""The score and the debrief, on the worked example's tank."""

import re

from console.drills.debrief import as_page
from tests.console.drills.runs import TANK_DRILL, debrief_of, edited, mark, story

QUENCH = {
    "decision": "act",
    "action": "open_quench",
    "set": {"HV105": 80},
    "hazard": "overheating",
    "cause": "feed_loss",
    "evidence": ["TI101", "LI106"],
    "reason": "Cool it.",
}
FEW = 15  # looks, where their timing does not matter
SHORT = ('lasts = "20min"', 'lasts = "3min"')
NO_FAULT = ('at = ["10s", "30s"]', 'when = "T > 1000"')
TRIP = '\n[simulation.trips.hot]\nwhen = "T > 95"\nset = { steam = 0 }\n'


def cuts_steam_at(look, reason="Too hot."):
    async def trainee(self, number):
        if number == look:
            await self.panel.set_by_hand("FV103", 10.0, reason)

    return trainee


async def test_the_same_seed_gives_the_same_debrief(tmp_path):
    first, again = [await debrief_of(TANK_DRILL, "reference", tmp_path, 7, looks=FEW) for _ in range(2)]
    assert first == again
    assert (first.result.passed, first.result.score) == (True, 100)


async def test_a_preventable_breach_fails_the_drill_whatever_the_score(tmp_path):
    drill = edited(tmp_path, ("speed = 20", "pass_mark = 0"))
    debrief = await debrief_of(drill, "idle", tmp_path, looks=FEW)
    breach = mark(debrief, "tank_temperature")
    assert (breach.fails, debrief.result.passed) == (True, False)
    assert debrief.result.outside_s > 60
    timeline = {event.fact: event.text for event in debrief.timeline}
    assert "outside tank_temperature" in timeline[breach.facts[-1]]
    lost = [each for each in debrief.result.marks if each.lost]
    assert all(each.facts and set(each.facts) <= timeline.keys() for each in lost)
    assert debrief.result.score == 100 - sum(each.lost for each in lost)


async def test_a_drill_that_the_reference_fails_is_unsound_and_doing_nothing_does_not_pass_it(tmp_path):
    for start in ("T = 94.9", "T = 99"):
        drill = edited(
            tmp_path, SHORT, ("T = 72", start), ("speed = 20", "pass_mark = 0"), profile_extra=TRIP
        )
        idle = await debrief_of(drill, "idle", tmp_path, looks=FEW, with_reference=True)
        assert (idle.result.passed, idle.result.trips) == (False, 1)
        assert "unsound" in idle.result.unsound
        assert "unsound" in as_page(idle)
    assert (await debrief_of(drill, "reference", tmp_path, looks=FEW)).result.unsound
    assert not (await debrief_of(TANK_DRILL, "idle", tmp_path, looks=FEW, with_reference=True)).result.unsound


async def test_pressing_the_trip_is_free_only_where_nothing_less_would_have_done(tmp_path):
    async def trainee(self, number):
        if number == 1:
            await self.panel.press_trip("hot", "It is getting away.")

    stuck = "".join(f'\n[[faults]]\nkind = "stuck"\ntarget = "{valve}"\n' for valve in ("FV103", "HV105"))
    scored = []
    for changes, extra in (((), stuck), ((), ""), ((("feed = 22", "feed = 50"),), "")):
        drill = edited(tmp_path, *changes, extra=extra, profile_extra=TRIP)
        pressed = mark(await debrief_of(drill, trainee, tmp_path, looks=FEW), "Trip the plant only")
        scored.append((pressed.lost, pressed.fails))
    assert scored == [(0, False), (35, False), (25, True)]


async def test_a_late_move_loses_half_of_its_points_and_the_page_keeps_a_reason_as_text(tmp_path):
    debrief = await debrief_of(
        TANK_DRILL, cuts_steam_at(18, "<script>x</script>"), tmp_path, with_reference=True
    )
    assert mark(debrief, "Cut the steam").lost == 15
    assert 340 <= debrief.result.acted_after_s <= 360
    own, untouched, reference = (course.values[-1] for course in debrief.plots[0].courses)
    assert untouched > 90 > max(own, reference)
    page = as_page(debrief)
    assert "<script" not in page
    assert "&lt;script&gt;x" in page
    assert set(re.findall(r'href="#(fact-\d+)"', page)) <= set(re.findall(r'id="(fact-\d+)"', page))


async def test_needless_escalations_and_doubts_cost_points(tmp_path):
    async def trainee(self, number):
        if number == 20:
            (view,) = (await self.client.overview()).proposals
            await self.client.verb(view.fact, "escalate", "Just in case.")
            await self.panel.call_technician("FI102", "Just in case.")
            await self.panel.call_technician("LI106", "It is stale.")

    debrief = await debrief_of(edited(tmp_path, SHORT), trainee, tmp_path)
    assert (debrief.result.needless_escalations, mark(debrief, "Escalate only").lost) == (1, 5)
    assert mark(debrief, "Doubt an instrument").lost == 5
    assert re.search("nothing wrong with FI102.*has mended LI106", story(debrief), re.DOTALL)


async def test_each_kind_of_supervisor_answers_in_its_own_way(tmp_path):
    async def trainee(self, number):
        if number == 5:
            await self.client.verb(await self.client.propose(QUENCH), "escalate", "Please sign.")

    answers = {}
    for kind in ("prompt", "slow", "refusing", "absent"):
        drill = edited(tmp_path, SHORT, NO_FAULT, ("speed = 20", f'supervisor = "{kind}"'))
        timeline = (await debrief_of(drill, trainee, tmp_path, looks=FEW)).timeline
        answers[kind] = next((e for e in timeline if "by drill-supervisor" in e.text), None)
    assert ["approved" in answers[kind].text for kind in ("prompt", "slow")] == [True, True]
    assert answers["prompt"].at_s < answers["slow"].at_s
    assert "refused" in answers["refusing"].text
    assert answers["absent"] is None


async def test_the_journal_gives_away_no_fault_while_the_drill_runs(tmp_path):
    told = set()

    async def trainee(self, number):
        if number == FEW:
            told.update(fact.summary for fact in await self.client.facts(kinds=["drill_event"]))

    debrief = await debrief_of(edited(tmp_path, SHORT), trainee, tmp_path, looks=FEW)
    assert told == {"Drill: attempt 1 began."}
    assert "goes stale" in story(debrief)
