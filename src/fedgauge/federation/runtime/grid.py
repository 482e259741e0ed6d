"""The ServerApp's Grid on a SuperLink. Unlike Flower's own, it never waits without end."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flwr.app import Error, Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.common.serde import message_from_proto, run_from_proto
from flwr.proto import runtime_pb2 as runtime
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, ObjectPushError
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity

from fedgauge.federation.runtime.base_grid import BaseGrid
from fedgauge.federation.runtime.https import RefusedError, UnreachableError
from fedgauge.federation.runtime.superlink import SuperLink
from fedgauge.federation.runtime.transfer import ObjectStore, Outgoing

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1


class LostMessagesError(Exception):
    """A site or the SuperLink broke off. The task can be run again, from its last checkpoint."""


class LostSuperLinkError(LostMessagesError):
    pass


@contextmanager
def noticing_loss() -> Iterator[None]:
    try:
        yield
    except UnreachableError as error:
        raise LostSuperLinkError("The SuperLink stopped answering") from error
    except RefusedError as error:
        if error.status != 401:
            raise
        raise LostMessagesError("The SuperLink has ended the run") from error
    except ObjectPushError as error:
        raise LostMessagesError("The SuperLink did not store a message") from error


@dataclass
class _Awaited:
    request: Message
    joined: str  # when its node had last joined, as the request was sent
    refused: bool
    reply: str | None = None  # announced, and perhaps not yet pushed in full
    gone_since: float | None = None


class SuperLinkGrid(BaseGrid):
    """A node that goes offline is given `rejoin_seconds`, before an error stands for its reply."""

    def __init__(self, link: SuperLink, client: RuntimeHttpClient, rejoin_seconds: float) -> None:
        self._link, self._client, self._rejoin_seconds = link, client, rejoin_seconds
        task = client.PullTaskInput(runtime.PullTaskInputRequest())
        self._run, self._task = run_from_proto(task.run), task.task_id
        self._objects = ObjectStore(client, Node(node_id=SUPERLINK_NODE_ID), self._run.run_id)
        self._awaited: dict[str, _Awaited] = {}
        self._next_look = 0.0
        TaskIdentity.task_id, TaskIdentity.run_id = self._task, self._run.run_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID

    def get_node_ids(self) -> Iterable[int]:
        with noticing_loss():
            return [node.id for node in self._link.nodes().values() if node.online]

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        outgoing = Outgoing.of(list(messages))
        for header in outgoing.headers:  # TaskIdentity may by now be that of another thread's run
            header.metadata.run_id, header.metadata.src_task_id = self._run.run_id, self._task
        with noticing_loss():
            nodes = self._link.nodes()
            taken = self._client.PushMessages(
                runtime.PushAppMessagesRequest(
                    messages_list=outgoing.headers, message_object_trees=outgoing.trees
                )
            )
            self._objects.push(outgoing, set(taken.objects_to_push), taken.session_id)
        self._awaited = {}  # one exchange at a time: what an earlier one left has timed out
        for header in outgoing.headers:
            name, node = header.metadata.message_id, nodes.get(header.metadata.dst_node_id)
            self._awaited[name] = _Awaited(
                message_from_proto(header),
                joined=node.joined if node else "",
                refused=name not in taken.message_ids,
            )
        return list(self._awaited)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        """The replies that have come. With none, it may take a second to say so."""
        awaited = {name: self._awaited[name] for name in message_ids}
        with noticing_loss():
            outcomes: dict[str, RecordDict | Error] = {**self._poll(awaited)}
            outcomes |= self._download(awaited)
            outcomes |= self._absent({n: a for n, a in awaited.items() if n not in outcomes})
        return [
            Message(outcome, reply_to=self._awaited.pop(name).request)
            for name, outcome in outcomes.items()
        ]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """With no `timeout`, the wait ends when the messages expire."""
        self.push_messages(messages)
        began, replies = time.monotonic(), list[Message]()
        while self._awaited and (timeout is None or time.monotonic() < began + timeout):
            replies += self.pull_messages(list(self._awaited))
        return replies

    def _poll(self, awaited: dict[str, _Awaited]) -> dict[str, Error]:
        """Note the replies that are announced, and return those that are errors."""
        refusal = Error(ErrorCode.MESSAGE_UNAVAILABLE, "the SuperLink refused the request for it")
        errors = {name: refusal for name, one in awaited.items() if one.refused}
        silent = [
            name
            for name, one in awaited.items()
            if not one.refused and one.reply is None and one.gone_since is None
        ]
        found = self._client.PullMessages(runtime.PullAppMessagesRequest(message_ids=silent))
        for header in found.messages_list:
            name = header.metadata.reply_to_message_id
            if name not in awaited:
                continue
            if not header.HasField("error"):
                awaited[name].reply = header.metadata.message_id
            elif header.metadata.src_node_id != SUPERLINK_NODE_ID:
                errors[name] = Error(header.error.code, header.error.reason)
            elif header.error.code == ErrorCode.NODE_UNAVAILABLE:
                self._note_gone(awaited[name])
            else:
                errors[name] = _NOT_DELIVERED
        return errors

    def _download(self, awaited: dict[str, _Awaited]) -> dict[str, RecordDict | Error]:
        outcomes: dict[str, RecordDict | Error] = {}
        for name, one in awaited.items():
            try:
                if one.reply is not None and (content := self._objects.pull(one.reply)) is not None:
                    outcomes[name] = content
            except ObjectPullError:
                outcomes[name] = _NOT_DELIVERED
            except ValueError:
                outcomes[name] = Error(ErrorCode.UNKNOWN, "its reply is unreadable")
        return outcomes

    def _absent(self, awaited: dict[str, _Awaited]) -> dict[str, Error]:
        """Errors for the nodes that are gone for good. One that came back has lost its message."""
        if not awaited or time.monotonic() < self._next_look:
            return {}
        self._next_look, nodes, errors = time.monotonic() + _LOOK_SECONDS, self._link.nodes(), {}
        for name, one in awaited.items():
            node = nodes.get(one.request.metadata.dst_node_id)
            if node is None:
                errors[name] = Error(ErrorCode.NODE_UNAVAILABLE, "it was unregistered")
            elif node.online and (node.joined != one.joined or one.gone_since is not None):
                raise LostMessagesError(f"The site {node} broke off, and has joined again")
            elif not node.online and self._note_gone(one) >= self._rejoin_seconds:
                errors[name] = Error(
                    ErrorCode.NODE_UNAVAILABLE,
                    "it went offline, and was not back within runtime.rejoin_timeout "
                    f"({self._rejoin_seconds:g} s)",
                )
        return errors

    def _note_gone(self, one: _Awaited) -> float:
        """For how many seconds its node has been offline."""
        if one.gone_since is None:
            one.gone_since, number = time.monotonic(), one.request.metadata.dst_node_id
            logger.warning(
                "The site %s is offline. Waiting for it, for up to %g s.",
                self._link.nodes().get(number, number),
                self._rejoin_seconds,
            )
        return time.monotonic() - one.gone_since


_NOT_DELIVERED = Error(
    ErrorCode.REPLY_MESSAGE_UNAVAILABLE,
    "its reply was refused or lost on the way; the site's own log says why",
)
