"""Moving a message's content through the SuperLink's object store, from either end.

Flower makes an object of each record and two of each array, and every object costs a call at
each hop. Here content is serialised whole: into one object, or into a few pieces if it is large.
"""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import cast

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.app.message import remove_content_from_message
from flwr.common.serde import message_to_proto, recorddict_from_proto, recorddict_to_proto
from flwr.proto.message_pb2 import ConfirmMessageReceivedRequest, ObjectTree
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.node_pb2 import Node
from flwr.proto.recorddict_pb2 import RecordDict as ProtoRecordDict
from flwr.supercore.inflatable.inflatable_object import InflatableObject, get_object_id
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import ObjectUnavailableError
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.fleet_http_client import FleetHttpClient
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

PIECE_BYTES, _INLINE_BYTES = 4 << 20, 256 << 10


@dataclass
class Outgoing:
    """Messages as the SuperLink takes them: announced first, and then object by object."""

    headers: list[ProtoMessage] = field(default_factory=list)
    trees: list[ObjectTree] = field(default_factory=list)
    objects: dict[str, bytes] = field(default_factory=dict)  # a message's root after its pieces

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Outgoing":
        """Pieces that go to several nodes are stored once."""
        outgoing, last, inline, pieces = cls(), None, b"", list[str]()
        for message in messages:
            root: InflatableObject = message  # an error is one object, which any app can read
            if message.has_error():
                last, pieces = None, []
            else:
                if message.content is not last:
                    last = message.content
                    inline, pieces = outgoing._split(last)
                root = ConfigRecord({"id": uuid.uuid4().hex, "bytes": inline, "pieces": pieces})
            header = message_to_proto(remove_content_from_message(message))
            header.metadata.message_id = name = outgoing._add(root)
            children = [ObjectTree(object_id=piece) for piece in pieces]
            outgoing.headers.append(header)
            outgoing.trees.append(ObjectTree(object_id=name, children=children))
        return outgoing

    def _split(self, content: RecordDict) -> tuple[bytes, list[str]]:
        whole = recorddict_to_proto(content).SerializeToString()
        if len(whole) <= _INLINE_BYTES:
            return whole, []
        return b"", [
            self._add(ConfigRecord({"at": at, "bytes": whole[at : at + PIECE_BYTES]}))
            for at in range(0, len(whole), PIECE_BYTES)
        ]

    def _add(self, item: InflatableObject) -> str:
        content = item.deflate()
        self.objects[name := get_object_id(content)] = content
        return name


@dataclass(frozen=True)
class ObjectStore:
    """One run's objects at the SuperLink."""

    client: FleetHttpClient | RuntimeHttpClient
    node: Node
    run: int

    def push(self, outgoing: Outgoing, wanted: Collection[str], session: str) -> None:
        """Raises ObjectPushError if one is not stored."""
        push = make_push_object_fn_protobuf(self.client.PushObject, self.node, self.run, session)
        for name, content in outgoing.objects.items():
            if name in wanted:
                push(name, content)

    def pull(self, root: str) -> RecordDict | None:
        """A message's content, or None while its sender is still pushing it.

        Raises ObjectPullError if it was withdrawn, and ValueError if it is unreadable.
        """
        pull = make_pull_object_fn_protobuf(self.client.PullObject, self.node, self.run)
        try:
            first = ConfigRecord.inflate(pull(root))
            names = cast(list[str], first["pieces"])
            parts = [first, *(ConfigRecord.inflate(pull(name)) for name in names)]
            whole = b"".join(cast(bytes, part["bytes"]) for part in parts)
            content = recorddict_from_proto(ProtoRecordDict.FromString(whole))
        except ObjectUnavailableError:
            return None
        except (KeyError, TypeError, DecodeError) as error:
            raise ValueError("these objects were not made by fedgauge") from error
        self.remove(root)
        return content

    def remove(self, root: str) -> None:
        self.client.ConfirmMessageReceived(
            ConfirmMessageReceivedRequest(node=self.node, run_id=self.run, message_object_id=root)
        )
