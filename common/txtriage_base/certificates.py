"""Makes a certificate authority, and certificates for servers and clients, for a trial."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from txtriage_base.errors import InputError
from txtriage_base.private_files import replace_file

LOOPBACK = ("127.0.0.1", "localhost")
DAYS = 90
AUTHORITY_DAYS = 3650

_CLIENT_NAME = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
_HOST_NAME = re.compile(r"(?=.*[a-z])(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


@dataclass(frozen=True)
class TrialCertificates:
    """The files of a directory that `make_trial_certificates` has filled."""

    directory: Path

    @property
    def ca(self) -> Path:
        return self._identity("ca").certificate

    @property
    def server(self) -> Identity:
        return self._identity("server")

    def client(self, name: str = "client") -> Identity:
        return self._identity(name)

    def _identity(self, name: str) -> Identity:
        return Identity(self.directory / f"{name}.pem", self.directory / f"{name}.key")


def make_trial_certificates(
    directory: Path,
    servers: Iterable[str] = LOOPBACK,
    clients: Iterable[str] = ("client",),
    days: int = DAYS,
) -> TrialCertificates:
    """One certificate names all `servers`, and each client gets its own.

    An authority that the directory already has is kept, and so is whatever is not asked for.
    """
    server_names = [_server_name(name) for name in servers]
    client_names = [_client_name(name) for name in clients]
    trial = TrialCertificates(directory)
    if server_names:
        _require_ours(trial.server, trial.ca)
    for name in client_names:
        _require_ours(trial.client(name), trial.ca)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    authority = _Authority(Identity(trial.ca, trial.ca.with_suffix(".key")))
    as_client = ExtendedKeyUsageOID.CLIENT_AUTH
    if server_names:
        # Replicas are each other's clients.
        uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, as_client])
        names = x509.SubjectAlternativeName(server_names)
        authority.issue(trial.server, "server", days, [uses, names])
    for name in client_names:
        authority.issue(trial.client(name), name, days, [x509.ExtendedKeyUsage([as_client])])
    return trial


def _require_ours(files: Identity, ca: Path) -> None:
    """A private key that is overwritten cannot be made again."""
    if not files.certificate.exists() and not files.key.exists():
        return
    try:
        certificate = x509.load_pem_x509_certificate(files.certificate.read_bytes())
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(ca.read_bytes()))
        if files.key.exists():
            key = serialization.load_pem_private_key(files.key.read_bytes(), None)
            if key.public_key() != certificate.public_key():
                raise ValueError
    except (ValueError, TypeError, FileNotFoundError, InvalidSignature):
        raise InputError(
            f"{files.certificate} and {files.key} are not from a trial's authority there, and "
            "would be lost. Choose another directory, or remove them."
        ) from None


def _server_name(name: str) -> x509.GeneralName:
    if name == "0.0.0.0":
        raise InputError("No client reaches a server as 0.0.0.0. Give the address that they use.")
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        if not _HOST_NAME.fullmatch(name):
            raise InputError(f"{name!r} is neither an IP address nor a host's name.") from None
        return x509.DNSName(name)


def _client_name(name: str) -> str:
    if not _CLIENT_NAME.fullmatch(name) or name in ("ca", "server"):
        raise InputError(
            f"{name!r} cannot name a client. Use up to 64 letters, digits and _.@-, "
            "and neither `ca` nor `server`."
        )
    return name


class _Authority:
    def __init__(self, files: Identity) -> None:
        if not files.certificate.exists() and not files.key.exists():
            self._create(files)
        try:
            key = serialization.load_pem_private_key(files.key.read_bytes(), None)
            certificate = x509.load_pem_x509_certificate(files.certificate.read_bytes())
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError
            if key.public_key() != certificate.public_key():
                raise ValueError
        except (ValueError, TypeError, FileNotFoundError):
            raise InputError(
                f"{files.certificate} and {files.key} are not a trial's authority. "
                "Choose another directory."
            ) from None
        self._key, self._name = key, certificate.subject

    def issue(
        self, files: Identity, name: str, days: int, extensions: Sequence[x509.ExtensionType]
    ) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        self._sign(files, key, _subject(name), days, extensions)

    def _create(self, files: Identity) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"txtriage trial CA {x509.random_serial_number() % 10**8:08}")
        self._sign(files, self._key, self._name, AUTHORITY_DAYS, [])

    def _sign(
        self,
        files: Identity,
        key: ec.EllipticCurvePrivateKey,
        subject: x509.Name,
        days: int,
        extensions: Sequence[x509.ExtensionType],
    ) -> None:
        signs = key is self._key
        now = datetime.now(UTC)
        builder = (
            x509.CertificateBuilder(self._name, subject, key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))  # For hosts whose clocks are behind.
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.BasicConstraints(signs, 0 if signs else None), critical=True)
            .add_extension(_key_usage(signs_certificates=signs), critical=True)
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=False)
        certificate = builder.sign(self._key, hashes.SHA256())
        pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        replace_file(files.key, key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
        replace_file(files.certificate, certificate.public_bytes(pem), 0o644)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )
