"""A folder of trusted certificates and revocation lists."""

import contextlib
import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.x509 import verification

from plant_adapters.opcua.certificates import der_blocks
from plant_adapters.opcua.endpoints import is_loopback
from plant_adapters.opcua.failures import LinkError
from plant_adapters.opcua.server_certificate import MAX_CHAIN, ServerCertificate, server_chain

FOLDERS = (".", "certs", "crl")
SUFFIXES = (".der", ".pem", ".crt", ".cer", ".crl")


class DistrustError(Exception):
    """Its argument ends the sentence "The server shows a certificate…". It has none for an unknown one."""


class TrustStore:
    def __init__(self, folder: Path) -> None:
        """A file that cannot be read is refused, since it may be the list that revokes the server."""
        self._held: list[ServerCertificate] = []
        self._lists: dict[str, x509.CertificateRevocationList] = {}
        for path in sorted(path for name in FOLDERS for path in (folder / name).glob("*")):
            if path.suffix.lower() in SUFFIXES:
                try:
                    self._load(path)
                except ValueError:
                    raise LinkError(f"{path} is no certificate or revocation list. Replace it.") from None

    def verify(self, sent: Sequence[ServerCertificate], url: str, uri: str | None) -> list[ServerCertificate]:
        """The issuers of the server's certificate, nearest first. Raises DistrustError."""
        theirs, known = sent[0], [each for each in (*self._held, *sent[1:]) if each.strict]
        chain = [theirs] if theirs in self._held else self._path(theirs, known)
        # Verification ends at the first certificate that we hold, which its own issuer may have revoked.
        while len(chain) < MAX_CHAIN and (above := _issuer(chain[-1], known)) and above not in chain:
            chain.append(above)
        for certificate in chain:
            if name := self._revoked_in(certificate, known):
                which = "that" if certificate == theirs else f"whose issuer, {certificate.subject},"
                raise DistrustError(f"{which} is revoked by {name}. Give the server a new one.")
        if set(self._held) != {theirs}:  # a store of one certificate is a pin, which needs no names
            _check_names(theirs, urlsplit(url).hostname or "", uri)
        return chain[1:]

    def overdue_lists(self, chain: Sequence[ServerCertificate]) -> list[str]:
        issuers, now = {each.strict.issuer for each in chain if each.strict}, datetime.now(UTC)
        return [
            f"The revocation list {name} was due to be replaced on {due:%Y-%m-%d}. Fetch the current one."
            for name, listing in self._lists.items()
            if listing.issuer in issuers and (due := listing.next_update_utc) and due < now
        ]

    def _load(self, path: Path) -> None:
        for number, block in enumerate(der_blocks(path)):
            try:
                self._lists[f"{path}{f' ({number + 1})' if number else ''}"] = x509.load_der_x509_crl(block)
            except (ValueError, x509.InvalidVersion):
                self._held += server_chain(block)

    def _path(self, theirs: ServerCertificate, known: list[ServerCertificate]) -> list[ServerCertificate]:
        """The web's rules for extensions do not suit controllers, so issuers need only the right to sign."""
        anchors = [each.strict for each in self._held if each.strict]
        if not anchors or theirs.strict is None:
            raise DistrustError
        anything, either = verification.ExtensionPolicy.permit_all(), verification.Criticality.AGNOSTIC
        issuer = anything.require_present(x509.BasicConstraints, either, None)
        issuer = issuer.may_be_present(x509.KeyUsage, either, _may_sign)
        policy = verification.PolicyBuilder().store(verification.Store(anchors))
        verifier = policy.extension_policies(ca_policy=issuer, ee_policy=anything).build_client_verifier()
        try:
            found = verifier.verify(theirs.strict, [each.strict for each in known if each.strict]).chain
        except verification.VerificationError as error:
            if _issuer(theirs, known) is None:
                raise DistrustError from None
            raise DistrustError(f"that we do not trust: its issuers fail verification ({error}).") from None
        return [next(each for each in (theirs, *known) if each.strict == link) for link in found]

    def _revoked_in(self, certificate: ServerCertificate, known: list[ServerCertificate]) -> str | None:
        """A serial number means something only in a list of the certificate's own issuer."""
        own, issuer = certificate.strict, _issuer(certificate, known)
        for name, listing in self._lists.items():
            if own is None or listing.issuer != own.issuer:
                continue
            if issuer and not _signed(listing, issuer):
                if any(_signed(listing, other) for other in known):
                    continue  # another authority of the same name
                raise LinkError(f"{name} is not signed by the authority that it names. Replace it.")
            if listing.get_revoked_certificate_by_serial_number(own.serial_number) is not None:
                return name
        return None


def _may_sign(_policy: object, _certificate: object, usage: x509.KeyUsage | None) -> None:
    if usage is not None and not usage.key_cert_sign:
        raise ValueError("an issuer's key may not sign certificates")


def _signed(listing: x509.CertificateRevocationList, by: ServerCertificate) -> bool:
    return listing.is_signature_valid(by.public_key())


def _issuer(certificate: ServerCertificate, known: Sequence[ServerCertificate]) -> ServerCertificate | None:
    for candidate in known:
        with contextlib.suppress(ValueError, TypeError, InvalidSignature):
            if certificate.strict and candidate.strict:
                certificate.strict.verify_directly_issued_by(candidate.strict)
                return candidate
    return None


def _check_names(theirs: ServerCertificate, host: str, uri: str | None) -> None:
    """An authority signs for many controllers, and these say which one this is."""
    if _host(host) not in map(_host, theirs.hosts):
        raise DistrustError(
            f"for {', '.join(theirs.hosts[:5]) or 'no host'}, not for {host}. Use one of its host names in "
            "`endpoint`, or pin it with `server_certificate`."
        )
    if theirs.uri is None or theirs.uri != uri:
        raise DistrustError(
            f"for the application {theirs.uri!r:.100}, but calls itself {uri!r:.100}. Give it a certificate "
            "of its own, or pin this one with `server_certificate`."
        )


def _host(name: str) -> object:
    """Controllers often put an address where a name belongs, so both are compared alike."""
    try:
        return "localhost" if is_loopback(name) else ipaddress.ip_address(name)
    except ValueError:
        return name.casefold().rstrip(".")
