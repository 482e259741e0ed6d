"""The coordinator's calls to the SuperLink's control port, to manage nodes and runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.bundle import BUNDLE, BUNDLE_HASH
from fedgauge.federation.runtime.credentials import (
    key_fingerprint,
    public_key_from_pem,
    public_key_to_pem,
    read_public_key,
)
from fedgauge.federation.runtime.https import (
    Address,
    Client,
    RefusedError,
    UnreachableError,
    client_tls_context,
    retry_while_unreachable,
)

START_SECONDS = 15  # how long to wait for a SuperLink or a site that was started a moment ago
_CALL_SECONDS = 20
_RECENT_RUNS = 4  # how many of the latest runs are cleared after each task
_CLAIM_ATTEMPTS = 5


class _ControlClient(Client, flower.ControlHttpClient):
    pass


class _RuntimeClient(Client, flower.RuntimeHttpClient):
    pass


@dataclass(frozen=True)
class Node:
    """A site as the SuperLink knows it: by its registered key."""

    id: int
    name: str  # the name of the key's file; a site tells its own name only to a study
    status: str  # "registered" until it first joins; then "online" or "offline"
    since: str  # when the status last changed, in ISO format
    joined: str  # when it last joined, in ISO format
    key: bytes  # in PEM format

    @property
    def online(self) -> bool:
        return self.status == flower.NodeStatus.ONLINE

    @property
    def fingerprint(self) -> str:
        return key_fingerprint(public_key_from_pem(self.key))

    def __str__(self) -> str:
        return f"{self.name} (node {self.id})" if self.name else f"node {self.id}"


class SuperLink:
    """A connection to the control port of the SuperLink on this machine. Use it in a `with` block.

    Parameters
    ----------
    address : str
        The HOST:PORT at which sites reach the SuperLink. Only the port is used.
    root_certificates : str or None
        The file of the authority to trust, or None for the public authorities.
    control_port : int, optional
        By default, the port after the sites'.
    """

    def __init__(
        self, address: str, root_certificates: str | None, control_port: int | None = None
    ) -> None:
        self.address = address
        self.control = Address.parse(address).control(control_port)
        self._tls = client_tls_context(root_certificates)
        self._tls.check_hostname = False  # the certificate need not name the loopback address
        self._client = _ControlClient(self.control, self._tls, _CALL_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def wait(self, seconds: float = START_SECONDS) -> None:
        """Wait until the SuperLink answers, or raise an InputError after `seconds`."""
        try:
            retry_while_unreachable(self.nodes, seconds)
        except UnreachableError as error:
            raise InputError(
                f"{error} That is the control port of the SuperLink at {self.address}, and "
                "answers on its own machine alone. If it was given a --control-port, give the "
                'same here ("runtime.control_port" in a study).'
            ) from None

    def nodes(self) -> dict[int, Node]:
        """Return the registered nodes by id."""
        return {
            info.node_id: Node(
                id=info.node_id,
                name=info.name,
                status=info.status,
                since=max(info.registered_at, info.last_activated_at, info.last_deactivated_at),
                joined=info.last_activated_at,
                key=info.public_key,
            )
            for info in self._client.ListNodes(flower.ListNodesRequest()).nodes_info
            if info.status != flower.NodeStatus.UNREGISTERED
        }

    def register(self, public_key: Path) -> int:
        """Register the key in this file, unless it is registered, and return its node id."""
        key = public_key_to_pem(read_public_key(public_key))
        for node in self.nodes().values():
            if node.key == key:
                return node.id
        name = public_key.name.removesuffix(".pub").removesuffix(".key")
        try:
            request = flower.RegisterNodeRequest(public_key=key, name=name)
            return self._client.RegisterNode(request).node_id
        except RefusedError as error:
            if error.code != flower.ApiErrorCode.PUBLIC_KEY_ALREADY_IN_USE:
                raise
            raise InputError(
                f"{public_key}: this key was unregistered, which is final. Have the site make a "
                "new one with fedgauge keygen."
            ) from None

    def find(self, site: str) -> Node:
        """Return the one node that has this id or name, or the key in this file."""
        nodes = list(self.nodes().values())
        found = [node for node in nodes if site in (str(node.id), node.name or None)]
        if not found and Path(site).is_file():
            key = public_key_to_pem(read_public_key(Path(site)))
            found = [node for node in nodes if node.key == key]
        if not found:
            hint = suggestion(site, [node.name for node in nodes])
            raise InputError(f'"{site}" is not a registered site.{hint} fedgauge sites lists them.')
        if len(found) > 1:
            raise InputError(f'"{site}" could be {listing(found)}. Give the node\'s number.')
        return found[0]

    def unregister(self, node: int) -> None:
        """Remove the node with this id. Its key can never be registered again."""
        self._client.UnregisterNode(flower.UnregisterNodeRequest(node_id=node))

    def claim_run(self) -> flower.RuntimeHttpClient:
        """Start a run, claim its ServerApp's task, and return a client that acts as that task.

        All of fedgauge's runs are alike, so a run that is waiting unclaimed is taken first.
        """
        request = flower.AcquireTaskRequest(agentapp_fab_hashes=[BUNDLE_HASH])
        with _RuntimeClient(self.control, self._tls, _CALL_SECONDS) as executor:
            for _ in range(_CLAIM_ATTEMPTS):  # another study may claim the run that this one starts
                claim = executor.AcquireTask(request)
                if claim.token:
                    headers = {flower.TASK_TOKEN_HEADER: claim.token}
                    return _RuntimeClient(self.control, self._tls, _CALL_SECONDS, headers=headers)
                self._client.StartRun(flower.StartRunRequest(fab=flower.Fab(content=BUNDLE)))
        raise InputError(
            f"Something else takes the runs of the SuperLink at {self.address}. Stop any "
            "flower-superexec that is connected to it."
        )

    def stop_run(self, run: int) -> None:
        """Stop the run with this id, unless it has ended or is unknown."""
        try:
            self._client.StopRun(flower.StopRunRequest(run_id=run))
        except RefusedError as error:
            codes = flower.ApiErrorCode
            if error.code not in (codes.RUN_ALREADY_FINISHED, codes.RUN_ID_NOT_FOUND):
                raise

    def clear_finished_runs(self) -> None:
        """Delete the messages of recently finished runs. Flower does so when runs are listed."""
        self._client.ListRuns(flower.ListRunsRequest(limit=_RECENT_RUNS))
