import json
import typing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.records.base import printable
from console.records.codes import TIERS, Code
from console.records.parsing import MAX_DEPTH, MAX_RECORD_CHARACTERS, parse_json
from console.records.snapshot import Snapshot
from plant_adapters.readings import Problem
from simulators.twin.estimate import Estimate
from tests.conftest import DATA
from tests.console.gate.cases import snapshot


def test_every_code_has_a_tier_and_words_that_fit_a_list():
    for code in Code:
        assert code.tier in TIERS
        assert code.name == code.value
        assert 0 < len(code.words) <= 18
        assert code.meaning.endswith(".")
    assert {Code(problem).tier for problem in typing.get_args(Problem)} == {"T1"}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("{'a': 1}", "not JSON"),
        ("[" * (MAX_DEPTH + 2) + "]" * (MAX_DEPTH + 2), "nests"),
        ("[" * 100_000, "nests"),
        (" " * (MAX_RECORD_CHARACTERS + 1), "longer than"),
    ],
    ids=["quotes", "deep", "deeper", "long"],
)
def test_json_past_the_limits_is_refused_in_words(text, says):
    with pytest.raises(ValueError, match=says):
        parse_json(text)


def test_whatever_parses_can_be_stored_as_strict_utf8_json():
    raw = parse_json('{"a": NaN, "\\ud800": "\\udfff é", "b": 1, "b": 2, "c": ' + "9" * 5000 + "}")
    assert json.loads(json.dumps(raw, allow_nan=False, ensure_ascii=False).encode()) == raw


def test_a_snapshot_is_stored_exactly():
    random = np.random.default_rng(0)
    estimate = Estimate.gaussian(random.normal(size=4), random.normal(size=(4, 3)), "why")
    original = snapshot(problems={"FI102": "INSTRUMENT_STALE"}, estimate=estimate)
    stored = Snapshot.model_validate_json(original.model_dump_json())
    assert stored.readings == original.readings
    assert np.array_equal(stored.estimate.spread, original.estimate.spread)
    assert np.array_equal(stored.estimate.mean, estimate.mean)
    assert stored.estimate.untrusted == "why"


@given(st.text())
def test_no_text_can_act_on_a_terminal(text):
    assert printable(text).isprintable()


def test_escapes_are_spelled_out_and_ordinary_text_is_kept():
    assert printable("72 °C\x1b[2J\u202e\nnext") == "72 °C\\x1b[2J\\u202e next"


def test_the_manual_lists_every_code_as_the_table_has_it():
    manual = (DATA.parents[1] / "docs" / "verdicts.md").read_text()
    assert [code for code in Code if f"| {code.tier} | `{code}` | {code.meaning} |" not in manual] == []
