"""Trial certificates and node keys. docs/coordinator.md says how to use real ones."""

import ipaddress
import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from fedgauge.errors import InputError

AUTHORITY, CERTIFICATE, KEY = "ca.crt", "server.pem", "server.key"
_DAYS = 90


def _create(files: dict[Path, bytes], secret: Path) -> None:
    """Never over an existing key, and with the secret readable by its owner alone."""
    for path in files:
        if path.exists():
            raise InputError(
                f"{path}: exists already. Remove it yourself, or choose another place."
            )
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(
            path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if path == secret else 0o644
        )
        with open(descriptor, "wb") as file:
            file.write(content)


def make_node_key(path: Path) -> Path:
    """A P-384 key pair in OpenSSH's format, as Flower wants it. Returns the public key's path."""
    key, public = ec.generate_private_key(ec.SECP384R1()), path.with_name(f"{path.name}.pub")
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    shared = key.public_key().public_bytes(Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    _create({path: secret, public: shared + b"\n"}, secret=path)
    return public


def existing(path: Path | str, what: str) -> str:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file. It should be {what}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: this user may not read it. It should be {what}.")
    return str(Path(path).resolve())


def read_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    content = Path(existing(path, "this site's private key")).read_bytes()
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_ssh_private_key(content, None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return key
    raise InputError(
        f"{path}: not a private ECDSA key in OpenSSH's format, with no passphrase. Give the file "
        "from fedgauge keygen whose name does not end in .pub."
    )


def read_public_key(path: Path) -> ec.EllipticCurvePublicKey:
    content = Path(existing(path, "a site's public key")).read_bytes()
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_ssh_public_key(content)
        if isinstance(key, ec.EllipticCurvePublicKey):
            return key
    raise InputError(
        f"{path}: not a public ECDSA key in OpenSSH's format. Give the .pub file from fedgauge "
        "keygen."
    )


def key_fingerprint(key: ec.EllipticCurvePublicKey) -> str:
    """As `ssh-keygen -l` shows it."""
    digest = serialization.ssh_key_fingerprint(key, hashes.SHA256())
    return f"SHA256:{b64encode(digest).decode().rstrip('=')}"


def make_certificates(
    folder: Path, hosts: Sequence[str], own_names: Sequence[str] = ("localhost", "127.0.0.1")
) -> None:
    """An authority and a server certificate. The authority's own key is discarded."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = _name("fedgauge trial authority")

    def signed(
        subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> bytes:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(hours=1),
            now + timedelta(days=_DAYS),
        )
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
        for extension in (own, signer, *extensions):
            builder = builder.add_extension(
                extension, critical=isinstance(extension, x509.BasicConstraints)
            )
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    others = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment")
    unused = dict.fromkeys((*others, "key_agreement", "encipher_only", "decipher_only"), False)
    signs = x509.KeyUsage(key_cert_sign=True, crl_sign=True, **unused)
    names = x509.SubjectAlternativeName(
        [_host(host) for host in dict.fromkeys([*hosts, *own_names])]
    )
    serves = x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH])
    files = {
        AUTHORITY: signed(issuer, authority_key, x509.BasicConstraints(True, 0), signs),
        CERTIFICATE: signed(_name("fedgauge SuperLink"), server_key, names, serves),
        KEY: server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    _create({folder / name: content for name, content in files.items()}, secret=folder / KEY)


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not host.isascii():
            raise InputError(f'The host "{host}" must be written in ASCII (punycode).') from None
        return x509.DNSName(host)
