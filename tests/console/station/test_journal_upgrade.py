"""A data folder that release 0.2.0 wrote opens whole.

Its station ran the worked example to plant time 60 s. An engineer activated version 1.1.0, FV103 was moved
to 41, a move to 43 got no answer, and LI106 was flagged. The drill's own journal is left out.
"""

import shutil

import pytest

from console.drills.results import read_results
from console.engineering.replay.replayer import Replayer
from console.engineering.replay.stored import StoredVerdicts
from console.journal import layout
from console.journal.folder import read_anchor, verify_folder
from console.journal.opening import record_note
from console.journal.recovery import recover
from console.journal.store import Journal
from console.records.facts import DrillEvent
from console.station.accounts.accounts import Accounts
from profiles.errors import InputError
from tests.conftest import DATA
from tests.console.journal.sample import tamper
from tests.console.station.rig import OPERATOR, Rig, routine, tank_model

FACTS, HELD = 20, 13
HEAD = "04dcf36357252e8afc9f298a9943504599dade2dd33b171d1e0d80ba3f6d692b"


@pytest.fixture
def rig(tmp_path):
    rig = Rig(shutil.copytree(DATA / "release_0_2_0", tmp_path / "data"), tank_model())
    rig.plant.write("FV103", 41)
    rig.plant.advance(70)
    return rig


async def assert_whole(rig):
    async with (await rig.open()).station as station:
        await rig.run(15)
        assert (station.profile.version, await rig.state(HELD)) == ("1.1.0", "unknown")
        assert await rig.codes(await rig.propose(routine(39))) == ["ACTUATOR_HELD"]
        assert [tag.name for tag in await station.instruments(OPERATOR, problems_only=True)] == ["LI106"]


async def test_its_journal_opens_whole_and_gains_an_anchor(rig):
    assert verify_folder(rig.data, HEAD).facts == FACTS
    record_note(rig.data, "test", DrillEvent(what="Before the first start."))
    await assert_whole(rig)
    after = verify_folder(rig.data, HEAD)
    assert (after.ok, read_anchor(rig.data).head) == (True, (after.facts, after.head))
    with Journal.open(rig.data, read_only=True) as journal:
        assert (journal.format, journal.facts(kinds=["journal_recovered"])) == (layout.FORMAT, [])


async def test_what_it_protected_outlasts_the_loss_of_the_journal(rig):
    await (await rig.open()).station.close()
    (rig.data / layout.FILE_NAME).unlink()
    assert not recover(rig.data, "ada", "It was deleted.").needs_review
    await assert_whole(rig)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: tamper(path, "UPDATE facts SET kind = 'unflagged' WHERE kind = 'flagged'"),
    ],
)
async def test_damage_from_before_the_upgrade_is_not_anchored(rig, damage):
    damage(rig.data / layout.FILE_NAME)
    with pytest.raises(InputError, match="journal recover"):
        await rig.open()
    assert recover(rig.data, "ada", "Found at the upgrade.").needs_review


def test_its_verdicts_keep_their_outcomes(rig):
    with Journal.open(rig.data, read_only=True) as journal:
        replayed = list(map(Replayer().replay, StoredVerdicts(journal)))
    assert len(replayed) == 5
    assert [one.verdict.outcome for one in replayed] == [
        one.stored.judged.verdict.outcome for one in replayed
    ]


def test_its_accounts_and_drill_results_open(rig):
    with Accounts(rig.data) as accounts:
        assert accounts.actor(accounts.log_in("olga", "correct horse")).role == "operator"
        assert [token.name for token in accounts.tokens()] == ["advisor"]
    results, problems = read_results(rig.data)
    assert ([(result.passed, result.score) for result in results], problems) == ([(True, 100)], [])
