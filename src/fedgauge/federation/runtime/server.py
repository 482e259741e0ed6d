"""The SuperLink's process: Flower's app behind the gateway, served by uvicorn on two ports."""

import logging
import socket
import ssl
from pathlib import Path

import uvicorn

from fedgauge.errors import InputError
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.credentials import CERTIFICATE, KEY, readable_file
from fedgauge.federation.runtime.gateway import Gateway
from fedgauge.federation.runtime.https import VERSION_HEADER, Address
from fedgauge.store.lock import PRIVATE, locked
from fedgauge.version import __version__

logger = logging.getLogger(__name__)


def serve(certificates: Path, sites: Address, control: Address, state: Path) -> None:
    """Run the SuperLink until a signal ends the process.

    Parameters
    ----------
    certificates : Path
        The folder that holds server.pem and server.key.
    sites, control : Address
        Where to serve the sites, and where to serve the coordinator.
    state : Path
        The folder for the SuperLink's database. It is locked while the SuperLink runs.
    """
    tls = _server_tls_context(certificates)
    flower_logger = logging.getLogger("flwr")
    flower_logger.handlers.clear()  # the root logger prints its records, with the time
    flower_logger.setLevel(logging.WARNING)
    with (
        _listen(sites, "--host and --port") as sites_socket,
        _listen(control, "--control-port") as control_socket,
        locked(state, "--state", PRIVATE),
    ):
        gateway = _make_gateway(state, control)
        config = uvicorn.Config(
            gateway,
            ssl_context_factory=lambda *_: tls,
            headers=[(VERSION_HEADER, __version__)],
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_keep_alive=75,  # longer than a client's, so that the client closes first
            timeout_graceful_shutdown=5,
        )

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                gateway.release_polls()
                await super().shutdown(sockets)

        logger.info("Serving sites at %s, and control at %s", sites, control)
        Server(config).run([sites_socket, control_socket])


def _make_gateway(state: Path, control: Address) -> Gateway:
    database = state.resolve() / "state.db"
    superlink = flower.create_superlink_app(database, control.host, control.port)
    link_state = superlink.state.linkstate_factory.state()

    def is_registered(public_key: bytes) -> bool:
        return link_state.get_node_id_by_public_key(public_key) is not None

    return Gateway(superlink, control, is_registered)


def _server_tls_context(folder: Path) -> ssl.SSLContext:
    expected = "one of the files that fedgauge certificates makes"
    chain = readable_file(folder / CERTIFICATE, expected)
    key = readable_file(folder / KEY, expected)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(chain, key, password="")
    except OSError as error:
        raise InputError(
            f"{folder}: {CERTIFICATE} and {KEY} cannot be used ({error.strerror}). They must be a "
            "certificate and its key, in PEM format, with no passphrase."
        ) from None
    return context


def _listen(address: Address, flags: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}: {error.strerror}. Choose another place with {flags}."
        ) from None
