"""Signed and encrypted sessions, and what is refused before any socket is opened."""

import asyncio
import socket

import pytest

from plant_adapters.opcua import certificates, channel
from plant_adapters.opcua.access import load_access
from plant_adapters.opcua.adapter import OpcUaAdapter
from plant_adapters.opcua.discovery import discover
from plant_adapters.opcua.endpoints import parse_endpoint
from profiles.errors import InputError
from profiles.loading import load_profile
from profiles.schema.connection import Connection
from tests.plant_adapters.opcua.controller import PASSWORD, USER
from tests.plant_adapters.opcua.rig import eventually, write_profile
from tests.plant_adapters.opcua.wire import Wire

ELSEWHERE = "opc.tcp://plc.invalid:4840"


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    """A certificate that no server trusts or holds."""
    folder = tmp_path_factory.mktemp("stranger")
    certificates.make_certificate(folder / "c.pem", folder / "k.pem", days=1)
    return {"certificate": str(folder / "c.pem"), "private_key": str(folder / "k.pem")}


@pytest.fixture
async def secure(controller, tmp_path, monkeypatch):
    """The connection keys for a session that the controller accepts."""
    theirs = (await discover(controller.endpoint, Connection(timeout="20s"))).chain[0]
    certificates.replace_certificate(tmp_path / "trusted/server.der", theirs)
    monkeypatch.setenv("UNIT_PASSWORD", PASSWORD)
    return {
        "security": "sign_and_encrypt",
        "certificate": str(controller.certificate),
        "private_key": str(controller.key),
        "server_certificate": "trusted/server.der",
        "username": USER,
        "password_env": "UNIT_PASSWORD",
    }


@pytest.fixture
def no_network(monkeypatch):
    def forbidden(*_, **__):
        raise AssertionError("the network was touched")

    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)


def without(keys, *names):
    return {key: value for key, value in keys.items() if key not in names}


@pytest.mark.parametrize("policy", ["Basic256Sha256", "Aes256Sha256RsaPss"])
async def test_a_secure_session_reads_and_writes_and_shows_nothing_on_the_wire(
    controller, connect, secure, policy
):
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint, **secure, policy=policy)
        assert rig.link.message == ""
        assert (await rig.send(SP=70)).detail == "Good"
        assert (rig.reading("TI1").trusted, controller.values["SP"]) == (60, 70)
        await rig.adapter.close()
    assert b"TI1" not in wire.sent
    assert PASSWORD.encode() not in wire.sent


async def test_a_secure_channel_is_renewed_without_losing_the_link(connect, secure, monkeypatch):
    monkeypatch.setattr(channel, "CHANNEL_LIFETIME_S", 2)
    rig = await connect(**secure)
    until_s = rig.adapter.now_s() + 2.8
    await eventually(lambda: rig.of("TI1")[-1].at_s > until_s)
    assert rig.link_history == [None]


async def test_a_trust_store_and_a_user_certificate_will_do_instead(controller, connect, secure):
    keys = without(secure, "server_certificate", "username", "password_env")
    user = {"user_certificate": str(controller.certificate), "user_key": str(controller.key)}
    rig = await connect(**keys, **user, trust_store="trusted")
    assert (rig.link.message, rig.reading("TI1").trusted) == ("", 60)


@pytest.mark.parametrize("key", ["server_certificate", "trust_store"])
async def test_another_server_certificate_is_refused_until_it_is_trusted(
    controller, connect, secure, stranger, tmp_path, key
):
    pinned = tmp_path / "trusted/server.der"
    right = certificates.read_certificate(pinned)
    certificates.replace_certificate(
        pinned, certificates.read_certificate(tmp_path / stranger["certificate"])
    )
    place = {key: str(pinned if key == "server_certificate" else pinned.parent)}
    rig = await connect(**without(secure, "server_certificate"), **place)
    assert "shows a certificate that we do not trust" in rig.link.message
    assert (controller.order("sessions"), rig.samples) == ([], [])
    certificates.replace_certificate(pinned, right)
    await rig.linked()


async def test_a_server_that_does_not_trust_us_is_named_as_the_cause(connect, secure, stranger):
    rig = await connect(**secure | stranger)
    assert "does not trust our certificate" in rig.link.message


async def test_a_policy_that_is_not_offered_is_answered_with_those_that_are(connect, secure):
    rig = await connect(**secure, policy="Aes128Sha256RsaOaep")
    assert rig.link.message.endswith("It offers `policy` Aes256Sha256RsaPss, Basic256Sha256.")


async def test_a_wrong_password_is_tried_once_and_never_shown(controller, connect, secure, tmp_path, caplog):
    (tmp_path / "password").write_text("not-the-password\n")
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint, **without(secure, "password_env"), password_file="password")
        sent = len(wire.sent)
        await asyncio.sleep(0.7)
        assert len(wire.sent) - sent < 500
    assert "refused our user" in rig.link.message
    profile = load_profile(tmp_path / "rig.toml")
    shown = (
        rig.link.message
        + caplog.text
        + profile.canonical
        + repr(load_access(profile.connection, tmp_path, wire.endpoint))
    )
    assert "not-the-password" not in shown
    assert controller.order("sessions") == []


async def test_without_security_a_password_is_still_encrypted(controller, connect, secure):
    async with Wire(controller.port) as wire:
        rig = await connect(wire.endpoint, username=USER, password_env="UNIT_PASSWORD")
        assert rig.link.message == ""
        await rig.adapter.close()
    assert USER.encode() in wire.sent
    assert PASSWORD.encode() not in wire.sent


@pytest.mark.usefixtures("no_network")
def test_off_loopback_nothing_less_than_full_security_is_accepted(tmp_path, stranger):
    pinned = {"security": "sign_and_encrypt", "server_certificate": stranger["certificate"]} | stranger
    user = {"user_certificate": stranger["certificate"], "user_key": stranger["private_key"]}
    for keys, refusal in [
        ({}, 'security = "none" is refused'),
        (pinned, "anonymous session is refused"),
        (without(pinned | user, "server_certificate"), "needs `server_certificate` or `trust_store`"),
        (without(pinned | user, "certificate"), "plantgate cert make"),
        (pinned | {"username": USER}, "goes with one of `password_env` and `password_file`"),
    ]:
        with pytest.raises(InputError, match=refusal):
            OpcUaAdapter(load_profile(write_profile(tmp_path, ELSEWHERE, **keys)))
        with pytest.raises(InputError, match=refusal):
            OpcUaAdapter(load_profile(write_profile(tmp_path, "opc.tcp://127.0.0.1:1", **keys)), ELSEWHERE)


@pytest.mark.usefixtures("no_network")
def test_only_an_address_that_is_plainly_this_machine_counts_as_loopback():
    for host in ("127.0.0.1", "127.9.9.9", "LOCALHOST", "[::1]"):
        assert parse_endpoint(f" opc.tcp://{host} ") == (f"opc.tcp://{host}:4840", True)
    for host in ("0.0.0.0", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1", "plc.invalid/127.0.0.1"):
        assert not parse_endpoint(f"opc.tcp://{host}").loopback


@pytest.mark.parametrize(
    "text",
    ["", "127.0.0.1:4840", "http://localhost", "opc.tcp://:1", "opc.tcp://localhost:x", "opc.tcp://[::1"],
)
def test_a_malformed_endpoint_is_answered_with_the_right_form(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_endpoint(text)


def test_a_secret_typed_in_the_wrong_place_is_not_repeated(tmp_path):
    for endpoint, keys in [
        ("opc.tcp://gate:hunter2@localhost", {}),
        (None, {"username": USER, "password_env": "hunter2"}),
        (None, {"username": USER, "password_file": "hunter2"}),
    ]:
        with pytest.raises(InputError) as refusal:
            OpcUaAdapter(load_profile(write_profile(tmp_path, "opc.tcp://localhost:1", **keys)), endpoint)
        assert "hunter2" not in str(refusal.value)


def test_an_expired_or_mismatched_certificate_is_reported_and_never_replaced(tmp_path, stranger):
    certificates.make_certificate(tmp_path / "old.der", tmp_path / "old.pem", days=-1)
    before = (tmp_path / "old.der").read_bytes()
    keys = {"security": "sign_and_encrypt", "server_certificate": stranger["certificate"]} | stranger
    for changes, refusal in [
        ({"certificate": "old.der", "private_key": "old.pem"}, "expired on"),
        ({"private_key": "old.pem"}, "is not the RSA key of"),
        ({"certificate": "old.pem"}, "is not a certificate"),
    ]:
        with pytest.raises(InputError, match=refusal):
            OpcUaAdapter(load_profile(write_profile(tmp_path, "opc.tcp://localhost:1", **keys | changes)))
    assert (tmp_path / "old.der").read_bytes() == before
