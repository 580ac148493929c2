"""The certificate with which the console serves HTTPS: the plant's, or one that the station signs itself."""

import ipaddress
import socket
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from edge.config.sections import Config
from hw.whole_file import write_whole
from models.refusal import Refusal

OWN_FILE = "https.pem"
# People trust it by its fingerprint. Dates would only fail on a board that starts without knowing the time.
VALID = datetime(2020, 1, 1, tzinfo=timezone.utc), datetime(2099, 1, 1, tzinfo=timezone.utc)


def certificate_file(config: Config) -> Path:
    """The station's own is made when it is first needed, and has its key in the same file."""
    if config.console and config.console.https and config.console.https.certificate_file:
        return config.console.https.certificate_file
    if not (own := config.station.data / OWN_FILE).exists():
        renew(config)
    return own


def renew(config: Config, more_names: Iterable[str] = ()) -> None:
    host, key = socket.gethostname(), ec.generate_private_key(ec.SECP256R1())
    names = dict.fromkeys([*more_names, host, f"{host}.local", "localhost", "127.0.0.1"])
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Pillsight station")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), *VALID)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_whole(config.station.data / OWN_FILE, certificate.public_bytes(pem) + secret, private=True)


def fingerprint(pem: bytes) -> str:
    """The SHA-256 that browsers show."""
    try:
        return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex()
    except ValueError as error:
        raise Refusal("The console's certificate file holds no certificate. Give one in PEM form.") from error


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        pass
    try:
        return x509.DNSName(name.encode("idna").decode())
    except UnicodeError as error:
        raise Refusal(f"{name!r} is neither a host name nor an address. Check its spelling.") from error
