"""The SuperLink on this machine, through its control port: its nodes, and its runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flwr.proto import control_pb2 as control
from flwr.proto.fab_pb2 import Fab
from flwr.proto.node_pb2 import NodeInfo
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TASK_TOKEN_HEADER, NodeStatus
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.error import ApiErrorCode
from flwr.supercore.primitives.asymmetric import bytes_to_public_key, public_key_to_bytes
from flwr.supercore.runtime import RuntimeHttpClient

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.runtime.bundle import BUNDLE, BUNDLE_HASH
from fedgauge.federation.runtime.credentials import key_fingerprint, read_public_key
from fedgauge.federation.runtime.https import (
    Address,
    Client,
    RefusedError,
    UnreachableError,
    trusting,
    when_reachable,
)

START_SECONDS = 15  # for a SuperLink or a site that was started a moment ago
_CALL_SECONDS, _RUNS_CLEARED = 20, 4


class _Control(Client, ControlHttpClient):
    pass


class _Runtime(Client, RuntimeHttpClient):
    pass


@dataclass(frozen=True)
class Node:
    """A registered key. Its `name` is its file's; a site tells its own name only to a study."""

    id: int
    name: str
    status: str  # "registered" until it first joins; then "online" or "offline"
    since: str
    joined: str  # when it last did
    key: bytes

    @classmethod
    def of(cls, info: NodeInfo) -> Self:
        joined = info.last_activated_at
        since = max(info.registered_at, joined, info.last_deactivated_at)
        return cls(info.node_id, info.name, info.status, since, joined, info.public_key)

    @property
    def online(self) -> bool:
        return self.status == NodeStatus.ONLINE

    @property
    def fingerprint(self) -> str:
        return key_fingerprint(bytes_to_public_key(self.key))

    def __str__(self) -> str:
        return f"{self.name} (node {self.id})" if self.name else f"node {self.id}"


class SuperLink:
    """`address` is the sites'. Control is on loopback, whatever name the certificate has."""

    def __init__(
        self, address: str, root_certificates: str | None, control_port: int | None = None
    ) -> None:
        self.address, self.control = address, Address.parse(address).control(control_port)
        self._tls = trusting(root_certificates)
        self._tls.check_hostname = False
        self._client = _Control(self.control, self._tls, _CALL_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def wait(self, seconds: float = START_SECONDS) -> None:
        try:
            when_reachable(self.nodes, seconds)
        except UnreachableError as error:
            raise InputError(
                f"{error} That is the control port of the SuperLink at {self.address}, and "
                "answers on its own machine alone. If it was given a --control-port, give the "
                'same here ("runtime.control_port" in a study).'
            ) from None

    def nodes(self) -> dict[int, Node]:
        listed = self._client.ListNodes(control.ListNodesRequest()).nodes_info
        return {n.node_id: Node.of(n) for n in listed if n.status != NodeStatus.UNREGISTERED}

    def register(self, public_key: Path) -> int:
        """A key that is registered already keeps its node."""
        key = public_key_to_bytes(read_public_key(public_key))
        for node in self.nodes().values():
            if node.key == key:
                return node.id
        name = public_key.name.removesuffix(".pub").removesuffix(".key")
        try:
            request = control.RegisterNodeRequest(public_key=key, name=name)
            return self._client.RegisterNode(request).node_id
        except RefusedError as error:
            if error.code != ApiErrorCode.PUBLIC_KEY_ALREADY_IN_USE:
                raise
            raise InputError(
                f"{public_key}: this key was unregistered, which is final. Have the site make a "
                "new one with fedgauge keygen."
            ) from None

    def find(self, given: str) -> Node:
        """By its id, its name, or its public key's file."""
        nodes = list(self.nodes().values())
        found = [node for node in nodes if given in (str(node.id), node.name or None)]
        if not found and Path(given).is_file():
            key = public_key_to_bytes(read_public_key(Path(given)))
            found = [node for node in nodes if node.key == key]
        if not found:
            hint = suggestion(given, [node.name for node in nodes])
            raise InputError(f'"{given}" is no registered site.{hint} fedgauge sites lists them.')
        if len(found) > 1:
            raise InputError(f'"{given}" could be {listing(found)}. Give the node\'s number.')
        return found[0]

    def unregister(self, node: int) -> None:
        self._client.UnregisterNode(control.UnregisterNodeRequest(node_id=node))

    def claim_run(self) -> RuntimeHttpClient:
        """Start a run, and take its ServerApp's place. Returns the client that speaks for it.

        fedgauge's runs are all alike, so one that waits unclaimed is taken first.
        """
        with _Runtime(self.control, self._tls, _CALL_SECONDS) as executor:
            for _ in range(5):  # another study may take the run that this one started
                claim = executor.AcquireTask(AcquireTaskRequest(agentapp_fab_hashes=[BUNDLE_HASH]))
                if claim.token:
                    token = {TASK_TOKEN_HEADER: claim.token}
                    return _Runtime(self.control, self._tls, _CALL_SECONDS, headers=token)
                self._client.StartRun(control.StartRunRequest(fab=Fab(content=BUNDLE)))
        raise InputError(
            f"Something else takes the runs of the SuperLink at {self.address}. Stop any "
            "flower-superexec that is connected to it."
        )

    def stop_run(self, run: int) -> None:
        try:
            self._client.StopRun(control.StopRunRequest(run_id=run))
        except RefusedError as error:
            if error.code not in (ApiErrorCode.RUN_ALREADY_FINISHED, ApiErrorCode.RUN_ID_NOT_FOUND):
                raise

    def clear_finished_runs(self) -> None:
        """Flower deletes what is left of a finished run's messages when the run is listed."""
        self._client.ListRuns(control.ListRunsRequest(limit=_RUNS_CLEARED))
