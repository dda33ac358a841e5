"""Snapshots are stored small, and come back exactly as they were judged."""

import base64
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from console.journal.blobs import LONGEST_CHAIN
from console.journal.layout import digest
from console.journal.store import Journal
from console.records.estimates import rounded
from console.records.snapshot import Snapshot
from simulators.twin.estimate import Component, Doubt, Estimate, Pulse, Stroke, Unobserved
from tests.console.journal.sample import tamper


def text_of(estimate, at_s=0.0):
    return Snapshot(at_s=at_s, readings={}, estimate=estimate).model_dump_json()


def drifting(count, size=100):
    """Estimates whose every entry changes by about a hundredth from one to the next."""
    random = np.random.default_rng(0)
    spread = np.tril(random.normal(size=(size, size)))
    for tick in range(count):
        spread = spread * random.normal(1, 0.01, spread.shape)
        yield text_of(Estimate.gaussian(random.normal(50, 1, size), spread), tick)


def store(folder, texts):
    with Journal.open(folder) as journal, journal.transaction():
        for text in texts:
            journal.blobs.put(digest(text), text)
        return journal.value("SELECT sum(length(text)) FROM blobs")


def read_back(folder, texts):
    with Journal.open(folder, read_only=True) as journal:
        return [journal.blobs.get(digest(text)) for text in texts]


def test_a_run_of_large_estimates_takes_under_3_kb_each_and_reads_back_in_any_order(tmp_path):
    texts = list(drifting(LONGEST_CHAIN + 5))
    assert store(tmp_path, texts) / len(texts) < 3000
    assert read_back(tmp_path, texts[::-7]) == texts[::-7]


def test_an_altered_blob_spoils_only_its_own_chain(tmp_path):
    texts = list(drifting(LONGEST_CHAIN + 2, size=5))
    store(tmp_path, texts)
    tamper(tmp_path / "journal.sqlite", "UPDATE blobs SET text = substr(text, 1, 50) WHERE rowid = 3")
    assert read_back(tmp_path, texts) == [*texts[:2], *[None] * (LONGEST_CHAIN - 2), *texts[-2:]]


@pytest.mark.parametrize("value", ["", "A", "AAAA", "AAAAAB==", "AAAAAA==", "AAAAAA===", "°C"])
def test_text_that_only_looks_like_an_array_is_kept_as_it_is(tmp_path, value):
    texts = [f'{{"int32":"{value}"}}']
    store(tmp_path, texts)
    assert read_back(tmp_path, texts) == texts


@given(
    st.sampled_from([3, 24]).flatmap(
        lambda size: arrays(float, (size, size + 1), elements=st.floats(-1e30, 1e30))
    ),
    st.sampled_from([0.01, 1.0]),
)
def test_what_is_judged_is_what_is_stored_and_rounding_twice_changes_nothing(table, weight):
    snapshot = Snapshot(
        at_s=0, readings={}, estimate=Estimate((Component(weight, table[:, 0], table[:, 1:]),))
    )
    for again in (
        Snapshot.model_validate_json(snapshot.model_dump_json()).estimate,
        rounded(snapshot.estimate),
    ):
        assert np.array_equal(again.mean, snapshot.estimate.mean)
        assert np.array_equal(again.spread, snapshot.estimate.spread)


def test_rounding_keeps_the_spread_and_the_mean_of_quantities_in_any_units():
    random = np.random.default_rng(1)
    scales = 10.0 ** random.uniform(-9, 9, 100)
    exact = Estimate.gaussian(50 * scales, np.tril(random.normal(size=(100, 100))) * scales[:, None])
    kept, mixes = rounded(exact), np.vstack([np.eye(100), random.normal(size=(500, 100))]) / scales
    sd = np.linalg.norm(mixes @ exact.spread, axis=1)
    assert np.linalg.norm(mixes @ kept.spread, axis=1) == pytest.approx(sd, rel=0.003)
    assert (np.abs(mixes @ (kept.mean - exact.mean)) < 0.003 * sd).all()


def test_every_field_of_an_estimate_is_stored():
    part = Component(0.5, np.ones(3), np.eye(3), "TI reads low", "TI", (("hot", 2.0),), np.arange(2.0))
    lists = {
        "inputs": ("feed",),
        "trends": ("feed",),
        "pulses": (Pulse("dose", 1.0, 2.0),),
        "strokes": (Stroke("steam", 40.0, 3.0),),
        "doubts": (Doubt("TI", 5.0, -2.0),),
        "unobserved": (Unobserved("hot", "Nothing shows it."),),
        "untrusted": "Nothing explains it.",
    }
    assert {field.name for field in fields(Estimate)} - {"components", "offsets"} == set(lists)
    stored = Snapshot.model_validate_json(text_of(Estimate((part, part), **lists))).estimate
    assert {name: getattr(stored, name) for name in lists} == lists
    np.testing.assert_equal(stored.components, (part, part))


def test_an_estimate_of_release_0_2_0_is_read_exactly_and_keeps_its_doubt():
    table = np.random.default_rng(2).normal(size=(30, 31))
    data = base64.b64encode(table.astype("<f8").tobytes()).decode()
    stored = {"shape": table.shape, "float64": data, "untrusted": None, "offsets": [["hot", 4.1, "TI", -4.1]]}
    plain, doubted = Snapshot(at_s=0, readings={}, estimate=stored).estimate.components
    assert np.array_equal(np.column_stack([plain.mean, plain.spread]), table)
    assert (doubted.weight, doubted.instrument, doubted.offsets) == (0.5, "TI", (("hot", 4.1),))
