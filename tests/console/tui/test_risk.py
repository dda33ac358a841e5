"""What T4 says of risk and of undoing, as it reads on an 80 by 24 screen."""

from console.records.verdicts import Exploration
from console.tui.wording.verdicts import safe_range
from tests.console.judging.small import KILN, TANK, bench_of, move
from tests.console.tui import views
from tests.console.tui.fixed import FixedStation, at_console


def shown(verdict):
    fields = {name: value for name, value in verdict if name not in ("proposal", "failed")}
    view = views.proposal(4, "FC: FC 10 → 12", *verdict.failed, **fields)
    return at_console(FixedStation(views.overview(view)).client())


async def test_the_time_to_undo_a_move_and_its_risk_are_on_the_main_screen():
    async with shown(bench_of(TANK).hold({"LI": 50, "FC": 10}, 60).verdict(move(FC=12))) as person:
        await person.sees("Undo this move within 10 min", "risk under 1 in 100,000")


async def test_a_move_blocked_for_its_risk_gives_it_in_words():
    bench = bench_of(KILN, {"model.states.T.drift": 0.3}).hold({"TI": 60, "HC": 40}, 60)
    async with shown(bench.verdict(move(HC=53))) as person:
        await person.sees("risk about 1 in", "1 in 1,000")


def test_an_enumerations_safe_range_is_given_by_its_labels():
    ranges, choices = {"MODE": ((0, 0), (2, 2))}, {"MODE": ("Off", "Run / Slow")}
    found = Exploration(safe_range=ranges, safe_choices=choices, last_safe_moment_s=None)
    assert safe_range(found, {}).plain == "Safe range MODE Off or Run / Slow"


async def test_a_note_is_shown_though_nothing_was_predicted():
    basis = views.proposal(4, views.QUENCH, warnings=("It rests on the stated basis.",))
    question = basis.model_copy(update={"decision": "ask_human", "warnings": ("Respond before then.",)})
    for view in (basis, question):
        async with at_console(FixedStation(views.overview(view)).client()) as person:
            await person.sees(view.warnings[0])
