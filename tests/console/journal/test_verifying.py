import pytest

from console.journal.layout import Row
from console.journal.opening import record_note
from console.journal.store import Journal
from console.journal.verifying import verify
from console.records.facts import DrillEvent
from tests.console.journal.sample import FACTS, HEAD, copy_of_sample, tamper


def verified(folder, *statements, head=None):
    if statements:
        tamper(copy_of_sample(folder), *statements)
    with Journal.open(folder, read_only=True) as journal:
        return verify(journal, head)


@pytest.mark.parametrize("column", [*Row._fields[1:], "hash"])
def test_a_change_to_any_column_names_its_fact(tmp_path, column):
    result = verified(tmp_path, f"UPDATE facts SET {column} = 99 WHERE number IN (17, 20)")
    assert (result.ok, result.message) == (False, "Fact 17 was altered.")


@pytest.mark.parametrize("value", ["x'ff'", "CAST(x'ff' AS TEXT)"])
def test_bytes_that_are_not_text_name_their_fact(tmp_path, value):
    assert verified(tmp_path, f"UPDATE facts SET data = {value} WHERE number = 9").first_bad == 9


@pytest.mark.parametrize("number", [1, 17, FACTS])
def test_a_missing_fact_is_named(tmp_path, number):
    result = verified(tmp_path, f"DELETE FROM facts WHERE number = {number}")
    assert result.message.startswith(f"Fact {number} is missing")


def test_appending_does_not_cover_up_a_deleted_last_fact(tmp_path):
    tamper(copy_of_sample(tmp_path), f"DELETE FROM facts WHERE number = {FACTS}")
    record_note(tmp_path, "test", DrillEvent(what="More."))
    assert verified(tmp_path).first_bad == FACTS


@pytest.mark.parametrize("change", ["UPDATE blobs SET text = text || ' '", "DELETE FROM blobs"])
def test_an_altered_snapshot_names_the_first_verdict_that_rests_on_it(tmp_path, change):
    assert verified(tmp_path, f"{change} WHERE text LIKE '{{\"at_s\"%'").first_bad == 5


def test_a_carefully_cut_tail_shows_only_against_a_head_kept_elsewhere(tmp_path):
    cut = ("DELETE FROM facts WHERE number > 30", "UPDATE sqlite_sequence SET seq = 30")
    assert verified(tmp_path, *cut).ok
    assert verified(tmp_path, head=HEAD).first_bad == 31


def test_a_kept_head_still_holds_once_the_journal_has_grown(tmp_path):
    copy_of_sample(tmp_path)
    record_note(tmp_path, "test", DrillEvent(what="More."))
    assert verified(tmp_path, head=HEAD).ok
