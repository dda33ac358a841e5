import json

import pytest

from console.engineering.checking import check
from console.engineering.proposal_files import read_proposals
from console.judging.evaluator import Judge
from plant_adapters.files import read_recording
from profiles.errors import InputError
from simulators.twin.model import Model
from tests.conftest import DATA

LINES = (DATA / "proposals.jsonl").read_text().splitlines()
RECORDS = [json.loads(line) for line in LINES]
PRETTY = [json.dumps(record, indent=2) for record in RECORDS]


@pytest.fixture
def entries(tmp_path):
    def _entries(text):
        (tmp_path / "proposals").write_bytes(text.encode())
        return read_proposals(tmp_path / "proposals")

    return _entries


@pytest.fixture
def verdicts(tank, entries):
    judge, recording = Judge(tank, Model(tank)), read_recording(DATA / "feed_loss.csv", tank)
    return lambda *lines: [verdict for _, verdict in check(judge, recording, entries("\n".join(lines))).cases]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n".join(LINES) + "\r\n\r\n",
        "\r".join(LINES),
        "// Night shift\n```json\n" + "\n  \n".join(LINES) + "\n```",
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=0),
        json.dumps(RECORDS, indent="\t").replace("}\n]", "},\n]"),
        "\n".join(PRETTY),
        ",\n".join(LINES),
    ],
    ids=["Windows", "CR", "remarks", "array", "flat array", "trailing comma", "pretty objects", "commas"],
)
def test_proposals_are_read_as_editors_save_them(entries, text):
    assert [entry.raw for entry in entries(text)] == RECORDS


def test_one_pretty_printed_object_is_one_proposal(entries):
    assert [entry.raw for entry in entries(PRETTY[0])] == RECORDS[:1]


@pytest.mark.parametrize("text", ["", "[]", "time,TI101\n0,60\n", LINES[0][:-9]])
def test_a_file_with_no_json_is_unusable(entries, text):
    with pytest.raises(InputError, match="proposals"):
        entries(text)


@pytest.mark.parametrize(
    ("broken", "name"),
    [
        (LINES[2][:70], "too-little"),
        (PRETTY[2].replace('"act",', '"act"'), "too-little"),
        (LINES[2].replace("38", "NaN"), "too-little"),
        (LINES[2].replace("38", "[" * 5000), "too-little"),
        ("not json", "line 2"),
        ("42", "line 2"),
    ],
    ids=["cut", "pretty", "NaN", "deep", "words", "number"],
)
def test_a_broken_record_fails_t0_and_the_rest_are_still_judged(verdicts, broken, name):
    found = verdicts(LINES[0], broken, LINES[1])
    assert [(v.proposal, v.first_failed_tier) for v in found] == [
        ("halve-steam", None),
        (name, "T0"),
        ("trim-steam", None),
    ]


def test_a_broken_record_is_placed_by_its_line_in_the_file(verdicts):
    assert "line 3," in verdicts(LINES[0], LINES[1], "{oops}")[2].failed[0].message


def test_the_same_id_and_content_share_one_verdict_and_one_rank(verdicts):
    assert [v.rank for v in verdicts(LINES[0], PRETTY[0], LINES[1])] == [1, 1, 2]


def test_an_id_reused_for_other_content_is_refused(verdicts):
    first, second = verdicts(LINES[0], LINES[0].replace("20", "25"))
    assert (first.outcome, second.first_failed_tier, second.failed[0].subject) == ("eligible", "T0", "id")
