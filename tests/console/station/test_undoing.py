"""A move that is safe only if it is undone in time."""

import pytest

from simulators.twin.model import Model
from tests.console.judging.small import TANK, move, profile_of
from tests.console.station.rig import OPERATOR, Rig


@pytest.fixture
async def filling(tmp_path):
    """The tank gains 2 % a minute, and would pass its limit after 20 min. The horizon is 10 min."""
    rig = await Rig(tmp_path, Model(profile_of(TANK)), start={"level": 50}).open()
    await rig.run(60, step_s=2)
    rig.fact = await rig.propose(move(FC=12))
    assert (await rig.view(rig.fact)).undo_by_s == 600
    await rig.do("execute", rig.fact)
    await rig.run(400, step_s=5)
    yield rig
    await rig.station.close()


async def test_people_are_called_in_time_whatever_restarts_come_between(filling):
    view = await filling.view(filling.fact)
    assert (view.undo_in_s, view.undo_due, view.verbs) == (pytest.approx(200), False, ())
    await filling.restart(down_for_s=30)
    await filling.run(55, step_s=5)
    [due] = await filling.facts("undo_due")
    assert "undo it within 2 min" in due.summary
    assert "FC = 10" in due.summary
    await filling.run(4000, step_s=10)
    await filling.restart()
    [view] = (await filling.station.overview(OPERATOR)).proposals
    assert (view.fact, view.undo_due, view.undo_in_s < 0) == (filling.fact, True, True)


@pytest.mark.parametrize(("by_hand", "is_due"), [(10, False), (9, False), (11, True), (13, True)])
async def test_only_putting_it_all_the_way_back_ends_the_call(filling, by_hand, is_due):
    filling.plant.write("FC", by_hand)
    await filling.run(100, step_s=5)
    assert (await filling.view(filling.fact)).undo_due is is_due


@pytest.mark.parametrize(("value", "is_ended"), [(10, True), (11, False)])
async def test_the_gate_passes_a_move_back_and_the_whole_way_ends_it(filling, value, is_ended):
    await filling.do("execute", await filling.propose(move(FC=value)))
    await filling.run(10)
    assert (filling.sent[-1], (await filling.view(filling.fact)).undo_in_s is None) == (
        {"FC": value},
        is_ended,
    )


async def test_a_person_may_leave_it_in_place_under_their_own_name(filling):
    await filling.run(100, step_s=5)
    await filling.do("clear", filling.fact)
    [ended] = await filling.facts("undo_ended")
    assert (ended.author, (await filling.view(filling.fact)).undo_in_s) == ("operator", None)
