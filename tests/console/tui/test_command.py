"""`plantgate console` as a process: its refusals."""

import socket

import pytest

from console.tui.launch import check_stations, station_urls
from profiles.errors import InputError
from tests.stations import overheating_tank, plantgate


@pytest.fixture
def silent_url():
    """A port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_station_that_does_not_answer_gets_one_message(silent_url):
    done = plantgate("console", silent_url)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "No station answers" in done.stderr


def test_a_station_named_twice_is_one_station():
    assert station_urls(["127.0.0.1:8750", "http://127.0.0.1:8750/v1/"]) == station_urls([])


async def test_one_station_that_answers_is_enough(tmp_path, silent_url):
    async with overheating_tank(tmp_path, settle_s=0) as tank:
        await check_stations([silent_url, tank.url])
    with pytest.raises(InputError, match="No station answers"):
        await check_stations([silent_url])
