import asyncio
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from console.api import listener as listener_module
from console.api.listener import listening
from console.client.client import Client, StationError
from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from tests.stations import HALVE_STEAM, PASSWORD, QUENCH, TANK, overheating_tank, plantgate


def self_signed(folder, name):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, files = serialization.Encoding.PEM, (folder / f"{name}.pem", folder / f"{name}.key")
    files[0].write_bytes(certificate.public_bytes(pem))
    files[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "unit.invalid"])
def test_off_loopback_without_tls_is_refused_before_any_socket_is_made(host, monkeypatch):
    monkeypatch.setattr(listener_module, "socket", None)
    with pytest.raises(InputError, match="--tls-certificate"), listening(host):
        pass


def test_a_key_that_is_missing_or_not_the_certificates_is_named(tmp_path):
    certificate, _ = self_signed(tmp_path, "station")
    for key in (self_signed(tmp_path, "other")[1], tmp_path / "absent.key"):
        with pytest.raises(InputError, match=key.name), listening(certificate=certificate, key=key):
            pass


async def test_over_tls_a_client_talks_only_to_a_certificate_that_it_trusts(tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path, "station")
    with listening(certificate=certificate, key=key) as listener:
        async with overheating_tank(tmp_path / "data", listener=listener) as hot:
            assert hot.url.startswith("https://")
            with pytest.raises(StationError, match="not trusted"):
                await hot.operator.overview()
            monkeypatch.setenv("PLANTGATE_CA_FILE", str(certificate))
            async with Client(hot.url) as client:
                assert (await client.login("operator", PASSWORD)).role == "operator"


@pytest.fixture
def receiver():
    """A local web hook. It fails any path that holds "broken"."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


async def test_a_proxy_in_the_environment_is_not_given_the_password(hot, receiver, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{receiver.server_port}")
    monkeypatch.setenv("no_proxy", "")
    async with Client(hot.url) as client:
        await client.login("operator", PASSWORD)
        token = client.token
        await client.logout()
    assert receiver.received == []
    assert hot.host.accounts.actor(token) is None


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("json://127.0.0.1:{port}/s3cret", "notice_sent"),
        ("json://127.0.0.1:{port}/s3cret, json://127.0.0.1:{port}/broken-s3cret", "notice_failed"),
        ("nonsense://s3cret", "notice_failed"),
    ],
)
async def test_an_unseen_escalation_goes_out_and_a_failure_shows_without_the_address(
    address, kind, tmp_path, receiver, monkeypatch, caplog
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PAGER_URLS", address.format(port=receiver.server_port))
    text = f'{TANK.read_text()}\n[escalation]\nunseen_after = "10s"\nnotify_env = "PAGER_URLS"\n'
    async with overheating_tank(tmp_path, parse_profile(Document("tank", text)), throwaway=False) as hot:
        fact = await hot.advisor.propose(QUENCH)
        await hot.operator.verb(fact, "escalate", "Please sign.")
        await hot.run(14)
        notices = await hot.operator.facts(kinds=["notice_sent", "notice_failed"], wait_s=120)
        assert [(notice.kind, notice.proposal) for notice in notices] == [(kind, fact)]
        assert (await hot.operator.proposal(fact)).state == "escalated"
        assert "s3cret" not in str(await hot.operator.facts()) + caplog.text
    assert len(receiver.received) == address.count("json://")
    assert all("open_quench" in str(message) for message in receiver.received)


@pytest.mark.parametrize("change", [("disable",), ("password", "--password-stdin")])
async def test_a_signature_lapses_as_soon_as_its_signer_is_shut_out(hot, change):
    fact = await hot.advisor.propose(QUENCH)
    await hot.operator.verb(fact, "escalate", "Please sign.")
    await hot.supervisor.verb(fact, "approve", "Agreed.", password=PASSWORD)
    done = await asyncio.to_thread(
        plantgate, "user", *change, "supervisor", "--data", hot.data, stdin="new\n"
    )
    assert done.returncode == 0, done.stderr
    await hot.call("operator", "POST", f"/proposals/{fact}/execute", json={"reason": "Go."})
    await hot.run(4)
    assert ((await hot.operator.proposal(fact)).state, hot.plant.inputs["quench"]) == ("escalated", 0)
    assert await hot.status("supervisor", "GET", "/me") == 401


async def test_an_engineer_activates_a_profile_and_open_proposals_are_judged_again(hot, tmp_path):
    fact = await hot.advisor.propose(HALVE_STEAM)
    with pytest.raises(StationError, match="max_step") as raised:
        await hot.engineer.activate(TANK.read_text().replace("max_step", "max_stepp"), "A typing slip.")
    assert raised.value.status == 422
    tighter = tmp_path / "tighter.toml"
    tighter.write_text(TANK.read_text().replace("max_step = 30", "max_step = 5").replace("1.0.0", "1.1.0"))
    flags = ("--user", "engineer", "--reason", "Smaller steps.", "--password-stdin")
    done = await asyncio.to_thread(plantgate, "activate", tighter, hot.url, *flags, stdin=f"{PASSWORD}\r\n")
    assert (done.returncode, "1.1.0 is in force" in done.stdout) == (0, True), done.stderr
    await hot.run(2)
    assert [finding.code for finding in (await hot.operator.proposal(fact)).failed] == ["STEP_TOO_LARGE"]
