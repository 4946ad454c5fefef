"""Reading and making X.509 certificates."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from trimtab.errors import SiteError
from trimtab.links.settings import Secret
from trimtab.times import from_datetime


def read_certificate(path: Path) -> x509.Certificate:
    """PLC tools export DER and PEM under the same file endings, so the content decides."""
    try:
        content = path.read_bytes()
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificate(content)
        return x509.load_der_x509_certificate(content)
    except OSError as error:
        raise SiteError(f"{path}: cannot read this certificate: {error.strerror}") from None
    except ValueError:
        raise SiteError(f"{path}: this is not a certificate in PEM or DER form; export it again") from None


def read_key_pair(certificate_path: Path, secret: Secret) -> tuple[x509.Certificate, PrivateKeyTypes]:
    certificate = read_certificate(certificate_path)
    try:
        key = serialization.load_pem_private_key(secret.read().encode(), password=None)
    except (ValueError, TypeError):
        raise SiteError(f"{secret.path}: this must be a private key in PEM form, with no password") from None
    if key.public_key() != certificate.public_key():
        raise SiteError(f"{secret.path}: this is not the key of {certificate_path}; name the matching pair")
    return certificate, key


def expiry(certificate: x509.Certificate) -> int:
    return from_datetime(certificate.not_valid_after_utc)


def thumbprint(certificate: x509.Certificate) -> str:
    """SHA-1, because that is what PLC tools show to compare it with. Trust rests on the whole certificate."""
    return certificate.fingerprint(hashes.SHA1()).hex(":").upper()


def application_uri(certificate: x509.Certificate) -> str | None:
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return next(iter(extension.value.get_values_for_type(x509.UniformResourceIdentifier)), None)
    return None


def make_certificate(name: str, days: int, host: str | None = None) -> tuple[bytes, bytes]:
    """A self-signed OPC UA application certificate (DER) and its key (PEM), as Part 6, 6.2.2 asks."""
    host = host or socket.gethostname()
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, f"{name}@{host}"[:64]),
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, name),
        ]
    )
    names = [x509.UniformResourceIdentifier(f"urn:{host}:{name}"), x509.DNSName(host)]
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_cert_sign=True,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))  # a PLC whose clock is behind must accept it today
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.DER), key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
