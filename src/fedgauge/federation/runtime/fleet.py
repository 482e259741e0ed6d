"""A site's calls to the SuperLink, on Flower's Fleet API. None of them fetches code."""

import time
from datetime import datetime

from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict
from flwr.common.constant import (
    HEARTBEAT_MIN_INTERVAL,
    SYSTEM_TIME_TOLERANCE,
    TIMESTAMP_HEADER,
    TIMESTAMP_TOLERANCE,
)
from flwr.common.serde import message_from_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.proto.run_pb2 import GetRunRequest, Run
from flwr.supercore.error import ApiErrorCode
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, ObjectPushError
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedgauge.errors import InputError
from fedgauge.federation.runtime.credentials import key_fingerprint
from fedgauge.federation.runtime.https import (
    KEY_HEADER,
    TIME_HEADER,
    Address,
    Client,
    RefusedError,
    trusting,
)
from fedgauge.federation.runtime.transfer import ObjectStore, Outgoing

_CALL_SECONDS, _PAUSE_SECONDS = 25, 0.2  # a call may last longer than the gateway holds a poll


class _Client(Client, FleetHttpClient):
    pass


class NotStoredError(Exception):
    """The SuperLink did not take a reply. `announced` replies cannot be followed by another."""

    def __init__(self, why: str, announced: bool) -> None:
        super().__init__(why)
        self.announced = announced


class Fleet:
    def __init__(
        self, address: str, root_certificates: str | None, key: ec.EllipticCurvePrivateKey
    ) -> None:
        self.address, self.node, self._key = Address.parse(address), Node(), key.public_key()
        signing = NodeAuthHttpInterceptor(key, self._key)
        self._client = _Client(self.address, trusting(root_certificates), _CALL_SECONDS, [signing])

    def join(self, unfinished: int | None) -> int:
        """`unfinished` is the node that this site was, if it ended without leaving."""
        request = fleet.ActivateNodeRequest(
            public_key=public_key_to_bytes(self._key), heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        try:
            self.node = Node(node_id=self._client.ActivateNode(request).node_id)
        except RefusedError as error:
            if unfinished is None or error.response.headers.get(KEY_HEADER) != "online":
                raise
            self.node = Node(node_id=unfinished)
            try:
                self.rejoin()
            except RefusedError:  # it was another key's node
                raise error from None
        return self.node.node_id

    def rejoin(self) -> None:
        """Leave and come back, which tells the coordinator that a message may have been lost."""
        self.leave()
        self.beat()

    def leave(self) -> None:
        try:
            self._client.DeactivateNode(fleet.DeactivateNodeRequest(node_id=self.node.node_id))
        except RefusedError as error:
            if error.code != ApiErrorCode.FLEET_NODE_DEACTIVATION_FAILED:  # it is offline already
                raise

    def beat(self) -> None:
        self._client.SendNodeHeartbeat(
            SendNodeHeartbeatRequest(node=self.node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
        )

    def poll(self) -> Message | None:
        """The next message, as yet without its content."""
        found = self._client.PullMessages(fleet.PullMessagesRequest(node=self.node))
        return message_from_proto(found.messages_list[0]) if found.messages_list else None

    def run(self, run: int) -> Run:
        return self._client.GetRun(GetRunRequest(node=self.node, run_id=run)).run

    def content(self, message: Message) -> RecordDict:
        """Raises ObjectPullError if it does not come while the message lives."""
        objects = ObjectStore(self._client, self.node, message.metadata.run_id)
        while (content := objects.pull(message.metadata.message_id)) is None:
            if _has_expired(message):
                raise ObjectPullError(message.metadata.message_id, "the message expired.")
            time.sleep(_PAUSE_SECONDS)
        return content

    def send(self, reply: Message) -> None:
        outgoing, run = Outgoing.of([reply]), reply.metadata.run_id
        taken = self._client.PushMessages(
            fleet.PushMessagesRequest(
                node=self.node, messages_list=outgoing.headers, message_object_trees=outgoing.trees
            )
        )
        if not taken.objects_to_push:  # the only sign that Flower gives
            late = 'it came after the study\'s "runtime.timeout"'
            why = late if _has_expired(reply) else "the request was withdrawn, or has expired"
            raise NotStoredError(why, announced=False)
        objects = ObjectStore(self._client, self.node, run)
        try:
            objects.push(outgoing, set(taken.objects_to_push), taken.session_id)
        except (ObjectPushError, RefusedError) as error:
            objects.remove(outgoing.trees[0].object_id)  # or the coordinator would wait for it
            raise NotStoredError(str(error), announced=True) from None

    def explain(self, refusal: RefusedError) -> InputError:
        """Flower answers alike to a wrong clock, an unknown key and a key in use."""
        response, key = refusal.response, f"This site's key ({key_fingerprint(self._key)})"
        if refusal.status == 401 and TIME_HEADER in response.headers:
            signed = datetime.fromisoformat(response.request.headers[TIMESTAMP_HEADER])
            ahead = signed.timestamp() - float(response.headers[TIME_HEADER])
            if ahead >= SYSTEM_TIME_TOLERANCE or -ahead >= TIMESTAMP_TOLERANCE:
                return InputError(
                    f"This machine's clock is {abs(ahead):.0f} s "
                    f"{'ahead of' if ahead > 0 else 'behind'} the SuperLink's, which refuses "
                    f"{SYSTEM_TIME_TOLERANCE} s ahead or {TIMESTAMP_TOLERANCE} s behind. Set both "
                    "clocks by NTP."
                )
            return InputError(
                f"{key} is no longer registered at {self.address}. Ask the coordinator why."
            )
        if KEY_HEADER not in response.headers:
            return InputError(f"{refusal} Check the address, and any proxy on the way.")
        if response.headers[KEY_HEADER] == "online":
            return InputError(
                f"{key} is in use by a node that is online at {self.address}. Give each site its "
                "own key. If that node was killed, try again in a minute."
            )
        return InputError(
            f"{key} is not registered at {self.address}. Send its .pub file to the coordinator, "
            "for fedgauge register."
        )


def _has_expired(message: Message) -> bool:
    return time.time() > message.metadata.created_at + message.metadata.ttl
