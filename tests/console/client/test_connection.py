import socket
import subprocess
import sys

import httpx
import pytest

from console.client.client import Client, StationError
from console.client.connection import station_url


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("127.0.0.1:9000", "http://127.0.0.1:9000"),
        (" http://localhost:9000/v1/ ", "http://localhost:9000"),
        ("[::1]:9000", "http://[::1]:9000"),
        ("unit.invalid:9000", "https://unit.invalid:9000"),
        ("https://unit.invalid/reactor/", "https://unit.invalid/reactor"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, meant):
    assert str(station_url(typed)).rstrip("/") == meant


@pytest.mark.parametrize("typed", ["http://unit.invalid", "http://192.0.2.1", "http://127.0.0.1.invalid"])
def test_clear_text_is_refused_off_loopback(typed):
    with pytest.raises(StationError, match="in clear"):
        station_url(typed)


@pytest.mark.parametrize(
    "typed",
    ["", "opc.tcp://127.0.0.1:4840", "http://127.0.0.1:99999", "http://[", "https://me:secret@localhost"],
)
def test_what_is_not_an_address_gets_a_sentence(typed):
    with pytest.raises(StationError, match="address") as raised:
        station_url(typed)
    assert "secret" not in str(raised.value)


async def test_a_station_that_is_not_there_gets_a_sentence():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        async with Client(f"127.0.0.1:{reserved.getsockname()[1]}") as client:
            with pytest.raises(StationError, match="No station answers") as raised:
                await client.overview()
    assert (raised.value.status, raised.value.passing) == (None, True)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (httpx.Response(200, text="<html>"), "Cannot read the reply"),
        (httpx.Response(404, text="<html>"), "Check that it is a plantgate station"),
        (httpx.Response(307, headers={"Location": "/elsewhere"}), "answered 307"),
        (httpx.Response(403, json={"detail": "No.\x1b[2J"}), r"No.\\x1b"),
    ],
)
async def test_any_other_reply_is_one_typed_error(response, words):
    async with Client(transport=httpx.MockTransport(lambda _: response)) as client:
        with pytest.raises(StationError, match=words):
            await client.overview()


async def test_a_command_without_a_reply_is_not_sent_again_and_warns_that_it_may_have_landed():
    requests = []

    def silent(request):
        requests.append(request)
        raise httpx.ReadTimeout("")

    async with Client(transport=httpx.MockTransport(silent)) as client:
        with pytest.raises(StationError, match="Look in the journal"):
            await client.verb(7, "execute", "Go.")
    assert len(requests) == 1


def test_the_client_imports_neither_the_server_nor_the_numerics():
    code = "import sys, console.client.client; print({'numba', 'numpy', 'fastapi'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout == "set()\n"
    )
