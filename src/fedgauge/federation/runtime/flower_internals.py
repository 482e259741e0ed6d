"""Everything that fedgauge takes from Flower's non-public modules, with the reason for each name.

Flower's public API is what `flwr.app`, `flwr.clientapp` and `flwr.serverapp` export. It is enough
to write an app, but not to run one. fedgauge has runtimes of its own, because Flower's SuperNode
runs any code that is submitted and its simulation engine makes network calls.

No other module may import a non-public name; tests/federation/test_flower_internals.py checks
that. These names can change in any minor release of Flower, so start here when you upgrade it.

The HTTP clients and the server are imported only when they are first used. They load a web
framework and a database layer, which a local study and each of its workers can do without.
"""

# The names are imported for other modules to use.
# ruff: noqa: F401
# mypy: implicit-reexport

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from cryptography.hazmat.primitives.asymmetric import ec

# Constants of Flower's protocol.
from flwr.common.constant import (
    HEARTBEAT_MIN_INTERVAL,  # the shortest interval, so that a lost site is noticed soon
    ISOLATION_MODE_PROCESS,  # the mode in which the SuperLink starts no executor
    SUPERLINK_NODE_ID,  # the node id of the ServerApp, and of errors that the SuperLink reports
    SYSTEM_TIME_TOLERANCE,  # how far a site's clock may be ahead, to explain a refusal
    TIMESTAMP_HEADER,  # the signed time, which the gateway forwards
    TIMESTAMP_TOLERANCE,  # how far a site's clock may be behind, to explain a refusal
    TRANSPORT_TYPE_GRPC_RERE,  # a value that the SuperLink's configuration requires
    ErrorCode,  # the codes of the public `Error`
    SubStatus,  # to report that a run completed or failed
)

# Conversion between the public classes and protobuf, in which the SuperLink takes them.
from flwr.common.serde import (
    message_from_proto,  # reads a received message's header
    message_to_proto,  # writes a message's header
    recorddict_from_proto,  # reads a message's content
    recorddict_to_proto,  # writes a message's content as one piece
    run_from_proto,  # reads the run that the coordinator has claimed
)

# The Control API. Flower offers it only through its command line.
from flwr.proto.control_pb2 import (
    ListNodesRequest,  # `fedgauge sites`, and to see which sites are online
    ListRunsRequest,  # makes the SuperLink delete the messages of finished runs
    RegisterNodeRequest,  # `fedgauge register`
    StartRunRequest,  # starts a run for each task
    StopRunRequest,  # ends a run that was interrupted
    UnregisterNodeRequest,  # `fedgauge unregister`
)
from flwr.proto.fab_pb2 import Fab  # the app bundle in a StartRunRequest

# The Fleet API, which a site calls in place of Flower's SuperNode.
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,  # joins the SuperLink
    DeactivateNodeRequest,  # leaves it
    PullMessagesRequest,  # polls for a request
    PushMessagesRequest,  # announces a reply; the gateway also checks who sends it
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest  # keeps a busy site online

# The SuperLink's object store, through which the content of every message travels.
from flwr.proto.message_pb2 import (
    ConfirmMessageReceivedRequest,  # deletes a message's objects
    ObjectTree,  # announces which objects make up a message
    PullObjectRequest,  # downloads an object
    PushObjectRequest,  # uploads an object
)
from flwr.proto.message_pb2 import Message as ProtoMessage  # parses a serialised message
from flwr.proto.node_pb2 import Node as ProtoNode  # names the caller in a request
from flwr.proto.recorddict_pb2 import RecordDict as ProtoRecordDict  # parses serialised content
from flwr.proto.run_pb2 import GetRunRequest  # lets a site check which app a run belongs to

# The Runtime API, which `kedro run` calls in place of Flower's executor.
from flwr.proto.runtime_pb2 import (
    AcquireTaskRequest,  # claims the ServerApp's place in a run
    PullAppMessagesRequest,  # polls for replies
    PullTaskInputRequest,  # fetches the run and task ids
    PushAppMessagesRequest,  # announces requests
    PushTaskOutputRequest,  # ends the run
    SendTaskHeartbeatRequest,  # keeps the run alive
)
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,  # a site's key, which the gateway reads and forwards
    FLEET_HTTP_SIGNATURE_HEADER,  # a site's signature, which the gateway forwards
    TASK_TOKEN_HEADER,  # authenticates the coordinator's calls within a run
    NodeStatus,  # tells online, offline and unregistered nodes apart
)
from flwr.supercore.run import Run  # the public `Grid` must return one
from flwr.supercore.task_identity import TaskIdentity  # the public `Message` fails until it is set

# The HTTP clients. fedgauge gives them its own handling of TLS, proxies and errors.
if TYPE_CHECKING:
    from flwr.supercore.control import ControlHttpClient  # the client of the Control API
    from flwr.supercore.error import (
        ApiErrorCode,  # tells the SuperLink's refusals apart
        FlowerError,  # parses a refusal
    )
    from flwr.supercore.protobuf.client import (
        ProtobufCall,  # the type of an interceptor's second argument
        ProtobufClient,  # the base of the three clients, whose connection is replaced
        ProtobufClientInterceptor,  # the type of a hook that signs a call or explains its failure
        ProtobufRequestContext,  # the type of an interceptor's first argument
    )
    from flwr.supercore.runtime import RuntimeHttpClient  # the client of the Runtime API
    from flwr.supernode.fleet_http_client import FleetHttpClient  # the client of the Fleet API
    from starlette.applications import Starlette
else:
    _IMPORTED_ON_USE = {
        "ControlHttpClient": "flwr.supercore.control",
        "ApiErrorCode": "flwr.supercore.error",
        "FlowerError": "flwr.supercore.error",
        "ProtobufCall": "flwr.supercore.protobuf.client",
        "ProtobufClient": "flwr.supercore.protobuf.client",
        "ProtobufClientInterceptor": "flwr.supercore.protobuf.client",
        "ProtobufRequestContext": "flwr.supercore.protobuf.client",
        "RuntimeHttpClient": "flwr.supercore.runtime",
        "FleetHttpClient": "flwr.supernode.fleet_http_client",
    }

    def __getattr__(name: str) -> object:
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_IMPORTED_ON_USE[name]), name)


def request_signer(key: ec.EllipticCurvePrivateKey) -> "ProtobufClientInterceptor":
    """Return an interceptor that signs each of a site's calls with its private key."""
    from flwr.supernode.node_auth_http_interceptor import (
        NodeAuthHttpInterceptor,  # makes the signature that the SuperLink verifies
    )

    return NodeAuthHttpInterceptor(key, key.public_key())


def create_superlink_app(database: Path, control_host: str, control_port: int) -> "Starlette":
    """Return Flower's SuperLink as an ASGI app that authenticates sites and runs no app itself.

    Flower's own command cannot be used, because it opens its ports itself and so leaves no place
    for the gateway.

    Parameters
    ----------
    database : Path
        The SQLite file that holds the registered keys, runs and messages.
    control_host, control_port : str, int
        The address of the control port.
    """
    from flwr.superlink.cli.flower_superlink import SuperLinkLifespan  # required by `create_app`
    from flwr.superlink.config_loader import (
        SuperLinkLifespanConfig,  # the SuperLink's settings
        load_control_authn_plugin,  # gives the default for a required setting
    )
    from flwr.superlink.main import create_app  # builds the app without serving it

    config = SuperLinkLifespanConfig(
        database=str(database),
        enable_supernode_auth=True,
        isolation=ISOLATION_MODE_PROCESS,
        runtime_dependency_install=False,
        authn_plugin=load_control_authn_plugin(),
        host=control_host,
        port=control_port,
        control_address=f"{control_host}:{control_port}",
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
    return create_app(config, SuperLinkLifespan)
