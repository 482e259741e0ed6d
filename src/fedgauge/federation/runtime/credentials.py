"""Sites' key pairs, and trial TLS certificates. docs/coordinator.md says how to use real ones."""

import ipaddress
import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from fedgauge.errors import InputError

AUTHORITY = "ca.crt"
CERTIFICATE = "server.pem"
KEY = "server.key"
_TRIAL_DAYS = 90
_AUTHORITY_NAME = "fedgauge trial authority"


def _create_files(files: dict[Path, bytes], secret: Path) -> None:
    """Write new files, of which only the owner may read `secret`. No file is ever replaced."""
    for path in files:
        if path.exists():
            raise InputError(
                f"{path}: exists already. Remove it yourself, or choose another place."
            )
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if path == secret else 0o644
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb") as file:
            file.write(content)


def make_node_key(path: Path) -> Path:
    """Write a P-384 key pair in OpenSSH's format, as Flower uses it.

    The private key is written to `path`. The public key's path, which adds ".pub", is returned.
    """
    key = ec.generate_private_key(ec.SECP384R1())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    public_path = path.with_name(f"{path.name}.pub")
    _create_files({path: private, public_path: public + b"\n"}, secret=path)
    return public_path


def readable_file(path: Path | str, expected: str) -> Path:
    """Return the file's absolute path, or raise an error that says what file was `expected`."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file. It should be {expected}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: this user may not read it. It should be {expected}.")
    return Path(path).resolve()


def read_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    """Read a site's private key from an OpenSSH file, or raise an InputError."""
    content = readable_file(path, "this site's private key").read_bytes()
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_ssh_private_key(content, None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return key
    raise InputError(
        f"{path}: not a private ECDSA key in OpenSSH's format, with no passphrase. Give the file "
        "from fedgauge keygen whose name does not end in .pub."
    )


def read_public_key(path: Path) -> ec.EllipticCurvePublicKey:
    """Read a site's public key from an OpenSSH file, or raise an InputError."""
    content = readable_file(path, "a site's public key").read_bytes()
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_ssh_public_key(content)
        if isinstance(key, ec.EllipticCurvePublicKey):
            return key
    raise InputError(
        f"{path}: not a public ECDSA key in OpenSSH's format. Give the .pub file from fedgauge "
        "keygen."
    )


def public_key_to_pem(key: ec.EllipticCurvePublicKey) -> bytes:
    """Serialise a public key in the form by which the SuperLink identifies a site."""
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def public_key_from_pem(pem: bytes) -> ec.EllipticCurvePublicKey:
    """Read what `public_key_to_pem` wrote."""
    return cast(ec.EllipticCurvePublicKey, serialization.load_pem_public_key(pem))


def key_fingerprint(key: ec.EllipticCurvePublicKey) -> str:
    """Return the key's SHA-256 fingerprint, written as `ssh-keygen -l` writes it."""
    digest = serialization.ssh_key_fingerprint(key, hashes.SHA256())
    return f"SHA256:{b64encode(digest).decode().rstrip('=')}"


def make_certificates(
    folder: Path, hosts: Sequence[str], local_names: Sequence[str] = ("localhost", "127.0.0.1")
) -> None:
    """Write a certificate authority, and a server certificate that it signed, with its key.

    The authority's private key is discarded, so that it can sign nothing else.

    Parameters
    ----------
    folder : Path
        Receives ca.crt, server.pem and server.key.
    hosts : sequence of str
        The names or IP addresses by which sites reach the SuperLink.
    local_names : sequence of str
        Further names for which the certificate is valid.
    """
    authority_key = ec.generate_private_key(ec.SECP256R1())
    authority_extensions = [
        x509.BasicConstraints(ca=True, path_length=0),
        x509.KeyUsage(
            key_cert_sign=True,
            crl_sign=True,
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        ),
    ]
    server_key = ec.generate_private_key(ec.SECP256R1())
    names = dict.fromkeys([*hosts, *local_names])
    server_extensions = [
        x509.SubjectAlternativeName([_alternative_name(name) for name in names]),
        x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]),
    ]
    authority = _certificate(_AUTHORITY_NAME, authority_key, authority_extensions, authority_key)
    server = _certificate("fedgauge SuperLink", server_key, server_extensions, authority_key)
    files = {
        folder / AUTHORITY: authority,
        folder / CERTIFICATE: server,
        folder / KEY: server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    _create_files(files, secret=folder / KEY)


def _certificate(
    subject: str,
    key: ec.EllipticCurvePrivateKey,
    extensions: Sequence[x509.ExtensionType],
    authority_key: ec.EllipticCurvePrivateKey,
) -> bytes:
    """Return a PEM certificate for `key`, signed by the trial authority."""
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=_common_name(_AUTHORITY_NAME),
        subject_name=_common_name(subject),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),  # allows for a site whose clock is behind
        not_valid_after=now + timedelta(days=_TRIAL_DAYS),
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
    ]
    for extension in [*identifiers, *extensions]:
        critical = isinstance(extension, x509.BasicConstraints)
        builder = builder.add_extension(extension, critical)
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not host.isascii():
            raise InputError(f'The host "{host}" must be written in ASCII (punycode).') from None
        return x509.DNSName(host)
