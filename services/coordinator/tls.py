"""A private certificate authority for one server, so that nobody handles a certificate."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from secure_fl.errors import SecureFLError

AUTHORITY_LIFE = timedelta(days=20 * 365)
SERVER_LIFE = timedelta(days=800)  # Apple's systems accept no more than 825 days
BACKDATED = timedelta(days=7)  # for laptops whose clocks are behind
RENEW_AFTER = timedelta(days=90)

_PEM = serialization.Encoding.PEM


def make_authority(host: str) -> bytes:
    """Its key and certificate, as PEM. It can vouch for this host and localhost, no others."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"secure-fl authority {x509.random_serial_number() % 16**8:08x}")
    subtrees = [
        x509.IPAddress(ipaddress.ip_network(name.value))
        if isinstance(name, x509.IPAddress)
        else name
        for name in _hosts(host)
    ]
    certificate = (
        _certificate(name, name, key, AUTHORITY_LIFE, authority=True)
        .add_extension(x509.NameConstraints(subtrees, None), critical=True)
        .sign(key, hashes.SHA256())
    )
    return _key_pem(key) + certificate.public_bytes(_PEM)


def make_server(authority: bytes, host: str) -> bytes:
    """The server's key and certificate chain, as PEM."""
    issuer = x509.load_pem_x509_certificate(authority)
    issuer_key: Any = serialization.load_pem_private_key(authority, None)
    key = ec.generate_private_key(ec.SECP256R1())
    extensions = [
        x509.SubjectAlternativeName(_hosts(host)),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    ]
    name = _name("secure-fl coordinator")
    builder = _certificate(name, issuer.subject, key, SERVER_LIFE, authority=False)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    certificate = builder.sign(issuer_key, hashes.SHA256())
    return _key_pem(key) + certificate.public_bytes(_PEM) + issuer.public_bytes(_PEM)


def due_for_renewal(chain: bytes) -> bool:
    return datetime.now(UTC) > _chain(chain)[0].not_valid_before_utc + RENEW_AFTER


def root_of(chain: bytes) -> str | None:
    """The root that members should pin, if the chain ends in one; else they use public roots."""
    last = _chain(chain)[-1]
    return last.public_bytes(_PEM).decode() if last.issuer == last.subject else None


def check_pair(certificate: Path, key: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise SecureFLError(
            f"{certificate} and {key} are not a certificate and its key. "
            "Give a matching pair of PEM files, without a passphrase."
        ) from error


def _chain(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError as error:
        raise SecureFLError("That is not a certificate. Give a PEM file.") from error


def _certificate(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    life: timedelta,
    *,
    authority: bool,
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - BACKDATED
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, start + life
        )
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _hosts(host: str) -> list[x509.GeneralName]:
    names: list[x509.GeneralName] = []
    for name in dict.fromkeys([host, "localhost", "127.0.0.1"]):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(name)))
        except ValueError:
            names.append(x509.DNSName(name))
    return names


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
