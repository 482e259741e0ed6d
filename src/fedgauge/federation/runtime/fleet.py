"""A site's calls to the SuperLink, on Flower's Fleet API. None of them fetches code."""

import time
from datetime import datetime
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Message, RecordDict

from fedgauge.errors import InputError
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.credentials import key_fingerprint, public_key_to_pem
from fedgauge.federation.runtime.https import (
    KEY_HEADER,
    TIME_HEADER,
    Address,
    Client,
    RefusedError,
    client_tls_context,
)
from fedgauge.federation.runtime.transfer import (
    DownloadError,
    ObjectStore,
    Outgoing,
    UploadError,
)

_CALL_SECONDS = 25  # must be longer than the gateway holds a site's poll
_CONTENT_POLL_SECONDS = 0.2


class _FleetClient(Client, flower.FleetHttpClient):
    pass


class NotStoredError(Exception):
    """The SuperLink did not store a reply.

    If the reply was `announced` before it failed, no other reply to that request can be sent.
    """

    def __init__(self, reason: str, announced: bool) -> None:
        super().__init__(reason)
        self.announced = announced


class AppBundle(NamedTuple):
    """The app that a run was submitted with. Only the hash is not chosen by the submitter."""

    name: str
    hash: str


class Fleet:
    """A site's connection to the SuperLink.

    Parameters
    ----------
    address : str
        The SuperLink's HOST:PORT.
    root_certificates : str or None
        The file of the authority to trust, or None for the public authorities.
    key : EllipticCurvePrivateKey
        The site's key, which signs every call.
    """

    def __init__(
        self, address: str, root_certificates: str | None, key: ec.EllipticCurvePrivateKey
    ) -> None:
        self.address = Address.parse(address)
        self.node = flower.ProtoNode()
        self._public_key = key.public_key()
        tls = client_tls_context(root_certificates)
        self._client = _FleetClient(self.address, tls, _CALL_SECONDS, [flower.request_signer(key)])

    def join(self, previous_node: int | None) -> int:
        """Go online, and return the site's node id.

        `previous_node` is the id that this site had if its last process ended without leaving.
        The SuperLink may still count that node as online, and then the site takes its place.
        """
        request = flower.ActivateNodeRequest(
            public_key=public_key_to_pem(self._public_key),
            heartbeat_interval=flower.HEARTBEAT_MIN_INTERVAL,
        )
        try:
            self.node = flower.ProtoNode(node_id=self._client.ActivateNode(request).node_id)
        except RefusedError as error:
            if previous_node is None or error.response.headers.get(KEY_HEADER) != "online":
                raise
            self.node = flower.ProtoNode(node_id=previous_node)
            try:
                self.rejoin()
            except RefusedError:  # the previous node belongs to another key
                raise error from None
        return self.node.node_id

    def rejoin(self) -> None:
        """Leave and come back, which tells the coordinator that a message may have been lost."""
        self.leave()
        self.send_heartbeat()

    def leave(self) -> None:
        """Go offline. It is no error to be offline already."""
        try:
            self._client.DeactivateNode(flower.DeactivateNodeRequest(node_id=self.node.node_id))
        except RefusedError as error:
            if error.code != flower.ApiErrorCode.FLEET_NODE_DEACTIVATION_FAILED:
                raise

    def send_heartbeat(self) -> None:
        """Stay online, or go online again."""
        request = flower.SendNodeHeartbeatRequest(
            node=self.node, heartbeat_interval=flower.HEARTBEAT_MIN_INTERVAL
        )
        self._client.SendNodeHeartbeat(request)

    def poll(self) -> Message | None:
        """Return the next request without its content, or None if there is no request."""
        found = self._client.PullMessages(flower.PullMessagesRequest(node=self.node))
        return flower.message_from_proto(found.messages_list[0]) if found.messages_list else None

    def app_of(self, run_id: int) -> AppBundle:
        """Look up which app a run belongs to."""
        run = self._client.GetRun(flower.GetRunRequest(node=self.node, run_id=run_id)).run
        return AppBundle(f"{run.fab_id} {run.fab_version}", run.fab_hash)

    def download_content(self, message: Message) -> RecordDict:
        """Return a request's content. Raise DownloadError if it is withdrawn or expires first."""
        objects = ObjectStore(self._client, self.node, message.metadata.run_id)
        while (content := objects.pull(message.metadata.message_id)) is None:
            if _has_expired(message):
                raise DownloadError("the message has expired")
            time.sleep(_CONTENT_POLL_SECONDS)
        return content

    def send(self, reply: Message) -> None:
        """Announce a reply and upload its content. Raise NotStoredError if either is refused."""
        outgoing = Outgoing.of([reply])
        response = self._client.PushMessages(
            flower.PushMessagesRequest(
                node=self.node, messages_list=outgoing.headers, message_object_trees=outgoing.trees
            )
        )
        if not response.objects_to_push:  # Flower's only sign that it refused the reply
            if _has_expired(reply):
                reason = 'it came after the study\'s "runtime.timeout"'
            else:
                reason = "the request was withdrawn, or has expired"
            raise NotStoredError(reason, announced=False)
        objects = ObjectStore(self._client, self.node, reply.metadata.run_id)
        try:
            objects.push(outgoing, set(response.objects_to_push), response.session_id)
        except (UploadError, RefusedError) as error:
            objects.remove(outgoing.trees[0].object_id)  # otherwise the coordinator waits for it
            raise NotStoredError(str(error), announced=True) from None

    def explain(self, refusal: RefusedError) -> InputError:
        """Return an error that gives the cause of a refusal, and its remedy.

        Flower's answer does not tell a wrong clock, an unknown key and a key in use apart, so the
        cause is worked out from the headers that the gateway adds.
        """
        response = refusal.response
        key = f"This site's key ({key_fingerprint(self._public_key)})"
        if refusal.status == 401 and TIME_HEADER in response.headers:
            signed_at = datetime.fromisoformat(response.request.headers[flower.TIMESTAMP_HEADER])
            seconds_ahead = signed_at.timestamp() - float(response.headers[TIME_HEADER])
            if -flower.TIMESTAMP_TOLERANCE < seconds_ahead < flower.SYSTEM_TIME_TOLERANCE:
                return InputError(
                    f"{key} is no longer registered at {self.address}. Ask the coordinator why."
                )
            direction = "ahead of" if seconds_ahead > 0 else "behind"
            return InputError(
                f"This machine's clock is {abs(seconds_ahead):.0f} s {direction} the SuperLink's, "
                f"which refuses {flower.SYSTEM_TIME_TOLERANCE} s ahead or "
                f"{flower.TIMESTAMP_TOLERANCE} s behind. Set both clocks by NTP."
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
