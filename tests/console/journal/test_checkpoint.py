import pytest

from console.journal.checkpoint import FILE_NAME, Checkpoint, fold
from console.journal.store import Journal
from tests.console.journal.sample import copy_of_sample

HOUR_S = 3600.0


def outline(state):
    proposals = {n: (case.state, case.effect, case.repeats) for n, case in state.unfinished.items()}
    positions = {name: movement.after for name, movement in state.positions.items()}
    return state.head, proposals, positions, list(state.flags), list(state.hazards), state.profile.number


@pytest.fixture
def journal(tmp_path):
    copy_of_sample(tmp_path)
    with Journal.open(tmp_path, read_only=True) as journal:
        yield journal


def test_a_checkpoint_gives_the_same_state_from_fewer_facts(journal, tmp_path):
    state = fold(journal, HOUR_S)
    state.forget(state.latest_s + 24 * HOUR_S, HOUR_S)
    Checkpoint.of(state, journal).save(tmp_path)
    again = fold(journal, HOUR_S)
    assert outline(again) == outline(state)
    assert list(again.proposals) == [14]


@pytest.mark.parametrize("text", ["", "{", '{"head": 35, "hash": "another", "proposals": [], "others": []}'])
def test_a_checkpoint_that_does_not_fit_is_ignored(journal, tmp_path, text):
    whole = outline(fold(journal, HOUR_S))
    (tmp_path / FILE_NAME).write_text(text)
    assert outline(fold(journal, HOUR_S)) == whole
