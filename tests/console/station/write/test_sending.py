"""What stands between a recorded intent and the plant, on the station's own threads."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from console.historian.segments import segments
from console.records.refusals import Conflict
from console.station.core import scheduler
from console.station.station import Station
from plant_adapters.interface import Answer, Delivery, Scan
from profiles.errors import InputError
from tests.console.station.rig import ENGINEER, OPERATOR, RecordingAdapter, example, routine, tank_model
from tests.console.station.write.test_execution import BOTH_VALVES, executed

TWO_WRITES = routine(41) | {"set": {"FV103": 41, "HV105": 1}}
NO_HEARTBEAT = ('heartbeat = { node = "nsu=urn:example:tank;s=ScanCount", within = "5s" }', "")
PUMP = """[actuators.PUMP]
type = "enumeration"
values = {{ SLOW = {}, FAST = {} }}
affects_no_limit = "It is a spare."
"""
DOSE = (
    '[actuators.DOSE]\ntype = "boolean"\nmomentary = true\naffects_no_limit = "A dye."\n'
    '[actions.dose]\nactuators = ["DOSE"]\nauthority = "operator"\nreversible = true'
)


async def told(rig, number):
    fact = (await rig.station.fact(OPERATOR, number)).fact
    return fact.kind, fact.data.get("detail")


async def execute_behind_a_lock(rig, fact, meanwhile):
    """The intent is decided, and then waits for another program to let go of the journal."""
    read_now, was_read = rig.adapter.read_now, asyncio.Event()

    async def read_and_tell(tags):
        was_read.set()
        return await read_now(tags)

    rig.adapter.read_now = read_and_tell
    with closing(sqlite3.connect(rig.data / "journal.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        executing = asyncio.create_task(rig.do("execute", fact))
        await was_read.wait()
        while not rig.station._ledger._pen.locked():
            await asyncio.sleep(0.01)
        meanwhile()
    return await told(rig, await executing)


@pytest.fixture
def real_time(monkeypatch):
    """Real time as the test sets it, so that a busy machine ends no permit."""
    now = [0.0]
    monkeypatch.setattr(scheduler, "uptime_s", lambda: now[0])
    return now


@pytest.fixture
async def threaded(make_rig, real_time):
    rig = await make_rig(hot=True, lockstep=False)
    await asyncio.sleep(0.1)
    return rig


async def test_a_write_that_waited_for_the_journal_past_its_permit_is_not_sent_and_can_be_commanded_again(
    threaded,
):
    fact = await threaded.approved(example("quench"))
    kind, detail = await execute_behind_a_lock(threaded, fact, lambda: threaded.plant.advance(8))
    assert (kind, threaded.sent, await threaded.state(fact)) == ("execution_stopped", [], "approved")
    assert detail == "Its permit ran out: the readings that it was judged on were 8 s old."
    assert (await told(threaded, await threaded.do("execute", fact)))[0] == "intent"
    assert threaded.sent == [{"HV105": 50}]


async def test_a_station_that_was_held_up_sends_nothing_though_the_plants_clock_stood_still(
    threaded, real_time
):
    fact = await threaded.propose(example("halve-steam"))
    kind, detail = await execute_behind_a_lock(threaded, fact, lambda: real_time.insert(0, 9.0))
    assert (kind, "9 s old" in detail, threaded.sent) == ("execution_stopped", True, [])


@pytest.mark.parametrize(
    ("fault", "lost"), [(("bad", "FI102"), "FI102 could"), (("link_lost",), "FI102, FV103, HV105")]
)
async def test_evidence_that_fails_within_the_permits_time_stops_the_write(threaded, fault, lost):
    def fail():
        threaded.fault(*fault)
        threaded.plant.advance(1)

    kind, detail = await execute_behind_a_lock(threaded, await threaded.propose(example("halve-steam")), fail)
    assert (kind, detail.startswith(lost), threaded.sent) == ("execution_stopped", True, [])


async def test_a_short_wait_for_the_journal_on_a_healthy_plant_does_not_stop_it(threaded):
    fact = await threaded.propose(example("halve-steam"))
    kind, _ = await execute_behind_a_lock(threaded, fact, lambda: threaded.plant.advance(1))
    assert (kind, threaded.sent) == ("intent", [{"FV103": 20}])


async def test_a_failed_read_stops_the_write_though_a_poll_finds_the_link_well(threaded):
    async def fail(_):
        asyncio.get_running_loop().call_soon(asyncio.ensure_future, threaded.station.step())
        return Scan(threaded.plant.now_s, link_problem="The Read timed out.")

    fact, threaded.adapter.read_now = await threaded.propose(example("halve-steam")), fail
    kind, detail = await told(threaded, await threaded.do("execute", fact))
    assert (kind, "The Read timed out." in detail, threaded.sent) == ("execution_stopped", True, [])


async def test_a_read_that_is_always_too_slow_is_tried_three_times_and_a_quicker_one_serves(calm):
    read_now, delays_s = calm.adapter.read_now, [5, 5, 5, 5, 3]

    async def slowly(tags):
        calm.plant.advance(delays_s.pop(0) if delays_s else 0)
        return await read_now(tags)

    fact, calm.adapter.read_now = await calm.propose(routine(41)), slowly
    kind, detail = await told(calm, await calm.do("execute", fact))
    assert (kind, "took over 4 s" in detail, delays_s) == (
        "execution_stopped",
        True,
        [5, 3],
    )
    await calm.do("execute", fact)
    assert calm.sent == [{"FV103": 41}]


async def test_each_command_carries_the_end_of_its_permit_and_the_session_of_its_read(calm):
    calm.clock_off_s = -3600.0
    await calm.restart()
    send, read_now, commands = calm.adapter.send, calm.adapter.read_now, []

    async def in_session(tags):
        scan = await read_now(tags)
        return Scan(scan.at_s, scan.samples, heartbeat=scan.heartbeat, session=5)

    async def note(command):
        commands.append(command)
        return await send(command)

    calm.adapter.read_now, calm.adapter.send = in_session, note
    await executed(calm, routine(41))
    assert [(c.expires_s - calm.adapter.now_s(), c.session) for c in commands] == [(2.0, 5)]


async def test_the_permit_is_checked_again_before_a_later_command(make_rig):
    rig = await make_rig(BOTH_VALVES)
    send = rig.adapter.send

    async def slowly(command):
        answer = await send(command)
        rig.plant.advance(3)
        return answer

    rig.adapter.send = slowly
    fact = await executed(rig, TWO_WRITES)
    assert (await rig.state(fact), rig.sent) == ("not_confirmed", [{"FV103": 41}])
    assert "It stopped before HV105 = 1 %. Its permit ran out" in (await rig.view(fact)).timeline[-1].summary


async def test_both_commands_of_a_prompt_move_go_out_and_each_is_recorded(make_rig):
    rig = await make_rig(BOTH_VALVES)
    fact = await executed(rig, TWO_WRITES)
    await rig.run(3)
    assert (await rig.state(fact), rig.sent) == ("confirmed", [{"FV103": 41}, {"HV105": 1}])
    sent = [
        (fact.data["shown"], fact.data["answer"], fact.data["detail"]) for fact in await rig.facts("sent")
    ]
    assert sent == [(shown, "accepted", "The answer was Good.") for shown in ("FV103 = 41 %", "HV105 = 1 %")]
    [intent] = await rig.facts("intent")
    assert (intent.author, intent.data["reason"]) == ("operator", "Time to execute.")
    assert intent.data["before"] == {"FV103": 40, "HV105": 0}


@pytest.mark.parametrize(
    ("answer", "state", "said"),
    [
        (Answer(Delivery.REFUSED, "BadLocked."), "not_confirmed", "FV103 = 41 % was not taken (BadLocked)."),
        (Answer(Delivery.REFUSED), "not_confirmed", "FV103 = 41 % was not taken (refused)."),
        (
            Answer(Delivery.UNKNOWN),
            "unknown",
            "FV103 = 41 % may yet land. Check its position, then settle it.",
        ),
        (OSError("boom"), "unknown", "FV103 = 41 % may yet land. Check its position, then settle it."),
    ],
)
async def test_anything_but_acceptance_ends_the_move_and_is_put_in_words(
    make_rig, caplog, answer, state, said
):
    rig = await make_rig(BOTH_VALVES)

    async def reply(command):
        rig.sent.append(command.values)
        if isinstance(answer, Exception):
            raise answer
        return answer

    rig.adapter.send = reply
    view = await rig.view(await executed(rig, TWO_WRITES))
    assert (view.state, rig.sent) == (state, [{"FV103": 41}])
    assert (await told(rig, view.timeline[-1].fact))[1] == f"{said} Not sent: HV105."
    why = "the adapter failed: OSError('boom')" if isinstance(answer, Exception) else "unknown"
    expected = [f"No definite answer ({why})."] if state == "unknown" else []
    sent = [(fact.data["shown"], fact.data["detail"]) for fact in await rig.facts("sent")]
    assert sent == [("FV103 = 41 %", detail) for detail in expected]
    assert caplog.messages == ["The adapter failed during a write."] * isinstance(answer, Exception)
    positions = [fact.data["positions"] for fact in await rig.facts("not_confirmed")]
    assert positions == [{"FV103": 40, "HV105": 0}] * (state == "not_confirmed")


async def test_an_intent_without_an_answer_is_unknown_after_a_restart_and_never_sent(calm):
    async def stop(command):
        raise KeyboardInterrupt

    calm.adapter.send = stop
    fact = await calm.propose(routine(41))
    with pytest.raises(KeyboardInterrupt):
        await calm.do("execute", fact)
    await calm.restart()
    [unknown] = await calm.facts("unknown")
    assert (unknown.data["held"], calm.sent) == ({"FV103": 41}, [])
    assert unknown.data["detail"] == (
        "The station stopped before it recorded an answer to FV103, which may have been sent. "
        "Check its position, then settle it."
    )


async def test_an_answer_is_recorded_for_its_own_move_alone(calm):
    await executed(calm, routine(41))
    await calm.run(3)

    async def stop(command):
        raise KeyboardInterrupt

    calm.adapter.send, fact = stop, await calm.propose(routine(42))
    with pytest.raises(KeyboardInterrupt):
        await calm.do("execute", fact)
    await calm.run(1)
    assert await calm.state(fact) == "unknown"


async def test_a_permit_that_ends_on_a_full_disk_is_recorded_as_nothing_sent_once_there_is_room(calm):
    fact, poll, disk = await calm.propose(routine(41)), calm.adapter.poll, calm.full_disk()

    async def too_late():
        calm.adapter.poll = poll
        calm.plant.advance(3)
        disk.__enter__()
        return await poll()

    calm.adapter.poll = too_late
    try:
        await calm.do("execute", fact)
    finally:
        disk.__exit__(None, None, None)
    await calm.run(1)
    [stopped] = await calm.facts("execution_stopped")
    assert (await calm.state(fact), calm.sent, stopped.data["reason"]) == ("open", [], "Time to execute.")


async def test_a_momentary_command_closes_other_proposals_to_give_it(make_rig):
    rig = await make_rig(('responses = ["adjust_steam"]', 'responses = ["adjust_steam", "dose"]'), extra=DOSE)
    dose = routine(0, action="dose", evidence=[]) | {"set": {"DOSE": True}}
    again, other = await rig.propose(dose, OPERATOR), await rig.propose(routine(41))
    fact = await executed(rig, dose)
    assert [await rig.state(each) for each in (again, other)] == ["superseded", "open"]
    assert (await rig.facts("superseded"))[0].data["reason"] == f"Proposal {fact} gave that command."
    await rig.run(3)
    await executed(rig, routine(42))
    frames = (frame for segment in segments(rig.data) for frame in segment.frames())
    assert [frame.heading["event"] for frame in frames if "event" in frame.heading] == [["pulse", "DOSE"]]


async def test_a_move_that_was_blocked_a_moment_ago_waits_two_seconds(calm):
    calm.fault("bad", "FI102")
    await calm.run(1)
    fact = await calm.propose(routine(41))
    calm.plant.clear("FI102")
    await calm.run(1)
    waiting = ("execution_stopped", "It was blocked a moment ago, and must pass for 2 s first.")
    assert await told(calm, await calm.do("execute", fact)) == waiting
    await calm.run(2)
    await calm.do("execute", fact)
    assert calm.sent == [{"FV103": 41}]


async def test_labels_cannot_be_renumbered_under_a_running_adapter(make_rig):
    rig = await make_rig(extra=PUMP.format(1, 2))
    with pytest.raises(Conflict, match=r"PUMP.*Restart"):
        await rig.station.activate(ENGINEER, tank_model(extra=PUMP.format(2, 1)).profile, "Why.")
    await rig.station.activate(
        ENGINEER, tank_model(("1.0.0", "1.0.1"), extra=PUMP.format(1, 2)).profile, "Why."
    )
    assert rig.station.profile.version == "1.0.1"


async def test_writing_to_real_equipment_needs_a_heartbeat_or_a_reason(make_rig):
    with pytest.raises(InputError, match="no_heartbeat"):
        await make_rig(NO_HEARTBEAT, synthetic=False)
    await make_rig(NO_HEARTBEAT, synthetic=False, allow_writes=False)
    rig = await make_rig((NO_HEARTBEAT[0], 'no_heartbeat = "The gateway has no program."'), synthetic=False)
    await executed(rig, routine(41))
    assert rig.sent == [{"FV103": 41}]


async def test_a_second_writer_to_the_same_actuators_is_refused_until_the_first_has_gone(calm, tmp_path):
    async def station(name, model=calm.model, server=str(tmp_path), **options):
        adapter = RecordingAdapter(calm.plant, [])
        adapter.identities = (server,)
        options = {"model": model, "lockstep": True, "allow_writes": True, **options}
        return await Station.open(model.profile, tmp_path / name, adapter, **options)

    elsewhere = tank_model(("s=FV103", "s=FV203"), ("s=HV105", "s=HV205"))
    async with await station("first"):
        with pytest.raises(InputError, match=r"Another station.*first.*FV103, HV105"):
            await station("second")
        for options in ({"allow_writes": False}, {"server": f"{tmp_path}2"}, {"model": elsewhere}):
            await (await station("third", **options)).close()
    await (await station("second")).close()


async def test_a_station_that_cannot_look_for_other_writers_says_so(calm, tmp_path, monkeypatch):
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path))
    (tmp_path / "plantgate-writers").write_text("in the way")
    adapter = RecordingAdapter(calm.plant, [])
    adapter.identities = (str(tmp_path),)
    options = {"model": calm.model, "lockstep": True, "allow_writes": True}
    async with await Station.open(calm.model.profile, tmp_path / "other", adapter, **options) as station:
        [notice] = (await station.overview(OPERATOR)).notices
    assert notice.startswith("A second writing station may go unnoticed")
