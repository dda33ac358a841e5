import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from console.journal import layout
from console.journal.opening import record_note
from console.journal.reading import read_proposal
from console.journal.store import Journal
from console.journal.verifying import verify
from console.records.facts import DrillEvent
from profiles.errors import InputError
from profiles.loading import restore_profile
from tests.console.journal.sample import HEAD, SAMPLE, copy_of_sample, tamper


def test_a_journal_of_format_1_still_opens_verifies_and_folds():
    with Journal.open(SAMPLE, read_only=True) as journal:
        assert verify(journal, HEAD).ok
        proposals = [read_proposal(journal, fact.number) for fact in journal.facts(kinds=["proposed"])]
        assert restore_profile(journal.blob(proposals[0].judged.profile)).name == "heated-tank"
    assert [(case.state, case.repeats) for case in proposals] == [
        ("superseded", 1),
        ("superseded", 0),
        ("declined", 0),
        ("confirmed", 0),
    ]


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    path = copy_of_sample(tmp_path)
    tamper(path, f"PRAGMA user_version = {layout.FORMAT + 1}")
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer"):
        Journal.open(tmp_path)
    assert path.read_bytes() == before


def test_an_unknown_kind_of_fact_is_never_passed_over(tmp_path):
    tamper(copy_of_sample(tmp_path), "UPDATE facts SET kind = 'teleported' WHERE number = 3")
    with Journal.open(tmp_path) as journal, pytest.raises(InputError, match="Fact 3"):
        list(journal.scan())


@pytest.mark.parametrize(
    "statement", ["DELETE FROM facts", "UPDATE facts SET author = 'x'", "DELETE FROM blobs"]
)
def test_the_file_itself_refuses_changes(tmp_path, statement):
    with (
        closing(sqlite3.connect(copy_of_sample(tmp_path))) as file,
        pytest.raises(sqlite3.Error, match="append"),
    ):
        file.execute(statement)


def test_writers_at_once_make_one_unbroken_private_chain(tmp_path):
    data = tmp_path / "data"
    with ThreadPoolExecutor(4) as pool:
        numbers = list(pool.map(lambda n: record_note(data, "test", DrillEvent(what=str(n))), range(20)))
    assert sorted(numbers) == list(range(1, 21))
    with Journal.open(data, read_only=True) as journal:
        assert verify(journal).ok
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (data, *data.iterdir())} == {0}


@pytest.mark.parametrize("content", [b"time,TI101\n" * 100, None])
def test_a_file_that_is_no_journal_is_named(tmp_path, content):
    path = tmp_path / layout.FILE_NAME
    if content:
        path.write_bytes(content)
    else:
        tamper(path, "CREATE TABLE recipes (name TEXT)")
    with pytest.raises(InputError, match=layout.FILE_NAME):
        Journal.open(tmp_path)
