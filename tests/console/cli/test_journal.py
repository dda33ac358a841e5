import json
import subprocess

from console.journal.opening import record_note
from console.journal.store import Journal
from console.records.facts import DrillEvent
from tests.console.journal.sample import FACTS, copy_of_sample, tamper
from tests.stations import PLANTGATE


def journal(*arguments):
    return subprocess.run([*PLANTGATE, "journal", *map(str, arguments)], capture_output=True, text=True)


def test_verify_exits_1_and_names_the_altered_fact(tmp_path):
    tamper(copy_of_sample(tmp_path), "UPDATE facts SET author = 'operator' WHERE number = 17")
    result = journal("verify", "--data", tmp_path)
    assert (result.returncode, result.stdout) == (1, "Fact 17 was altered.\n")


def test_verify_exits_2_without_a_journal_and_creates_none(tmp_path):
    result = journal("verify", "--data", tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "no journal" in result.stderr


def test_a_backup_of_an_open_journal_has_its_latest_fact_and_never_overwrites(tmp_path):
    copy_of_sample(tmp_path)
    backup = ("backup", tmp_path / "copy", "--data", tmp_path, "--json")
    with Journal.open(tmp_path):
        record_note(tmp_path, "test", DrillEvent(what="Only in the write-ahead log."))
        first, second = journal(*backup), journal(*backup)
    assert (first.returncode, json.loads(first.stdout)["facts"], second.returncode) == (0, FACTS + 1, 2)
    assert record_note(tmp_path / "copy", "test", DrillEvent(what="It is a data folder.")) == FACTS + 2


def test_recover_needs_a_reason_records_who_ran_it_and_leaves_an_intact_journal_alone(tmp_path):
    record_note(tmp_path, "test", DrillEvent(what="The only fact."))
    recover = ("recover", "--data", tmp_path, "--by", "ada", "--json", "--reason")
    assert json.loads(journal(*recover, "Just in case.").stdout) == {"recovered": False}
    (tmp_path / "journal.sqlite").write_bytes(b"")
    lost = journal("verify", "--data", tmp_path)
    assert (lost.returncode, "journal recover" in lost.stderr) == (1, True)
    assert journal(*recover, " ").returncode == 2
    assert json.loads(journal(*recover, "It was emptied.").stdout)["recovered"]
    facts = map(json.loads, journal("export", "--data", tmp_path).stdout.splitlines())
    assert [(fact["kind"], fact["author"]) for fact in facts] == [
        ("drill_event", "test"),
        ("journal_recovered", "ada"),
    ]
