"""Reads, makes and describes X.509 certificates."""

import os
import socket
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from profiles.errors import InputError

MAX_FILE_BYTES = 1_000_000
KEY_BITS = 2048  # the one size that every policy and small controller takes
BACKDATED = timedelta(days=2)  # a controller whose clock is behind would call a new certificate not yet valid
_PEM = b"-----BEGIN"


def read_certificate(path: Path) -> x509.Certificate:
    content = _read(path)
    load = x509.load_pem_x509_certificate if _PEM in content else x509.load_der_x509_certificate
    try:
        return load(content)
    except (ValueError, x509.InvalidVersion):
        raise InputError(f"{path} is not a certificate in PEM or DER form.") from None


def read_key(path: Path, certificate: x509.Certificate) -> rsa.RSAPrivateKey:
    """The private key that belongs to the certificate."""
    content = _read(path)
    load = serialization.load_pem_private_key if _PEM in content else serialization.load_der_private_key
    try:
        key = load(content, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InputError(f"{path} is not a private key in PEM or DER form, without a passphrase.") from None
    if not isinstance(key, rsa.RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise InputError(f"{path} is not the RSA key of the certificate that the profile names with it.")
    return key


def application_uri(certificate: x509.Certificate) -> str | None:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, ValueError):
        return None
    return next(iter(names.get_values_for_type(x509.UniformResourceIdentifier)), None)


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def thumbprint(certificate: x509.Certificate) -> str:
    """The SHA-1 digest, which is what most controllers display."""
    return certificate.fingerprint(hashes.SHA1()).hex()


def days_left(certificate: x509.Certificate) -> float:
    return (certificate.not_valid_after_utc - datetime.now(UTC)) / timedelta(days=1)


def describe(certificate: x509.Certificate) -> str:
    return (
        f"Subject      {certificate.subject.rfc4514_string()}\n"
        f"Application  {application_uri(certificate) or 'none given'}\n"
        f"Valid until  {certificate.not_valid_after_utc:%Y-%m-%d}\n"
        f"SHA-256      {fingerprint(certificate)}\n"
        f"SHA-1        {thumbprint(certificate)}"
    )


def as_der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.DER)


def key_bytes(key: rsa.RSAPrivateKey, encoding: serialization.Encoding = serialization.Encoding.DER) -> bytes:
    return key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def make_certificate(certificate_path: Path, key_path: Path, days: int) -> x509.Certificate:
    """A self-signed application certificate and its key. Neither file may exist yet."""
    for path in (certificate_path, key_path):
        if path.exists():
            raise InputError(
                f"{path} already exists, and controllers may trust it. Move it away to make a new one."
            )
    key = rsa.generate_private_key(public_exponent=65537, key_size=KEY_BITS)
    certificate = _self_signed(key, days)
    _create(key_path, key_bytes(key, _encoding(key_path)), 0o600)
    try:
        _create(certificate_path, certificate.public_bytes(_encoding(certificate_path)), 0o644)
    except InputError:
        key_path.unlink()
        raise
    return certificate


def replace_certificate(path: Path, certificate: x509.Certificate) -> None:
    """In one step, since a running station may read it at any moment."""
    if path.exists():
        read_certificate(path)  # a slip in the profile must not cost some other file
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    _create(draft, certificate.public_bytes(_encoding(path)), 0o644)
    draft.replace(path)


def _self_signed(key: rsa.RSAPrivateKey, days: int) -> x509.Certificate:
    """With the extensions that OPC UA Part 6 asks of an application certificate."""
    host = socket.gethostname().encode("ascii", "ignore").decode() or "localhost"
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, f"plantgate@{host}"[:64]),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "plantgate"),
        ]
    )
    uri = x509.UniformResourceIdentifier(f"urn:plantgate:{uuid.uuid4()}")
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    now, public = datetime.now(UTC), key.public_key()
    builder = x509.CertificateBuilder(
        name, name, public, x509.random_serial_number(), now - BACKDATED, now + timedelta(days=days)
    )
    for extension in (
        x509.SubjectAlternativeName([uri, x509.DNSName(host)]),
        x509.BasicConstraints(ca=False, path_length=None),
        usage,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())


def _encoding(path: Path) -> serialization.Encoding:
    return serialization.Encoding.DER if path.suffix.lower() == ".der" else serialization.Encoding.PEM


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _create(path: Path, content: bytes, mode: int) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
