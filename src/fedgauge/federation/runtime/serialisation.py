"""A Flower message in protobuf, as a header and its content.

The two parts are kept apart so that content for several sites is serialised only once.
"""

import copy

from flwr.app import Message, RecordDict

from fedgauge.federation.runtime import flower_internals as flower


def header_of(message: Message) -> flower.ProtoMessage:
    """Return the message's metadata and any error, without its content."""
    header = copy.copy(message)
    if header.has_content():
        header.content = RecordDict()
    return flower.message_to_proto(header)


def content_to_bytes(content: RecordDict) -> bytes:
    """Serialise all of a message's records as one string of bytes."""
    return flower.recorddict_to_proto(content).SerializeToString()


def content_from_bytes(serialised: bytes) -> RecordDict:
    """Read what `content_to_bytes` wrote."""
    return flower.recorddict_from_proto(flower.ProtoRecordDict.FromString(serialised))


def message_from_bytes(serialised: bytes) -> Message:
    """Read a serialised message or header."""
    return flower.message_from_proto(flower.ProtoMessage.FromString(serialised))
