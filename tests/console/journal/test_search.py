import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.journal.opening import record_note
from console.journal.store import Journal
from console.journal.verifying import verify
from console.records.facts import DrillEvent
from tests.console.journal.sample import HEAD, copy_of_sample, tamper

NOTES = ('He said "NOT" (twice) * 5%', "a_b ^x OR zq", "Kühler at 60 °C", "温度が高い", "ends in j")


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    """Some of its facts were there before the index was built, and some came after."""
    folder = copy_of_sample(tmp_path_factory.mktemp("search")).parent
    for note in NOTES:
        record_note(folder, "Jo Q", DrillEvent(what=note))
    with Journal.open(folder, read_only=True) as journal:
        yield journal


def searched(fact):
    return f"{fact.summary} {fact.author} {fact.body.kind}"


@given(data=st.data())
def test_a_search_finds_exactly_what_reading_every_fact_would(journal, data):
    facts = journal.facts()
    source = data.draw(st.sampled_from(facts[::-1]))
    pieces = st.tuples(st.integers(0, len(searched(source))), st.integers(1, 9))
    text = " ".join(searched(source)[at : at + size] for at, size in data.draw(st.lists(pieces, max_size=3)))
    text += data.draw(st.sampled_from(["", "", " ZQ", " qz", " j", ' "', " NOT", " FV103", " %"]))
    kinds = data.draw(st.sampled_from([(), (), (source.body.kind, "judged"), ("x",)]))
    author = data.draw(st.sampled_from(["", source.author]))
    after, newest_first = data.draw(st.sampled_from([0, 9])), data.draw(st.booleans())
    expected = [
        fact.number
        for fact in facts[after:]
        if all(word.lower() in searched(fact).lower() for word in text.split())
        and author in ("", fact.author)
        and (not kinds or fact.body.kind in kinds)
    ]
    found = journal.facts(text=text, kinds=kinds, author=author, after=after, newest_first=newest_first)
    assert [fact.number for fact in found] == sorted(expected, reverse=newest_first)


def test_a_null_in_a_search_is_no_error(journal):
    assert journal.facts(text="unheard\0of") == []


def test_a_dropped_index_is_no_part_of_the_chain_and_is_built_again(tmp_path):
    path = copy_of_sample(tmp_path)
    with Journal.open(tmp_path) as journal:
        found = journal.facts(text="declined")
    tamper(path, "DROP TABLE trigrams")
    with Journal.open(tmp_path, read_only=True) as journal:
        assert verify(journal).head == HEAD
    with Journal.open(tmp_path) as journal:
        assert journal.facts(text="declined") == found != []
