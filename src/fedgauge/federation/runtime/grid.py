"""The ServerApp's Grid on a SuperLink. Unlike Flower's own, it never waits without a time limit."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flwr.app import Error, Message, RecordDict

from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.base_grid import BaseGrid, set_task_identity
from fedgauge.federation.runtime.https import RefusedError, UnreachableError
from fedgauge.federation.runtime.superlink import SuperLink
from fedgauge.federation.runtime.transfer import (
    DownloadError,
    ObjectStore,
    Outgoing,
    UploadError,
)

logger = logging.getLogger(__name__)

_NODE_CHECK_SECONDS = 1
_REQUEST_REFUSED = Error(
    flower.ErrorCode.MESSAGE_UNAVAILABLE, "the SuperLink refused the request for it"
)
_REPLY_NOT_DELIVERED = Error(
    flower.ErrorCode.REPLY_MESSAGE_UNAVAILABLE,
    "its reply was refused or lost on the way; the site's own log says why",
)


class LostMessagesError(Exception):
    """A site or the SuperLink was interrupted. The task can resume from its last checkpoint."""


class LostSuperLinkError(LostMessagesError):
    """The SuperLink stopped answering."""


@contextmanager
def failures_as_lost_messages() -> Iterator[None]:
    """Raise LostMessagesError for those failures of a call that a new attempt can overcome."""
    try:
        yield
    except UnreachableError as error:
        raise LostSuperLinkError("The SuperLink stopped answering") from error
    except RefusedError as error:
        if error.status != 401:
            raise
        raise LostMessagesError("The SuperLink has ended the run") from error
    except UploadError as error:
        raise LostMessagesError("The SuperLink did not store a message") from error


@dataclass
class _Pending:
    """A request that has not been answered yet."""

    request: Message
    node_joined: str  # when the node had last joined, at the time of sending
    refused: bool
    reply_id: str | None = None  # set when the reply is announced; its content may come later
    offline_since: float | None = None


class SuperLinkGrid(BaseGrid):
    """Sends the ServerApp's requests through a SuperLink, and collects the replies.

    Parameters
    ----------
    link : SuperLink
        Tells which nodes are online.
    client : RuntimeHttpClient
        The client of the run, from `SuperLink.claim_run`.
    rejoin_seconds : float
        How long to wait for a node that goes offline. After that, its reply is an error.
    """

    def __init__(
        self, link: SuperLink, client: flower.RuntimeHttpClient, rejoin_seconds: float
    ) -> None:
        self._link = link
        self._client = client
        self._rejoin_seconds = rejoin_seconds
        task = client.PullTaskInput(flower.PullTaskInputRequest())
        self._run = flower.run_from_proto(task.run)
        self._task_id = task.task_id
        coordinator = flower.ProtoNode(node_id=flower.SUPERLINK_NODE_ID)
        self._objects = ObjectStore(client, coordinator, self._run.run_id)
        self._pending: dict[str, _Pending] = {}
        self._next_node_check = 0.0
        set_task_identity(self._task_id, self._run.run_id, flower.SUPERLINK_NODE_ID)

    def get_node_ids(self) -> Iterable[int]:
        with failures_as_lost_messages():
            return [node.id for node in self._link.nodes().values() if node.online]

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        """Send requests and return their ids. Earlier requests that are pending are forgotten."""
        outgoing = Outgoing.of(list(messages))
        for header in outgoing.headers:  # another thread may have changed the task identity
            header.metadata.run_id = self._run.run_id
            header.metadata.src_task_id = self._task_id
        with failures_as_lost_messages():
            nodes = self._link.nodes()
            response = self._client.PushMessages(
                flower.PushAppMessagesRequest(
                    messages_list=outgoing.headers, message_object_trees=outgoing.trees
                )
            )
            self._objects.push(outgoing, set(response.objects_to_push), response.session_id)
        self._pending = {}
        for header in outgoing.headers:
            message_id = header.metadata.message_id
            node = nodes.get(header.metadata.dst_node_id)
            self._pending[message_id] = _Pending(
                flower.message_from_proto(header),
                node_joined=node.joined if node else "",
                refused=message_id not in response.message_ids,
            )
        return list(self._pending)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        """Return the replies that have arrived. If there is none, the call may last a second."""
        requests = {message_id: self._pending[message_id] for message_id in message_ids}
        outcomes: dict[str, RecordDict | Error] = {}
        with failures_as_lost_messages():
            outcomes.update(self._poll(requests))
            outcomes.update(self._download(requests))
            unanswered = {key: pending for key, pending in requests.items() if key not in outcomes}
            outcomes.update(self._check_nodes(unanswered))
        return [
            Message(outcome, reply_to=self._pending.pop(message_id).request)
            for message_id, outcome in outcomes.items()
        ]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """Send requests and wait for their replies: for `timeout`, or else until they expire."""
        self.push_messages(messages)
        started = time.monotonic()
        replies: list[Message] = []
        while self._pending and (timeout is None or time.monotonic() < started + timeout):
            replies += self.pull_messages(list(self._pending))
        return replies

    def _poll(self, requests: dict[str, _Pending]) -> dict[str, Error]:
        """Record which replies have been announced, and return the errors by request id."""
        errors = {}
        awaited = []
        for message_id, pending in requests.items():
            if pending.refused:
                errors[message_id] = _REQUEST_REFUSED
            elif pending.reply_id is None and pending.offline_since is None:
                awaited.append(message_id)
        response = self._client.PullMessages(flower.PullAppMessagesRequest(message_ids=awaited))
        for reply in response.messages_list:
            message_id = reply.metadata.reply_to_message_id
            if message_id not in requests:
                continue
            if not reply.HasField("error"):
                requests[message_id].reply_id = reply.metadata.message_id
            elif reply.metadata.src_node_id != flower.SUPERLINK_NODE_ID:  # the site's own error
                errors[message_id] = Error(reply.error.code, reply.error.reason)
            elif reply.error.code == flower.ErrorCode.NODE_UNAVAILABLE:
                self._mark_offline(requests[message_id])
            else:
                errors[message_id] = _REPLY_NOT_DELIVERED
        return errors

    def _download(self, requests: dict[str, _Pending]) -> dict[str, RecordDict | Error]:
        """Fetch the content of the announced replies that are complete, by request id."""
        outcomes: dict[str, RecordDict | Error] = {}
        for message_id, pending in requests.items():
            if pending.reply_id is None:
                continue
            try:
                content = self._objects.pull(pending.reply_id)
            except DownloadError:
                outcomes[message_id] = _REPLY_NOT_DELIVERED
            except ValueError:
                outcomes[message_id] = Error(flower.ErrorCode.UNKNOWN, "its reply is unreadable")
            else:
                if content is not None:
                    outcomes[message_id] = content
        return outcomes

    def _check_nodes(self, requests: dict[str, _Pending]) -> dict[str, Error]:
        """Return errors, by request id, for the nodes that will not come back.

        A node that has joined again has lost its request, which raises LostMessagesError.
        """
        if not requests or time.monotonic() < self._next_node_check:
            return {}
        self._next_node_check = time.monotonic() + _NODE_CHECK_SECONDS
        nodes = self._link.nodes()
        errors = {}
        for message_id, pending in requests.items():
            node = nodes.get(pending.request.metadata.dst_node_id)
            if node is None:
                errors[message_id] = Error(flower.ErrorCode.NODE_UNAVAILABLE, "it was unregistered")
            elif node.online:
                if node.joined != pending.node_joined or pending.offline_since is not None:
                    raise LostMessagesError(
                        f"The site {node} was interrupted, and has joined again"
                    )
            elif self._mark_offline(pending) >= self._rejoin_seconds:
                errors[message_id] = Error(
                    flower.ErrorCode.NODE_UNAVAILABLE,
                    "it went offline, and was not back within runtime.rejoin_timeout "
                    f"({self._rejoin_seconds:g} s)",
                )
        return errors

    def _mark_offline(self, pending: _Pending) -> float:
        """Record that a request's node is offline, and return for how many seconds it has been."""
        if pending.offline_since is None:
            pending.offline_since = time.monotonic()
            node_id = pending.request.metadata.dst_node_id
            logger.warning(
                "The site %s is offline. Waiting for it, for up to %g s.",
                self._link.nodes().get(node_id, node_id),
                self._rejoin_seconds,
            )
        return time.monotonic() - pending.offline_since
