import pytest

from console.records.refusals import Conflict, Unavailable
from plant_adapters.interface import Answer, Delivery
from tests.console.station.rig import OPERATOR, example, routine

BOTH_VALVES = ('actuators = ["FV103"]', 'actuators = ["FV103", "HV105"]')


async def executed(rig, record):
    fact = await rig.propose(record)
    await rig.do("execute", fact)
    return fact


async def test_sent_confirmed_and_effective_are_separate_facts(hot):
    fact = await executed(hot, example("halve-steam"))
    progress = []
    for _ in range(60):
        view = await hot.view(fact)
        progress.append((view.state, view.effect))
        await hot.run(1)
    assert list(dict.fromkeys(progress)) == [("sent", None), ("confirmed", "pending"), ("confirmed", "met")]
    assert await hot.kinds(fact) == ["proposed", "judged", "judged", "intent", "sent", "confirmed", "effect"]
    assert hot.sent == [{"FV103": 20}]


async def test_a_read_only_station_judges_as_ever_and_never_writes(make_rig):
    rig = await make_rig(allow_writes=False)
    fact = await rig.propose(routine(41))
    assert (await rig.view(fact)).outcome == "eligible"
    with pytest.raises(Conflict, match="read-only"):
        await rig.do("execute", fact)
    assert rig.sent == []


async def test_the_second_judgement_sees_a_fault_that_no_poll_has_brought(calm):
    fact = await calm.propose(routine(41))
    calm.fault("bad", "FI102")
    calm.plant.advance(1)
    await calm.do("execute", fact)
    assert (await calm.kinds(fact))[-1] == "execution_stopped"
    assert (await calm.codes(fact), calm.sent) == (["INSTRUMENT_BAD"], [])


async def test_an_actuator_moved_just_before_the_command_stops_it(calm):
    fact = await calm.propose(routine(41))
    calm.plant.write("FV103", 38)
    calm.plant.advance(1)
    with pytest.raises(Conflict, match="superseded"):
        await calm.do("execute", fact)


async def test_the_read_covers_what_the_gate_needs_and_what_the_proposal_cites(make_rig):
    rig = await make_rig(extra="[instruments.PI9]\nrange = [0, 9]\n[instruments.PI8]\nrange = [0, 9]")
    fact, read_now, asked = (
        await rig.propose(routine(41, evidence=["TI101", "FI102", "PI9"])),
        rig.adapter.read_now,
        [],
    )

    async def note(tags):
        asked.append(set(tags))
        return await read_now(tags)

    rig.adapter.read_now = note
    await rig.do("execute", fact)
    assert asked[0] == rig.model.profile.tags.keys() - {"PI8"}
    assert (await rig.facts("judged"))[-1].data["at_execution"]


async def test_one_action_is_in_flight_at_a_time(hot):
    quench = await hot.approved(example("quench"))
    await executed(hot, example("trim-steam"))
    with pytest.raises(Conflict, match="in flight"):
        await hot.do("execute", quench)


async def test_a_value_that_the_controller_puts_back_is_not_confirmed(calm):
    fact = await executed(calm, routine(42))
    await calm.run(1)
    calm.plant.write("FV103", 40)
    await calm.run(5)
    [outcome] = await calm.facts("confirmed", "not_confirmed")
    assert (outcome.kind, outcome.data["found"]) == ("not_confirmed", {"FV103": 40})
    assert (await calm.view(fact)).effect is None


async def test_a_controller_that_has_just_stopped_confirms_nothing(calm):
    fact = await calm.propose(routine(42))
    calm.fault("controller_stopped")
    await calm.do("execute", fact)
    await calm.run(20)
    assert await calm.state(fact) == "unknown"


async def test_a_refused_write_is_not_said_to_have_been_sent_and_stops_the_rest(make_rig):
    rig = await make_rig(BOTH_VALVES)

    async def refuse(command):
        rig.sent.append(command.values)
        return Answer(Delivery.REFUSED, "BadNotWritable")

    rig.adapter.send = refuse
    fact = await executed(rig, routine(41) | {"set": {"HV105": 1, "FV103": 41}})
    assert rig.sent == [{"FV103": 41}]
    assert (await rig.kinds(fact))[-2:] == ["intent", "not_confirmed"]
    assert "Not sent: HV105" in (await rig.view(fact)).timeline[-1].summary


async def test_a_value_that_does_not_fit_the_node_is_stopped_before_any_intent(calm):
    calm.adapter.as_stored = lambda actuator, value: None
    fact = await executed(calm, routine(41.5))
    assert "intent" not in await calm.kinds(fact)
    [stopped] = await calm.facts("execution_stopped")
    assert (stopped.author, stopped.data["reason"]) == ("operator", "Time to execute.")
    assert stopped.data["detail"] == "The controller's data type for FV103 cannot hold 41.5."


async def test_silence_is_unknown_and_holds_the_actuator_until_a_person_settles_it(calm):
    calm.fault("no_answer", "FV103")
    fact = await executed(calm, routine(42))
    await calm.restart()
    await calm.run(30)
    other = await calm.propose(routine(39))
    assert (await calm.state(fact), await calm.codes(other)) == ("unknown", ["ACTUATOR_HELD"])
    with pytest.raises(Conflict, match="read-back says otherwise"):
        await calm.do("settle", fact, landed=True)
    await calm.do("settle", fact)
    await calm.run(3)
    assert (await calm.state(fact), await calm.codes(other)) == ("not_confirmed", [])
    assert len(calm.sent) == 1


async def test_a_write_that_lands_late_settles_itself(calm):
    calm.fault("no_answer", "FV103", value=8)
    fact = await executed(calm, routine(42))
    await calm.run(30)
    view = await calm.view(fact)
    assert (view.state, view.effect) == ("confirmed", "met")
    assert await calm.facts("outside_change") == []


async def test_a_late_first_write_does_not_confirm_a_move_of_two(make_rig):
    rig = await make_rig(BOTH_VALVES)
    rig.fault("no_answer", "FV103", value=3)
    fact = await executed(rig, routine(41) | {"set": {"FV103": 41, "HV105": 1}})
    await rig.run(10)
    assert (await rig.state(fact), rig.sent) == ("not_confirmed", [{"FV103": 41}])


async def test_an_effect_that_cannot_be_seen_is_unknown_and_no_failure(calm):
    fact = await executed(calm, routine(43))
    calm.fault("bad", "ZI103")
    await calm.run(130, step_s=2)
    view = await calm.view(fact)
    assert (view.effect, view.verbs) == ("unknown", ())


async def test_an_effect_whose_time_ran_out_while_the_station_was_down_is_unknown(hot):
    fact = await executed(hot, example("halve-steam"))
    await hot.run(3)
    await hot.restart(down_for_s=200)
    assert (await hot.view(fact)).effect == "unknown"


async def test_travel_adds_up_across_restarts_whoever_moved_it(make_rig):
    rig = await make_rig(("amount = 45", "amount = 5"))
    await executed(rig, routine(42))
    await rig.run(5)
    await rig.station.close()
    rig.plant.write("FV103", 44)
    rig.plant.advance(1)
    await rig.open()
    await rig.restart()
    assert await rig.codes(await rig.propose(routine(46))) == ["TRAVEL_EXCEEDED"]
    assert "TRAVEL_EXCEEDED" not in await rig.codes(await rig.propose(routine(45)))


async def test_a_full_disk_stops_writes_says_so_and_still_shows_blocks(hot):
    fact = await hot.approved(example("quench"))
    with hot.full_disk():
        with pytest.raises(Unavailable, match="disk"):
            await hot.do("execute", fact)
        hot.fault("bad", "LI106")
        await hot.run(2)
        assert "disk" in (await hot.station.overview(OPERATOR)).trouble
        assert (await hot.view(fact)).outcome == "blocked"
    hot.plant.clear("LI106")
    await hot.run(4)
    assert (await hot.state(fact), hot.sent) == ("escalated", [])
    assert (await hot.station.overview(OPERATOR)).trouble is None


async def test_an_answer_that_cannot_be_recorded_stops_the_move_and_is_recorded_later(make_rig):
    rig = await make_rig(BOTH_VALVES)
    send, disk = rig.adapter.send, rig.full_disk()

    async def fill_the_disk(command):
        disk.__enter__()
        return await send(command)

    rig.adapter.send = fill_the_disk
    try:
        fact = await executed(rig, routine(41) | {"set": {"FV103": 41, "HV105": 1}})
    finally:
        disk.__exit__(None, None, None)
    await rig.run(2)
    assert rig.sent == [{"FV103": 41}]
    assert (await rig.kinds(fact))[-2:] == ["sent", "not_confirmed"]
    [outcome] = await rig.facts("not_confirmed")
    assert (
        outcome.data["detail"] == "The journal could not be written, so it stopped part-way. Not sent: HV105."
    )


async def test_a_move_that_is_put_back_after_its_read_back_is_not_called_effective(calm):
    fact = await calm.propose(routine(48))
    await calm.do("execute", fact)
    await calm.run(4)
    assert (await calm.view(fact)).effect == "pending"
    calm.plant.write("FV103", 40)
    await calm.run(30)
    assert (await calm.view(fact)).effect == "unknown"
