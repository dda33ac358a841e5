"""Each way to lose part of a journal is noticed, and releases no held actuator and no flagged instrument."""

import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from random import Random

import numpy as np
import pytest

from console.journal import anchor, checkpoint, layout, verifying, writer
from console.journal.backup import back_up
from console.journal.database import Damaged, log_of, size_of, with_logs
from console.journal.folder import verify_folder
from console.journal.opening import open_journal, record_note
from console.journal.recovery import recover
from console.journal.rollback import is_latest_copy
from console.journal.store import Journal
from console.records.facts import AccountChanged, DrillEvent
from console.records.refusals import Conflict, Unavailable
from profiles.errors import InputError
from tests.console.journal.sample import tamper
from tests.console.station.rig import OPERATOR, SUPERVISOR, example, routine

FLIPS = int(os.environ.get("PLANTGATE_FLIPS", 40))
NOTE = DrillEvent(what="From outside.")


def journal_of(rig):
    return rig.data / layout.FILE_NAME


def backup_of(rig):
    return rig.data.with_name("backup") / layout.FILE_NAME


def take_backup(rig):
    with Journal.open(rig.data, read_only=True) as journal:
        back_up(journal, backup_of(rig).parent)


@pytest.fixture
async def guarded(calm):
    """FV103 is held and LI106 is flagged, both since the backup was made."""
    take_backup(calm)
    calm.fault("no_answer", "FV103")
    calm.held = await calm.propose(routine(42))
    await calm.do("execute", calm.held)
    await calm.station.flag(OPERATOR, "LI106", "It drifts.")
    await calm.run(3)
    return calm


async def kill(rig):
    """Leave the files as they are at this moment."""
    image = shutil.copytree(rig.data, rig.data.with_name("image"))
    await rig.station.close()
    shutil.rmtree(rig.data)
    image.rename(rig.data)


async def assert_still_guarded(rig):
    await rig.run(15)
    assert await rig.codes(await rig.propose(routine(39))) == ["ACTUATOR_HELD"]
    flagged = await rig.station.instruments(OPERATOR, problems_only=True)
    assert [(tag.name, tag.problem) for tag in flagged] == [("LI106", "INSTRUMENT_SUSPECT")]
    assert (await rig.state(rig.held), len(rig.sent)) == ("unknown", 1)


async def assert_refused_until_recovered(rig):
    assert not verify_folder(rig.data).ok
    for _ in range(2):
        with pytest.raises(InputError, match="journal recover"):
            await rig.open()
    recovered = recover(rig.data, "ada", "The disk failed.")
    assert verify_folder(rig.data).ok
    await rig.open()
    return recovered


def delete(rig):
    for path in rig.data.glob("journal*"):
        path.unlink()


def empty(rig):
    journal_of(rig).write_bytes(b"")


def cut_in_half(rig):
    content = journal_of(rig).read_bytes()
    journal_of(rig).write_bytes(content[: len(content) // 2])


def overwrite_with_text(rig):
    journal_of(rig).write_bytes(b"time,TI101\n" * 1000)


def alter_the_flag(rig):
    tamper(journal_of(rig), "UPDATE facts SET data = replace(data, 'LI106', 'TI104') WHERE kind = 'flagged'")


def alter_the_hold(rig):
    tamper(journal_of(rig), "UPDATE facts SET kind = 'confirmed' WHERE kind = 'unknown'")


def remove_the_end(rig):
    last = rig.held - 1
    tamper(
        journal_of(rig),
        f"DELETE FROM facts WHERE number > {last}",
        f"UPDATE sqlite_sequence SET seq = {last}",
    )


def copy_the_backup_over(rig):
    shutil.copytree(backup_of(rig).parent, rig.data, dirs_exist_ok=True)


def move_the_backup_over(rig):
    backup_of(rig).replace(journal_of(rig))


def delete_the_log(rig):
    log_of(journal_of(rig)).unlink()


def flip_a_bit_in_the_log(rig):
    content = bytearray(log_of(journal_of(rig)).read_bytes())
    content[content.index(b"may yet land")] ^= 1
    log_of(journal_of(rig)).write_bytes(content)


def delete_every_log(rig):
    for path in rig.data.glob("*-wal"):
        path.unlink()


EDITS = (alter_the_flag, alter_the_hold, remove_the_end)
REPLACEMENTS = (delete, empty, overwrite_with_text, copy_the_backup_over, move_the_backup_over)


@pytest.mark.parametrize("damage", [*REPLACEMENTS, *EDITS, cut_in_half])
async def test_damage_while_stopped_releases_nothing(guarded, damage):
    head = guarded.station.head
    await guarded.station.close()
    damage(guarded)
    found = journal_of(guarded).read_bytes() if journal_of(guarded).exists() else None
    with pytest.raises(Damaged):
        record_note(guarded.data, "test", NOTE)
    recovered = await assert_refused_until_recovered(guarded)
    await assert_still_guarded(guarded)
    (fact,) = await guarded.facts("journal_recovered")
    assert (fact.fact, fact.author) == (head + 1, "ada")
    assert found is None or (guarded.data / recovered.kept_in / layout.FILE_NAME).read_bytes() == found


@pytest.mark.parametrize("damage", [flip_a_bit_in_the_log, delete_the_log, delete_every_log, empty])
async def test_damage_after_a_kill_releases_nothing(guarded, damage):
    await kill(guarded)
    damage(guarded)
    await assert_refused_until_recovered(guarded)
    await assert_still_guarded(guarded)


async def test_a_backup_put_under_the_log_of_a_killed_station_releases_nothing(guarded):
    """The log may happen to hold all that the backup lacks, and then nothing is lost."""
    await kill(guarded)
    copy_the_backup_over(guarded)
    recover(guarded.data, "ada", "Restored.")
    await guarded.open()
    await assert_still_guarded(guarded)


@pytest.mark.parametrize("damage", [*REPLACEMENTS, *EDITS, delete_the_log])
async def test_damage_while_running_is_shown_and_releases_nothing(guarded, damage):
    damage(guarded)
    await guarded.run(1)
    assert "journal recover" in (await guarded.station.overview(OPERATOR)).trouble
    with pytest.raises(Unavailable, match="journal recover"):
        await guarded.station.unflag(OPERATOR, "LI106", "It is mended.")
    with pytest.raises(InputError, match="Stop it first"):
        recover(guarded.data, "ada", "Too soon.")
    await guarded.station.close()
    await assert_refused_until_recovered(guarded)
    await assert_still_guarded(guarded)


@pytest.mark.parametrize("damage", [*REPLACEMENTS, delete_the_log, lambda rig: shutil.rmtree(rig.data)])
async def test_no_move_is_written_once_the_journal_is_gone(calm, damage):
    take_backup(calm)
    fact = await calm.propose(routine(42))
    damage(calm)
    with pytest.raises(Unavailable, match="journal recover"):
        await calm.do("execute", fact)
    assert calm.sent == []


async def test_no_move_is_written_if_the_journal_goes_as_its_intent_is_recorded(calm, monkeypatch):
    fact, append = await calm.propose(routine(42)), Journal.append

    def append_and_lose(journal, facts, *rest):
        append(journal, facts, *rest)
        if facts[-1].body.kind == "intent":
            delete(calm)

    monkeypatch.setattr(Journal, "append", append_and_lose)
    with pytest.raises(Unavailable):
        await calm.do("execute", fact)
    assert calm.sent == []


async def test_an_old_fact_that_a_start_does_not_read_is_found_while_running(guarded, monkeypatch):
    monkeypatch.setattr(verifying, "RECENT_FACTS", 1)
    monkeypatch.setattr(writer, "AUDIT_FOR_S", 60.0)
    for _ in range(3):
        record_note(guarded.data, "test", NOTE)
    await guarded.restart()
    await guarded.restart()
    await guarded.station.close()
    tamper(journal_of(guarded), "UPDATE facts SET author = 'x' WHERE kind = 'drill_event'")
    await guarded.open()
    await guarded.run(1)
    with pytest.raises(Unavailable, match="was altered"):
        await guarded.propose(routine(39))
    await guarded.station.close()
    await assert_refused_until_recovered(guarded)
    await assert_still_guarded(guarded)


async def test_any_changed_digit_in_the_checkpoint_has_it_rebuilt(guarded):
    await guarded.station.close()
    path = guarded.data / checkpoint.FILE_NAME
    text = path.read_text()
    with Journal.open(guarded.data, read_only=True) as journal:
        for at in (at for at, character in enumerate(text) if character.isdigit()):
            path.write_text(f"{text[:at]}{(int(text[at]) + 1) % 10}{text[at + 1 :]}")
            state = checkpoint.fold(journal, 3600.0)
            assert (list(state.held()), list(state.flags)) == (["FV103"], ["LI106"])
    await guarded.open()
    await assert_still_guarded(guarded)


async def test_a_kill_before_the_anchor_is_written_is_no_damage(guarded):
    await guarded.station.close()
    with Journal.open(guarded.data) as journal:
        journal.append([journal.next_fact("test", NOTE)])
    assert verify_folder(guarded.data).ok
    assert recover(guarded.data, "ada", "Just in case.") is None
    await guarded.open()
    await assert_still_guarded(guarded)


async def test_other_programs_may_read_and_tidy_the_file_while_the_station_runs(guarded):
    record_note(guarded.data, "test", NOTE)
    with closing(sqlite3.connect(journal_of(guarded))) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert verify_folder(guarded.data).ok
    await assert_still_guarded(guarded)


async def test_a_note_from_outside_is_anchored_too(calm):
    await calm.station.close()
    take_backup(calm)
    number = record_note(calm.data, "test", NOTE)
    copy_the_backup_over(calm)
    assert verify_folder(calm.data).first_bad == number


async def test_after_recovery_travel_and_failed_moves_count_and_a_safe_move_passes(make_rig):
    rig = await make_rig(("amount = 45", "amount = 5"))
    await rig.do("execute", await rig.propose(routine(43)))
    await rig.run(60, step_s=2)
    rig.fault("no_answer", "FV103")
    await rig.do("execute", failed := await rig.propose(routine(39)))
    await rig.do("settle", failed)
    await rig.run(15)
    before = [await rig.codes(await rig.propose(routine(steam))) for steam in (46, 39, 41)]
    await rig.station.close()
    delete(rig)
    await assert_refused_until_recovered(rig)
    await rig.run(15)
    assert [await rig.codes(await rig.propose(routine(steam))) for steam in (46, 39, 41)] == before
    assert [bool(codes) for codes in before] == [True, True, False]


@pytest.mark.parametrize("keeps_anchor", [True, False])
async def test_a_restored_signature_does_not_stand(hot, keeps_anchor):
    fact = await hot.approved(example("quench"))
    take_backup(hot)
    await hot.do("execute", fact)
    await hot.run(5)
    hot.plant.write("HV105", 0)
    await hot.station.close()
    if not keeps_anchor:
        shutil.rmtree(hot.data)
    copy_the_backup_over(hot)
    await (assert_refused_until_recovered(hot) if keeps_anchor else hot.open())
    await hot.run(5)
    with pytest.raises(Conflict):
        await hot.do("execute", fact)
    assert len(hot.sent) == 1


def use_the_backup_as_the_folder(rig):
    shutil.rmtree(rig.data)
    copy_the_backup_over(rig)
    record_note(rig.data, "test", NOTE)  # as adding its first account does


def delete_the_anchor(rig):
    for path in with_logs(rig.data / anchor.FILE_NAME):
        path.unlink(missing_ok=True)


def lose_both(rig):
    delete_the_anchor(rig)
    delete(rig)
    assert not verify_folder(rig.data).ok
    recover(rig.data, "ada", "Both are gone.")


@pytest.mark.parametrize("loss", [use_the_backup_as_the_folder, delete_the_anchor, lose_both])
async def test_where_the_loss_is_unknown_a_person_must_release_each_actuator(calm, loss):
    take_backup(calm)
    await calm.station.close()
    loss(calm)
    await calm.open()
    await calm.restart()
    await calm.run(5)
    assert await calm.codes(await calm.propose(routine(41))) == ["INSTRUMENT_SUSPECT"]
    for name in ("FV103", "HV105"):
        await calm.station.unflag(SUPERVISOR, name, "Checked in the field and against the shift log.")
    await calm.restart()
    await calm.run(15)
    await calm.do("execute", await calm.propose(routine(41)))
    assert (calm.sent, len(await calm.facts("journal_recovered"))) == ([{"FV103": 41}], 1)


async def test_another_station_s_journal_pushes_out_no_hold_and_no_flag(guarded, make_rig):
    other = await make_rig()
    for steam in range(36, 45):
        await other.propose(routine(steam), OPERATOR)
    await other.station.flag(OPERATOR, "TI104", "It reads low.")
    for rig in (guarded, other):
        await rig.station.close()
    shutil.copyfile(journal_of(other), journal_of(guarded))
    assert (await assert_refused_until_recovered(guarded)).needs_review
    with Journal.open(guarded.data, read_only=True) as journal:
        state = checkpoint.fold(journal, 3600.0)
    assert (list(state.held()), set(state.flags)) == (["FV103"], {"LI106", "TI104", "FV103", "HV105"})


@pytest.mark.parametrize("notes", [0, 5])
async def test_a_whole_folder_that_is_put_back_must_be_reviewed(make_rig, notes):
    rig = await make_rig(synthetic=False)
    await rig.station.close()
    older = shutil.copytree(rig.data, rig.data.with_name("older"))
    async with (await rig.open()).station as station:
        await station.flag(OPERATOR, "LI106", "It drifts.")
    shutil.rmtree(rig.data)
    older.rename(rig.data)
    for _ in range(notes):
        record_note(rig.data, "test", NOTE)
    await rig.open()
    await rig.restart()
    await rig.run(5)
    assert await rig.codes(await rig.propose(routine(41))) == ["INSTRUMENT_SUSPECT"]
    assert len(await rig.facts("journal_recovered")) == 1


async def test_only_the_folder_that_the_station_left_is_known_to_be_the_latest(calm):
    def is_latest(data):
        with Journal.open(data, read_only=True) as journal:
            return is_latest_copy(journal)

    await calm.station.close()
    record_note(calm.data, "plantgate", AccountChanged(account="olga", change="added"))
    assert is_latest(calm.data)
    assert not is_latest(shutil.copytree(calm.data, calm.data.with_name("elsewhere")))
    record_note(calm.data, "test", NOTE)
    assert not is_latest(calm.data)


async def test_a_new_folder_where_another_was_is_no_loss(make_rig):
    rig = await make_rig(synthetic=False)
    await rig.station.close()
    shutil.rmtree(rig.data)
    record_note(rig.data, "test", NOTE)
    await rig.open()
    assert await rig.facts("journal_recovered") == []


async def test_a_bit_flipped_anywhere_is_noticed_or_releases_nothing(guarded):
    await kill(guarded)
    random, noticed = Random(12), 0
    files = [file for name in (layout.FILE_NAME, anchor.FILE_NAME) for file in with_logs(guarded.data / name)]
    files = [file for file in files if size_of(file) and not file.name.endswith("-shm")]
    for trial in range(FLIPS):
        data = shutil.copytree(guarded.data, guarded.data.with_name(f"trial-{trial}"))
        content = bytearray((path := data / files[trial % len(files)].name).read_bytes())
        content[random.choice(np.flatnonzero(np.frombuffer(content, np.uint8)))] ^= 1 << random.randrange(8)
        path.write_bytes(content)
        try:
            state = opened(data)
        except Damaged:
            noticed += 1
            assert recover(data, "ada", "A bit flipped.")
            state = opened(data)
        assert (list(state.held()), "LI106" in state.flags) == (["FV103"], True), (trial, path.name)
        shutil.rmtree(data)
    assert noticed


def opened(data):
    with ExitStack() as files:
        return open_journal(data, files, memory_s=3600, actuators=["FV103"], durable=False)[1]
