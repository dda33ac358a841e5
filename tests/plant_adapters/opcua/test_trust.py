"""Whose certificate is trusted, and the servers that a profile must give a reason for."""

import asyncio
import contextlib

import pytest
from asn1crypto import pem
from asyncua import Server, ua
from cryptography.hazmat.primitives.serialization import Encoding

from plant_adapters.opcua.access import Access
from plant_adapters.opcua.certificates import key_bytes
from plant_adapters.opcua.failures import LinkError
from plant_adapters.opcua.server_certificate import server_chain
from plant_adapters.opcua.trust import check_trusted, security_notices
from profiles.errors import InputError
from profiles.schema.connection import Connection
from tests.plant_adapters.opcua.authority import APPLICATION, issue
from tests.plant_adapters.opcua.controller import PASSWORD, USER, Controller, free_port
from tests.plant_adapters.opcua.rig import ACTUATORS, NODES, watching, write_profile
from tests.plant_adapters.opcua.wire import Wire

REASON = {"accept_weak_security": "The vendor has no newer firmware."}


@pytest.fixture(scope="module")
def site():
    root = issue("Root", is_authority=True)
    area = issue("Area", root, is_authority=True)
    return root, area, issue("PLC", area)


def judged(folder, files, *sent):
    """The notices for a server that sends this chain, against a store of these files."""
    for name, held in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        encoding = Encoding.PEM if name.endswith(".pem") else Encoding.DER
        (folder / name).write_bytes(getattr(held, "certificate", held).public_bytes(encoding))
    access = Access("opc.tcp://127.0.0.1:1", Connection(), trust_store=folder)
    chain = server_chain(b"".join(each.der for each in sent))
    return security_notices(access, check_trusted(chain, APPLICATION, access))


def test_an_issuer_may_come_from_the_store_or_from_the_server_but_trust_only_from_the_store(site, tmp_path):
    root, area, plc = site
    assert judged(tmp_path / "held", {"root.pem": root, "certs/area.crt": area}, plc) == []
    assert judged(tmp_path / "sent", {"root.der": root}, plc, area) == []
    for files, sent in [
        ({"root.der": root}, [plc]),
        ({"other.der": issue("Other", is_authority=True)}, site[::-1]),
    ]:
        with pytest.raises(LinkError, match="do not trust"):
            judged(tmp_path / str(len(sent)), files, *sent)


def test_a_controllers_own_certificate_cannot_vouch_for_another(site, tmp_path):
    root, area, plc = site
    with pytest.raises(LinkError, match="do not trust"):
        judged(tmp_path, {"root.der": root}, issue("Other", plc), plc, area)


@pytest.mark.parametrize("name", ["crl/list.crl", "crl/list.pem", "crl/list.der", "list.CRL"])
def test_a_revoked_certificate_or_issuer_is_refused(site, tmp_path, name):
    root, area, plc = site
    for number, (files, words) in enumerate(
        [
            ({name: area.revoking(plc.certificate.serial_number)}, "that is revoked"),
            ({name: area.revoking(plc.certificate.serial_number), "plc.der": plc}, "that is revoked"),
            ({name: root.revoking(area.certificate.serial_number)}, "Area, is revoked"),
            ({name: root.revoking(area.certificate.serial_number), "area.der": area}, "Area, is revoked"),
        ]
    ):
        with pytest.raises(LinkError, match=words):
            judged(tmp_path / str(number), {"root.der": root} | files, plc, area)


def test_a_serial_number_in_another_issuers_list_revokes_nothing(site, tmp_path):
    root, area, plc = site
    namesake, serial = issue("Area", is_authority=True, key="Other"), plc.certificate.serial_number
    files = {
        "root.der": root,
        "crl/root.crl": root.revoking(serial),
        "crl/old.crl": namesake.revoking(serial),
    }
    assert judged(tmp_path / "known", files | {"old.der": namesake}, plc, area) == []
    with pytest.raises(LinkError, match="not signed by the authority that it names"):
        judged(tmp_path / "unknown", files, plc, area)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"host": "plc2.invalid"}, "for plc2.invalid, not for 127.0.0.1"),
        ({"uri": "urn:other"}, "calls itself"),
    ],
)
def test_a_certificate_for_another_host_or_application_is_refused(site, tmp_path, keys, words):
    with pytest.raises(LinkError, match=words):
        judged(tmp_path, {"root.der": site[0]}, issue("PLC", site[0], **keys))


def test_what_will_soon_need_renewing_is_told(site, tmp_path):
    root = site[0]
    files = {"root.der": root, "crl/root.crl": root.revoking(days=-1)}
    expiry, overdue = judged(tmp_path, files, issue("PLC", root, days=10))
    assert ("expires on" in expiry, "was due to be replaced" in overdue) == (True, True)


def test_a_damaged_file_in_the_store_is_named(site, tmp_path):
    (tmp_path / "site.crl").write_bytes(site[0].revoking().public_bytes(Encoding.DER)[:-9])
    with pytest.raises(LinkError, match=r"site\.crl is no certificate or revocation list"):
        judged(tmp_path, {"root.der": site[0]}, site[2], site[1])


@contextlib.contextmanager
def serving(kind, folder, key, *chain, **plan):
    """A controller with this certificate, and the connection keys that it accepts."""
    (folder / "server.pem").write_bytes(key_bytes(key, Encoding.PEM))
    (folder / "server.der").write_bytes(chain[0])
    (folder / "chain.pem").write_bytes(b"".join(pem.armor("CERTIFICATE", der) for der in chain))
    (folder / "password").write_text(PASSWORD)
    controller = Controller(kind, folder, NODES, application=APPLICATION, **plan).start()
    keys = {"certificate": "client.der", "private_key": "client.pem", "security": "sign_and_encrypt"}
    try:
        yield controller, keys | {"username": USER, "password_file": "password"}
    finally:
        controller.stop()


async def outcome(folder, endpoint, **keys):
    """The link's problem; or, after a write that worked, the notices."""
    async with watching(write_profile(folder, endpoint, {}, {"SP": ACTUATORS["SP"]}, **keys)) as rig:
        assert rig.link.message or (await rig.send(SP=70)).detail == "Good"
        return rig.link.message or " ".join(rig.adapter.notices)


async def test_a_server_that_sends_its_chain_is_trusted_by_the_root_alone(site, tmp_path, plantgate):
    root, area, _ = site
    plc = issue("PLC", area, days=10)
    (tmp_path / "store").mkdir()
    (tmp_path / "store/root.der").write_bytes(root.der)
    with serving("node-opcua", tmp_path, plc.key, plc.der, area.der) as (controller, keys):
        assert "expires on" in await outcome(tmp_path, controller.endpoint, **keys, trust_store="store")
        run = await asyncio.to_thread(plantgate, "doctor", tmp_path / "rig.toml")
    assert (run.code, "warning server_certificate: It expires on" in run.out) == (0, True)


@pytest.mark.parametrize(
    ("kind", "offered", "settings", "words"),
    [
        ("asyncua", "Basic256Sha256_Sign", {"security": "sign"}, "messages are not encrypted"),
        ("node-opcua", "Basic256_SignAndEncrypt", {"policy": "Basic256"}, "Basic256 is an outdated policy"),
    ],
)
async def test_weaker_security_needs_a_pin_and_a_reason_and_is_shown(
    tmp_path, kind, offered, settings, words
):
    plc = issue("PLC")
    with serving(kind, tmp_path, plc.key, plc.der, security=[offered]) as (controller, keys):
        pinned = keys | {"server_certificate": "server.der"}
        assert "`accept_weak_security`" in await outcome(tmp_path, controller.endpoint, **pinned)
        for lacking in (pinned, keys | REASON | {"trust_store": "."}):
            with pytest.raises(InputError, match="weaker than the default"):
                await outcome(tmp_path, controller.endpoint, **lacking | settings)
        async with Wire(controller.port) as wire:
            notice = await outcome(tmp_path, wire.endpoint, **pinned | settings | REASON)
    assert notice.endswith(f"{words}. Reason: The vendor has no newer firmware.")
    assert PASSWORD.encode() not in wire.sent


async def test_an_expired_certificate_that_is_not_strict_der_needs_the_same(tmp_path, plantgate):
    plc = issue("PLC", days=-5)
    with serving("node-opcua", tmp_path, plc.key, plc.not_strict()) as (controller, keys):
        keys |= {"server_certificate": "pin.der"}
        path = write_profile(tmp_path, controller.endpoint, **keys)
        shown = await asyncio.to_thread(plantgate, "cert", "trust", path)
        await asyncio.to_thread(plantgate, "cert", "trust", path, "--fingerprint", shown.out.split()[-1])
        assert "and is not strict DER. Renew it" in await outcome(tmp_path, controller.endpoint, **keys)
        assert "is not strict DER. Reason:" in await outcome(tmp_path, controller.endpoint, **keys | REASON)
        (tmp_path / "pin.der").write_bytes(plc.der)
        assert "do not trust" in await outcome(tmp_path, controller.endpoint, **keys | REASON)


async def test_a_server_with_discovery_at_another_path_or_none_is_reached(tmp_path):
    plc = issue("PLC")
    with serving("asyncua", tmp_path, plc.key, plc.der) as (controller, keys):
        (tmp_path / "store").mkdir()
        (tmp_path / "store/plc.der").write_bytes(plc.der)
        async with Wire(controller.port) as wire:
            wire.unsecured_only_at = "/ua/discovery"
            for path in ("/ua", "/ua/discovery"):
                assert await outcome(tmp_path, wire.endpoint + path, **keys, trust_store="store") == ""
            wire.unsecured_only_at = "/nowhere"
            refusal = await outcome(tmp_path, wire.endpoint, **keys, trust_store="store")
            assert ("will not list its endpoints" in refusal, "our certificate" in refusal) == (True, False)
            assert await outcome(tmp_path, wire.endpoint, **keys, server_certificate="server.der") == ""


async def test_a_password_is_not_sent_to_a_server_that_would_take_it_in_clear(tmp_path):
    port, server = free_port(), Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    (tmp_path / "password").write_text(PASSWORD)
    async with server, Wire(port) as wire:
        refusal = await outcome(tmp_path, wire.endpoint, username=USER, password_file="password")
    assert ("would take the password in clear" in refusal, PASSWORD.encode() in wire.sent) == (True, False)
