"""The journal in a folder that cannot be written, and the station on a disk that is full."""

import json
import os
import shutil
import tempfile
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from console.api.hosting import hosted
from console.cli.main import build
from console.client.client import Client
from console.client.connection import StationError
from console.engineering.direct_adapter import DirectAdapter
from console.journal.anchor import Anchor
from console.journal.database import DiskError
from console.journal.folder import verify_folder
from console.journal.recovery import recover
from console.records.refusals import Unavailable
from console.station.accounts.accounts import Accounts
from profiles.errors import TemporaryError
from tests.console.station.rig import OPERATOR, Rig, routine, tank_model
from tests.stations import HALVE_STEAM, PASSWORD, overheating_tank

resource = pytest.importorskip("resource")
NOBODY = 65534


@pytest.fixture
def shared():
    """A folder that any user may enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@contextmanager
def unprivileged():
    was = os.geteuid()
    os.seteuid(was or NOBODY)
    try:
        yield
    finally:
        os.seteuid(was)


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def journal(*arguments):
    done = CliRunner().invoke(
        build("journal"), ["journal", *map(str, arguments), "--json"], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("left", ["by a stop", "by a kill", "by a kill, without the log's index"])
async def test_verify_backup_replay_and_export_work_on_a_read_only_folder(calm, shared, left):
    await calm.propose(routine(41))
    head = calm.station.head
    if left == "by a stop":
        await calm.station.close()
    data = shutil.copytree(
        calm.data, shared / "data", ignore=shutil.ignore_patterns("*-shm" if "index" in left else "")
    )

    for path in (*data.rglob("*"), data):
        path.chmod(0o555)
    before = {path: path.read_bytes() for path in data.iterdir() if path.is_file()}
    with unprivileged():
        assert journal("verify", "--data", data)[0]["facts"] == head
        assert journal("backup", shared / "copy", "--data", data)[0]["facts"] == head
        assert len(journal("export", "--data", data)) == head
        assert journal("replay", "--data", data) == [{"replayed": 1, "different": 0}]
    assert {path: path.read_bytes() for path in data.iterdir() if path.is_file()} == before


async def test_on_a_full_disk_the_station_starts_people_look_and_it_records_again_once_there_is_room(
    tmp_path,
):
    async with overheating_tank(tmp_path) as rig:
        await rig.station.flag(OPERATOR, "LI106", "It drifts.")
        head, profile = rig.station.head, rig.station.profile
    rig.plant.advance(1)
    async with AsyncExitStack() as stack:
        with full_disk():
            options = {"model": rig.plant.model, "lockstep": True, "throwaway": True, "allow_writes": True}
            host = await stack.enter_async_context(
                hosted(profile, tmp_path, DirectAdapter(rig.plant), **options)
            )
            operator = await stack.enter_async_context(Client(host.url))
            await operator.login("operator", PASSWORD)
            assert "Nothing can be recorded" in (await operator.overview()).trouble
            assert [tag.name for tag in await operator.instruments() if tag.problem] == ["LI106"]
            assert len(await operator.facts()) == head
            with pytest.raises(StationError, match="Nothing can be recorded"):
                await operator.propose(HALVE_STEAM)
        fact = await operator.propose(HALVE_STEAM)
        assert (await operator.overview()).trouble is None
        assert (await operator.facts(after=head))[0].kind == "station_started"
        assert (await operator.proposal(fact)).state == "open"
    assert verify_folder(tmp_path).ok


async def test_nothing_is_sent_while_the_anchor_has_no_room(calm, monkeypatch):
    def no_room(*_):
        raise DiskError("The disk is full.")

    fact = await calm.propose(routine(41))
    with monkeypatch.context() as patched:
        patched.setattr(Anchor, "_copy", no_room)
        with pytest.raises(Unavailable):
            await calm.do("execute", fact)
        await calm.run(2)
        assert "The disk is full." in (await calm.station.overview(OPERATOR)).trouble
    await calm.run(2)
    assert (await calm.state(fact), calm.sent) == ("unknown", [])
    assert verify_folder(calm.data).ok


def test_a_session_from_a_full_disk_ends_like_any_other(tmp_path):
    with Accounts(tmp_path, throwaway=True) as accounts:
        for name in ("olga", "sam", "uma"):
            accounts.add(name, "operator", PASSWORD)
        earlier = accounts.log_in("uma", PASSWORD)
        with full_disk():
            tokens = [earlier, *(accounts.log_in(name, PASSWORD) for name in ("olga", "sam", "uma"))]
            assert [accounts.actor(token).name for token in tokens] == ["uma", "olga", "sam", "uma"]
            assert accounts.log_in("olga", "a guess") is None
            accounts.log_out(earlier)
            accounts.log_out(tokens[-1])
        accounts.set_disabled("olga", True)
        accounts.set_password("sam", PASSWORD)
        assert [accounts.actor(token) for token in tokens] == [None] * 4


async def test_a_first_start_on_a_full_disk_may_be_tried_again(tmp_path):
    rig = Rig(tmp_path, tank_model())
    with full_disk(), pytest.raises(TemporaryError):
        await rig.open()
    async with (await rig.open()).station:
        assert await rig.facts("journal_recovered") == []


async def test_a_recovery_that_finds_no_room_changes_nothing(calm):
    await calm.station.flag(OPERATOR, "LI106", "It drifts.")
    await calm.station.close()
    (calm.data / "journal.sqlite").unlink()
    with full_disk(), pytest.raises(TemporaryError):
        recover(calm.data, "ada", "It was deleted.")
    assert not recover(calm.data, "ada", "It was deleted.").needs_review


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files for another user")
async def test_a_recovery_by_root_leaves_the_files_to_the_station_s_user(calm):
    await calm.station.close()
    (calm.data / "journal.sqlite").unlink()
    for path in (calm.data, *calm.data.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    assert journal("recover", "--data", calm.data, "--reason", "It was deleted.")[0]["recovered"]
    assert {path.stat().st_uid for path in calm.data.rglob("*")} == {NOBODY}
