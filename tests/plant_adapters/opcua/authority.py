"""A site's certificate authorities, for tests."""

import ipaddress
import itertools
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from asn1crypto import parser
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding

APPLICATION = "urn:example:server"
_serials = itertools.count(1)


@cache
def key_of(_name):
    return rsa.generate_private_key(65537, 2048)


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


class Issued(NamedTuple):
    certificate: x509.Certificate
    key: rsa.RSAPrivateKey

    @property
    def der(self):
        return self.certificate.public_bytes(Encoding.DER)

    def revoking(self, *serials, days=30):
        revoked = [x509.RevokedCertificateBuilder(serial, in_days(-9)).build() for serial in serials]
        builder = x509.CertificateRevocationListBuilder(
            self.certificate.subject, in_days(-9), in_days(days), [], revoked
        )
        return builder.sign(self.key, hashes.SHA256())

    def not_strict(self):
        """Self-signed again with a default spelled out, which DER forbids and several vendors do."""
        body = parser.parse(self.certificate.tbs_certificate_bytes)[4]
        at = body.index(b"\x55\x1d\x13\x01\x01\xff") + 5  # the `critical` of its basic constraints
        signed = parser.emit(0, 1, 16, body[:at] + b"\0" + body[at + 1 :])
        algorithm = bytes.fromhex("300d06092a864886f70d01010b0500")
        signature = parser.emit(0, 0, 3, b"\0" + self.key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
        return parser.emit(0, 1, 16, signed + algorithm + signature)


def issue(name, by=None, *, is_authority=False, host="127.0.0.1", uri=APPLICATION, days=400, key=None):
    key, subject = key_of(key or name), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer = by.certificate.subject if by else subject
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), next(_serials), in_days(-99), in_days(days)
    )
    builder = builder.add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    if not is_authority:
        named = x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri), named]), False
        )
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), False)
    return Issued(builder.sign(by.key if by else key, hashes.SHA256()), key)
