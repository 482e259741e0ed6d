"""Calls to a SuperLink: TLS, proxies, deadlines, and the cause of each failure."""

import ipaddress
import logging
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import httpx

from fedgauge.errors import InputError
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.credentials import readable_file
from fedgauge.version import __version__

logger = logging.getLogger(__name__)
T = TypeVar("T")

LOOPBACK = "127.0.0.1"
# Headers that fedgauge adds to Flower's protocol.
VERSION_HEADER = "fedgauge-version"  # the sender's version, in both directions
TIME_HEADER = "fedgauge-time"  # when a site's call arrived, by the SuperLink's clock
KEY_HEADER = "fedgauge-key"  # why a key may not join: it is "online" already, or "unknown"

_CONNECT_SECONDS = 10
_RETRY_SECONDS = 1
_PROXY_FAILURES = (502, 503, 504)  # HTTP statuses of a proxy that cannot reach its server


class UnreachableError(InputError):
    """The SuperLink did not answer. A later call may succeed."""


class RefusedError(InputError):
    """The SuperLink, or something in front of it, answered with an error."""

    def __init__(self, address: "Address", response: httpx.Response) -> None:
        error = flower.FlowerError.from_json(response.text)
        self.response = response
        self.status = response.status_code
        self.code = error.code if error else None
        reason = error.message if error else response.reason_phrase
        super().__init__(
            f"The SuperLink at {address} refused {response.request.url.path} "
            f"(HTTP {self.status}, {reason.rstrip('.')})."
        )


@dataclass(frozen=True)
class Address:
    """A host and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, where an IPv6 host is in brackets, or raise an InputError."""
        host, _, port = text.rpartition(":")
        try:
            url = httpx.URL(scheme="https", host=host.strip("[]"), port=int(port))
            if url.host and "/" not in host and 0 < int(port) < 2**16:
                return cls(url.host, int(port))
        except (ValueError, httpx.InvalidURL):
            pass
        raise InputError(
            f'The SuperLink\'s address is "{text}", but must be HOST:PORT, such as '
            "fed.example.org:8000."
        )

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def control(self, port: int | None) -> "Address":
        """Return the control address of the SuperLink that serves sites at this address.

        It is on loopback, at `port` or by default at the next port.
        """
        port = port or self.port + 1
        if port == self.port or port >= 2**16:
            raise InputError(
                f"The control port is {port}. Choose one up to 65535 that is not the sites' port "
                f"({self.port})."
            )
        return Address(LOOPBACK, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def client_tls_context(root_certificates: str | None) -> ssl.SSLContext:
    """Return TLS settings that trust only the authority in this file, or else the public ones."""
    if root_certificates is None:
        return httpx.create_ssl_context()
    file = readable_file(root_certificates, "the authority that signed the SuperLink's certificate")
    try:
        return ssl.create_default_context(cafile=file)
    except OSError as error:
        raise InputError(
            f"{root_certificates}: no certificate can be read from it ({error.strerror}). It "
            "should be the coordinator's ca.crt, in PEM format."
        ) from None


class Client(flower.ProtobufClient):
    """A mixin that replaces the connection of one of Flower's clients. List it as the first base.

    Flower's own connection would send loopback calls to a proxy. Here a call is tried once, and
    fails with an `InputError` that gives the cause.

    Parameters
    ----------
    address : Address
        The SuperLink's address.
    tls : SSLContext
        Which certificates to trust.
    seconds : float
        The time limit of a call.
    interceptors : sequence, optional
        Flower's hooks around each call, such as the one that signs it.
    headers : dict, optional
        Headers to send with every call.
    """

    def __init__(
        self,
        address: Address,
        tls: ssl.SSLContext,
        seconds: float,
        interceptors: Sequence[flower.ProtobufClientInterceptor] = (),
        headers: dict[str, str] | None = None,
    ) -> None:
        self.address = address
        # These attributes are those that Flower's own constructor would set.
        self._base_url = f"https://{address}"
        self._interceptors = (*interceptors, self)
        self._retry_invoker = None
        try:
            self._client = httpx.Client(
                verify=tls,
                timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
                trust_env=not address.is_loopback,
                headers={VERSION_HEADER: __version__, **(headers or {})},
            )
        except (ValueError, ImportError, httpx.InvalidURL):  # its message may hold a password
            raise InputError(
                "The proxy in https_proxy, http_proxy or all_proxy cannot be used. Write it as "
                "http://HOST:PORT."
            ) from None

    def intercept(
        self, context: flower.ProtobufRequestContext, call_next: flower.ProtobufCall
    ) -> httpx.Response:
        """Make a call, and raise an InputError unless the same fedgauge answers with success."""
        try:
            response = call_next(context)
        except httpx.RequestError as error:
            raise self._explain(error) from None
        version = response.headers.get(VERSION_HEADER)
        if version is None and response.status_code in _PROXY_FAILURES:
            raise UnreachableError(
                f"The proxy in front of the SuperLink at {self.address} cannot reach it "
                f"(HTTP {response.status_code})."
            )
        if version != __version__ and (version or response.is_success):
            runs = f"fedgauge {version!a}" if version else "no known version of fedgauge"
            raise InputError(
                f"The SuperLink at {self.address} runs {runs}, and this is version {__version__}. "
                "Install the same version everywhere, and restart what is running."
            )
        if not response.is_success:
            raise RefusedError(self.address, response)
        return response

    def _explain(self, error: httpx.RequestError) -> InputError:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if cause is not None:
            return InputError(
                f"The certificate of the SuperLink at {self.address} is refused: "
                f"{cause.verify_message.rstrip('.')}. It must be signed by the root certificates, "
                "name this host, and be valid by this machine's clock."
            )
        if isinstance(error, httpx.ProxyError):
            return UnreachableError(
                f"The proxy in https_proxy did not connect to {self.address} ({error}). Have it "
                "allow that host and port, or name the host in no_proxy."
            )
        if isinstance(error, httpx.TimeoutException):
            reason = "timed out"
        else:
            reason = str(error).rstrip(".") or "the connection broke"
        proxy_hint = "" if self.address.is_loopback else ", and any proxy in https_proxy"
        return UnreachableError(
            f"The SuperLink at {self.address} does not answer ({reason}). Check that it runs at "
            f"that address{proxy_hint}."
        )


def retry_while_unreachable(call: Callable[[], T], seconds: float) -> T:
    """Repeat `call` until the SuperLink answers, for at most `seconds`, and return its result."""
    deadline = time.monotonic() + seconds
    warned = False
    while True:
        try:
            return call()
        except UnreachableError as error:
            if time.monotonic() >= deadline:
                raise UnreachableError(f"{error} Gave up after {seconds:g} s.") from None
            if not warned:
                logger.warning("%s Waiting for it, for up to %g s.", error, seconds)
                warned = True
        time.sleep(_RETRY_SECONDS)
