"""The local runtime: the same two apps, with no server between them.

Flower's simulation engine is not used. It is deprecated, and brings Ray, which makes network calls.
"""

import ctypes
import itertools
import platform
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import joblib
from flwr.app import Context, Message, RecordDict, UserConfig
from flwr.app.message import make_message
from flwr.clientapp import ClientApp
from flwr.common.serde import (
    message_from_proto,
    message_to_proto,
    recorddict_from_proto,
    recorddict_to_proto,
)
from flwr.common.serde_utils import metadata_from_proto, metadata_to_proto
from flwr.proto.message_pb2 import Message as ProtoMessage
from flwr.proto.message_pb2 import Metadata as ProtoMetadata
from flwr.proto.recorddict_pb2 import RecordDict as ProtoRecordDict
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from fedgauge.federation import client_app, server_app
from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.base_grid import BaseGrid
from fedgauge.parameters import Track
from fedgauge.store.sites import SiteStores

_RUN_ID, _COORDINATOR = 1, 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def _identify(node: int) -> None:
    TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, _RUN_ID, node


def _keep_freed_memory() -> None:
    """In a worker, have glibc reuse a network's large buffers, and not fault them in each time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)
        mallopt(_M_TRIM_THRESHOLD, 1 << 28)


def deliver(metadata: bytes, content: bytes, config: UserConfig, app: ClientApp | None) -> bytes:
    """Hand a serialised message to a node's ClientApp, and return its serialised reply."""
    message = make_message(
        metadata_from_proto(ProtoMetadata.FromString(metadata)),
        recorddict_from_proto(ProtoRecordDict.FromString(content)),
    )
    node = message.metadata.dst_node_id
    _identify(node)
    try:
        reply = (app or client_app.app)(message, Context(_RUN_ID, node, config, RecordDict(), {}))
    finally:
        _identify(_COORDINATOR)
    return bytes(message_to_proto(reply).SerializeToString())


class LocalGrid(BaseGrid):
    """Calls the ClientApp for each message, which is serialised both ways as a network would need.

    With several `workers`, steps that train or predict run in as many single-threaded processes.
    """

    def __init__(
        self, nodes: Mapping[int, UserConfig], workers: int = 1, app: ClientApp | None = None
    ) -> None:
        self._nodes, self._workers, self._app = nodes, workers, app
        self._run = Run.create_empty(_RUN_ID)
        self._pending: dict[str, Message] = {}
        self._ids = map(str, itertools.count())
        _identify(_COORDINATOR)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._nodes)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        pushed = dict(zip(self._ids, messages, strict=False))
        self._pending |= pushed
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        messages = {name: self._pending.pop(name) for name in message_ids}
        heavy = any(
            len(record) for m in messages.values() for record in m.content.array_records.values()
        )
        workers = self._workers if heavy and len(messages) > 1 else 1
        calls = (joblib.delayed(deliver)(*parts, self._app) for parts in self._serialised(messages))
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=_keep_freed_memory
        ):
            replies = joblib.Parallel(workers, return_as="generator", max_nbytes=None)(calls)
        for reply in replies:
            yield message_from_proto(ProtoMessage.FromString(reply))

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))

    def _serialised(
        self, messages: Mapping[str, Message]
    ) -> Iterator[tuple[bytes, bytes, UserConfig]]:
        """Content that goes to several nodes is serialised once."""
        last, content = None, b""
        for name, message in messages.items():
            if message.content is not last:
                last = message.content
                content = recorddict_to_proto(last).SerializeToString()
            metadata = metadata_to_proto(message.metadata)
            metadata.message_id = name
            yield metadata.SerializeToString(), content, self._nodes[metadata.dst_node_id]


class LocalRuntime(Runtime):
    """Every store is a node."""

    def __init__(self, track: Track, stores: SiteStores, workers: int = 1) -> None:
        self.track, self.stores, self.workers = track, stores, workers

    def run_server_app(self, job: Path) -> None:
        nodes: dict[int, UserConfig] = {
            node: {self.track: str(store.path.resolve()), "local": True}
            for node, store in enumerate(self.stores.values(), start=_COORDINATOR + 1)
        }
        context = Context(_RUN_ID, _COORDINATOR, {}, RecordDict(), {"job": str(job)})
        server_app.app(LocalGrid(nodes, self.workers), context)
