import unicodedata
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from console.journal.opening import record_note
from console.journal.searching import is_only_text
from console.journal.store import Journal
from console.journal.verifying import verify
from console.records.facts import DrillEvent
from tests.console.journal.sample import HEAD, copy_of_sample, tamper

NOTES = ('He said "NOT" (twice) * 5%', "a_b ^x OR zq", "Kühler at 60 °C", "温度が高い", "ends in j")
NOTES += ("Überdruck, ДАВЛЕНИЕ [ü]?", "As in #2 at 10:46", "Not as in #29")


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    """Some of its facts were there before the index was built, and some came after."""
    folder = copy_of_sample(tmp_path_factory.mktemp("search")).parent
    for note in NOTES:
        record_note(folder, "Jo Q", DrillEvent(what=note))
    with Journal.open(folder, read_only=True) as journal:
        yield journal


def searched(fact):
    reason = f" {fact.body.record.get('reason', '')}" if fact.body.kind == "proposed" else ""
    return f"{fact.summary} {fact.author} {fact.body.kind}{reason}"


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
    assume(all(map(is_only_text, text.split())))
    expected = [
        fact.number
        for fact in facts[after:]
        if all(word.lower() in searched(fact).lower() for word in text.split())
        and author in ("", fact.author)
        and (not kinds or fact.body.kind in kinds)
    ]
    found = journal.facts(text=text, kinds=kinds, author=author, after=after, newest_first=newest_first)
    assert [fact.number for fact in found] == sorted(expected, reverse=newest_first)


@pytest.mark.parametrize(
    "text", ["überdruck", "ÜBERDRUCK", "давление", "[Ü]?", unicodedata.normalize("NFD", "überdruck")]
)
def test_case_does_not_matter_in_any_alphabet(journal, text):
    assert [fact.body.what for fact in journal.facts(text=text)] == ["Überdruck, ДАВЛЕНИЕ [ü]?"]


def test_a_proposers_reason_is_searched_also_in_a_journal_of_the_last_release(journal):
    proposed = journal.facts(kinds=["proposed"])[0]
    assert proposed.body.record["reason"] not in proposed.summary
    assert proposed in journal.facts(text=proposed.body.record["reason"][:100])


def test_a_number_finds_that_fact_the_facts_of_that_proposal_and_mentions_of_it(journal):
    number = journal.facts(kinds=["proposed"])[0].number
    assert journal.facts(text=f"#{number}") == journal.facts(proposal=number) != []
    assert journal.facts(text=f"#{number} proposed", kinds=["proposed"]) == [journal.fact(number)]
    assert [fact.summary for fact in journal.facts(text="#2")] == [
        journal.fact(2).summary,
        "Drill: As in #2 at 10:46",
    ]


def test_a_clock_time_is_found_on_each_day_in_the_zone_given_also_across_a_change_of_the_clocks(tmp_path):
    times = ["24T08:46:00.000", "24T08:47:00.000", "24T09:46:10.000", "26T08:46:30.000", "26T09:46:59.999"]
    with Journal.open(tmp_path) as journal:
        for when in times:
            fact = journal.next_fact("Jo", DrillEvent(what="Something."))
            journal.append([replace(fact, wall_time=f"2026-10-{when}+00:00")])

        def found(text, zone):
            return [fact.number for fact in journal.facts(text=text, zone=ZoneInfo(zone))]

        assert found("10:46", "Europe/Berlin") == [1, 5]
        assert found("8:46 something", "UTC") == [1, 4]
        assert found("08:46:30", "UTC") == [4]
        assert found("10:46 else", "Europe/Berlin") == []


def test_a_null_in_a_search_is_no_error(journal):
    assert journal.facts(text="unheard\0of") == []


def test_a_dropped_index_is_no_part_of_the_chain_and_is_built_again(tmp_path):
    path = copy_of_sample(tmp_path)
    with Journal.open(tmp_path) as journal:
        found = journal.facts(text="declined")
    tamper(path, "DROP TABLE text_index")
    with Journal.open(tmp_path, read_only=True) as journal:
        assert verify(journal).head == HEAD
    with Journal.open(tmp_path) as journal:
        assert journal.facts(text="declined") == found != []
