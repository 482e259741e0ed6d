"""Uploading and downloading a message's content through the SuperLink's object store.

Flower makes an object of each record and two of each array, and every object costs a call at
each hop. Here content is serialised whole: into one root object or, if it is large, into a few
pieces that the root lists.
"""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self, cast

from flwr.app import ConfigRecord, Message, RecordDict
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime import serialisation

PIECE_BYTES = 4 * 2**20  # docs/hospital-it.md asks proxies to carry a call of 5 MB
_INLINE_BYTES = 256 * 2**10  # content up to this size travels in the root, which saves a call


class UploadError(Exception):
    """The SuperLink did not store an object."""


class DownloadError(Exception):
    """A message's content will never arrive, because it was withdrawn or has expired."""


@dataclass
class Outgoing:
    """Messages in the form that the SuperLink takes.

    The sender first announces the `headers` and `trees`, and then uploads the `objects`.
    """

    headers: list[flower.ProtoMessage] = field(default_factory=list)
    trees: list[flower.ObjectTree] = field(default_factory=list)
    objects: dict[str, bytes] = field(default_factory=dict)  # by id; a root follows its pieces

    @classmethod
    def of(cls, messages: Sequence[Message]) -> Self:
        """Serialise messages. Consecutive messages with the same content share its pieces."""
        outgoing = cls()
        previous_content = None
        inline = b""
        piece_ids: list[str] = []
        for message in messages:
            if message.has_error():  # Flower's own encoding, so that any app can read a refusal
                outgoing._add_message(message, root=message, piece_ids=[])
                continue
            if message.content is not previous_content:
                previous_content = message.content
                inline, piece_ids = outgoing._add_content(message.content)
            # A message's id is its root's hash, so the random "id" keeps equal messages apart.
            root = ConfigRecord({"id": uuid.uuid4().hex, "bytes": inline, "pieces": piece_ids})
            outgoing._add_message(message, root, piece_ids)
        return outgoing

    def _add_content(self, content: RecordDict) -> tuple[bytes, list[str]]:
        """Return the bytes to put in the root and the ids of the pieces. One of them is empty."""
        serialised = serialisation.content_to_bytes(content)
        if len(serialised) <= _INLINE_BYTES:
            return serialised, []
        piece_ids = []
        for start in range(0, len(serialised), PIECE_BYTES):
            piece = ConfigRecord({"at": start, "bytes": serialised[start : start + PIECE_BYTES]})
            piece_ids.append(self._add_object(piece))
        return b"", piece_ids

    def _add_message(
        self, message: Message, root: Message | ConfigRecord, piece_ids: list[str]
    ) -> None:
        root_id = self._add_object(root)
        header = serialisation.header_of(message)
        header.metadata.message_id = root_id
        self.headers.append(header)
        children = [flower.ObjectTree(object_id=piece_id) for piece_id in piece_ids]
        self.trees.append(flower.ObjectTree(object_id=root_id, children=children))

    def _add_object(self, item: Message | ConfigRecord) -> str:
        object_id = item.object_id
        self.objects[object_id] = item.deflate()
        return object_id


@dataclass(frozen=True)
class ObjectStore:
    """One run's objects at the SuperLink, as `node` reaches them through `client`."""

    client: flower.FleetHttpClient | flower.RuntimeHttpClient
    node: flower.ProtoNode
    run_id: int

    def push(self, outgoing: Outgoing, wanted_ids: Collection[str], session_id: str) -> None:
        """Upload the objects that the SuperLink asked for, or raise UploadError."""
        for object_id, content in outgoing.objects.items():
            if object_id not in wanted_ids:
                continue
            request = flower.PushObjectRequest(
                node=self.node,
                run_id=self.run_id,
                object_id=object_id,
                object_content=content,
                session_id=session_id,
            )
            if not self.client.PushObject(request).stored:
                raise UploadError(f"the object {object_id} was not stored")

    def pull(self, message_id: str) -> RecordDict | None:
        """Download a message's content, and then delete it at the SuperLink.

        Returns None while the sender is still uploading. Raises DownloadError if the message was
        withdrawn, and ValueError if it is unreadable.
        """
        try:
            root = self._pull_object(message_id)
            if root is None:
                return None
            parts = [root["bytes"]]
            for piece_id in cast(list[str], root["pieces"]):
                piece = self._pull_object(piece_id)
                if piece is None:
                    return None
                parts.append(piece["bytes"])
            content = serialisation.content_from_bytes(b"".join(cast(list[bytes], parts)))
        except (KeyError, TypeError, DecodeError) as error:
            raise ValueError("these objects were not made by fedgauge") from error
        self.remove(message_id)
        return content

    def remove(self, message_id: str) -> None:
        """Delete a message's objects."""
        request = flower.ConfirmMessageReceivedRequest(
            node=self.node, run_id=self.run_id, message_object_id=message_id
        )
        self.client.ConfirmMessageReceived(request)

    def _pull_object(self, object_id: str) -> ConfigRecord | None:
        """Return an object, or None if it has been announced but not yet uploaded."""
        request = flower.PullObjectRequest(node=self.node, run_id=self.run_id, object_id=object_id)
        response = self.client.PullObject(request)
        if not response.object_found:
            raise DownloadError(f"the object {object_id} was not found")
        if not response.object_available:
            return None
        return ConfigRecord.inflate(response.object_content)
