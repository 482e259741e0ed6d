"""Calls to a SuperLink: TLS, proxies, deadlines, and the cause of each failure."""

import ipaddress
import logging
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import httpx
from flwr.supercore.error import FlowerError
from flwr.supercore.protobuf.client import (
    ProtobufCall,
    ProtobufClient,
    ProtobufClientInterceptor,
    ProtobufRequestContext,
)

from fedgauge.errors import InputError
from fedgauge.federation.runtime.credentials import existing
from fedgauge.version import __version__

logger = logging.getLogger(__name__)
T = TypeVar("T")

LOOPBACK = "127.0.0.1"
VERSION_HEADER, TIME_HEADER, KEY_HEADER = "fedgauge-version", "fedgauge-time", "fedgauge-key"
_CONNECT_SECONDS, _RETRY_SECONDS = 10, 1
_GATEWAY_FAILURES = (502, 503, 504)


class UnreachableError(InputError):
    """The SuperLink gave no answer. It may give one later."""


class RefusedError(InputError):
    """The SuperLink, or something in front of it, answered with an error."""

    def __init__(self, address: "Address", response: httpx.Response) -> None:
        flower = FlowerError.from_json(response.text)
        self.response, self.status = response, response.status_code
        self.code = flower.code if flower else None
        why = f"HTTP {self.status}, {flower.message if flower else response.reason_phrase}"
        super().__init__(
            f"The SuperLink at {address} refused {response.request.url.path} ({why.rstrip('.')})."
        )


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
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
        """Where a SuperLink that serves sites here is controlled: by default, the next port."""
        port = port or self.port + 1
        if port == self.port or port >= 2**16:
            raise InputError(
                f"The control port is {port}. Choose one up to 65535 that is not the sites' port "
                f"({self.port})."
            )
        return Address(LOOPBACK, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def trusting(root_certificates: str | None) -> ssl.SSLContext:
    """Trust this authority alone, or else the public ones."""
    if root_certificates is None:
        return httpx.create_ssl_context()
    file = existing(root_certificates, "the authority that signed the SuperLink's certificate")
    try:
        return ssl.create_default_context(cafile=file)
    except OSError as error:
        raise InputError(
            f"{root_certificates}: no certificate can be read from it ({error.strerror}). It "
            "should be the coordinator's ca.crt, in PEM format."
        ) from None


class Client(ProtobufClient):
    """Goes before one of Flower's clients, which would send loopback calls to a proxy.

    A call is tried once, and fails with an `InputError` that gives the cause.
    """

    def __init__(
        self,
        address: Address,
        tls: ssl.SSLContext,
        seconds: float,
        interceptors: Sequence[ProtobufClientInterceptor] = (),
        headers: dict[str, str] | None = None,
    ) -> None:
        self.address, self._base_url = address, f"https://{address}"
        self._interceptors, self._retry_invoker = (*interceptors, self), None
        try:
            self._client = httpx.Client(
                verify=tls,
                timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
                trust_env=not address.is_loopback,
                headers={VERSION_HEADER: __version__, **(headers or {})},
            )
        except (ValueError, ImportError, httpx.InvalidURL):  # the text may hold a password
            raise InputError(
                "The proxy in https_proxy, http_proxy or all_proxy cannot be used. Write it as "
                "http://HOST:PORT."
            ) from None

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        try:
            response = call_next(context)
        except httpx.RequestError as error:
            raise self._explain(error) from None
        version = response.headers.get(VERSION_HEADER)
        if version is None and response.status_code in _GATEWAY_FAILURES:
            raise UnreachableError(
                f"The proxy before the SuperLink at {self.address} cannot reach it "
                f"(HTTP {response.status_code})."
            )
        if version != __version__ and (version or response.is_success):
            runs = f"fedgauge {version!a}" if version else "an earlier fedgauge, or none"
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
        what = "timed out" if isinstance(error, httpx.TimeoutException) else str(error)
        route = "" if self.address.is_loopback else ", and any proxy in https_proxy"
        return UnreachableError(
            f"The SuperLink at {self.address} does not answer "
            f"({what.rstrip('.') or 'the connection broke'}). Check that it runs at "
            f"that address{route}."
        )


def when_reachable(call: Callable[[], T], seconds: float) -> T:
    """Try again until the SuperLink answers, for at most this long."""
    deadline, said = time.monotonic() + seconds, False
    while True:
        try:
            return call()
        except UnreachableError as error:
            if time.monotonic() >= deadline:
                raise UnreachableError(f"{error} Gave up after {seconds:g} s.") from None
            if not said:
                logger.warning("%s Waiting for it, for up to %g s.", error, seconds)
            said = True
        time.sleep(_RETRY_SECONDS)
