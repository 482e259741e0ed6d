"""The SuperLink's process: Flower's app behind the gateway, served by uvicorn on two ports."""

import logging
import socket
import ssl
from pathlib import Path

import uvicorn
from flwr.common.constant import ISOLATION_MODE_PROCESS, TRANSPORT_TYPE_GRPC_RERE
from flwr.supercore.logger import FLOWER_LOGGER, console_handler
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig, load_control_authn_plugin
from flwr.superlink.main import create_app

from fedgauge.errors import InputError
from fedgauge.federation.runtime.credentials import CERTIFICATE, KEY, existing
from fedgauge.federation.runtime.gateway import Gateway
from fedgauge.federation.runtime.https import VERSION_HEADER, Address
from fedgauge.store.lock import PRIVATE, locked
from fedgauge.version import __version__

logger = logging.getLogger(__name__)


def serve(certificates: Path, sites: Address, control: Address, state: Path) -> None:
    """Run until a signal ends the process."""
    tls = _tls(certificates)
    FLOWER_LOGGER.removeHandler(console_handler)
    FLOWER_LOGGER.setLevel(logging.WARNING)
    with (
        _listen(sites, "--host and --port") as for_sites,
        _listen(control, "--control-port") as for_control,
        locked(state, "--state", PRIVATE),
    ):
        gateway = make_gateway(state, control)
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
            timeout_keep_alive=75,  # longer than a client's, so none calls on a closing connection
            timeout_graceful_shutdown=5,
        )

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                gateway.release()
                await super().shutdown(sockets)

        logger.info("Serving sites at %s, and control at %s", sites, control)
        Server(config).run([for_sites, for_control])


def make_gateway(state: Path, control: Address) -> Gateway:
    """Flower's SuperLink with no executor, so that it runs no app: `kedro run` runs its own."""
    config = SuperLinkLifespanConfig(
        database=str(state.resolve() / "state.db"),
        enable_supernode_auth=True,
        isolation=ISOLATION_MODE_PROCESS,
        runtime_dependency_install=False,
        authn_plugin=load_control_authn_plugin(),
        host=control.host,
        port=control.port,
        control_address=str(control),
        fleet_api_type=TRANSPORT_TYPE_GRPC_RERE,
        insecure=False,
        simulation=False,
        enable_event_log=False,
        health_server_address=None,
        fleet_api_address=None,
        superexec_auth_secret=None,
        event_log_plugin=None,
        fleet_event_log_plugin=None,
        artifact_provider=None,
        certificates=None,
        ssl_ca_certfile=None,
        ssl_certfile=None,
        ssl_keyfile=None,
    )
    flower = create_app(config, SuperLinkLifespan)
    nodes = flower.state.linkstate_factory.state()
    return Gateway(flower, control, lambda key: nodes.get_node_id_by_public_key(key) is not None)


def _tls(folder: Path) -> ssl.SSLContext:
    what = "one of the files that fedgauge certificates makes"
    chain, key = (existing(folder / name, what) for name in (CERTIFICATE, KEY))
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
