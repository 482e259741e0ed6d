"""The local runtime: the same ServerApp and ClientApp, with no server between them.

Flower's simulation engine is not used. It is deprecated, and brings Ray, which makes network calls.
"""

import ctypes
import itertools
import platform
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import joblib
from flwr.app import Context, Message, RecordDict, UserConfig
from flwr.clientapp import ClientApp

from fedgauge.federation import client_app, server_app
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime import serialisation
from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.base_grid import BaseGrid, set_task_identity
from fedgauge.parameters.study import Track
from fedgauge.store.sites import SiteStores

_TASK_ID = 1
_RUN_ID = 1
_COORDINATOR_NODE = 1

# Options of glibc's mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def _reuse_freed_memory() -> None:
    """Make glibc keep a network's large buffers for reuse, which avoids page faults in a worker."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def _deliver(header: bytes, content: bytes, config: UserConfig, app: ClientApp | None) -> bytes:
    """Hand a serialised message to a node's ClientApp, and return its serialised reply."""
    message = serialisation.message_from_bytes(header)
    message.content = serialisation.content_from_bytes(content)
    node_id = message.metadata.dst_node_id
    context = Context(_RUN_ID, node_id, node_config=config, state=RecordDict(), run_config={})
    set_task_identity(_TASK_ID, _RUN_ID, node_id)
    try:
        reply = (app or client_app.app)(message, context)
    finally:
        set_task_identity(_TASK_ID, _RUN_ID, _COORDINATOR_NODE)
    return flower.message_to_proto(reply).SerializeToString()


class LocalGrid(BaseGrid):
    """A Grid that calls the ClientApp itself. Requests and replies are serialised, as if deployed.

    Parameters
    ----------
    nodes : mapping
        Each node's configuration, by node id.
    workers : int
        How many single-threaded processes share the steps that carry a model.
    app : ClientApp, optional
        By default, fedgauge's own.
    """

    def __init__(
        self, nodes: Mapping[int, UserConfig], workers: int = 1, app: ClientApp | None = None
    ) -> None:
        self._nodes = nodes
        self._workers = workers
        self._app = app
        self._run = flower.Run.create_empty(_RUN_ID)
        self._pending: dict[str, Message] = {}
        self._counter = itertools.count()
        set_task_identity(_TASK_ID, _RUN_ID, _COORDINATOR_NODE)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._nodes)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        pushed = {str(next(self._counter)): message for message in messages}
        self._pending.update(pushed)
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        """Run the ClientApp on these messages, and yield the replies in the same order."""
        messages = {message_id: self._pending.pop(message_id) for message_id in message_ids}
        workers = self._workers if _worth_parallelising(messages.values()) else 1
        calls = (
            joblib.delayed(_deliver)(header, content, config, self._app)
            for header, content, config in self._serialise(messages)
        )
        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=_reuse_freed_memory
        ):
            replies = joblib.Parallel(workers, return_as="generator", max_nbytes=None)(calls)
        for reply in replies:
            yield serialisation.message_from_bytes(reply)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))

    def _serialise(
        self, messages: Mapping[str, Message]
    ) -> Iterator[tuple[bytes, bytes, UserConfig]]:
        """Yield each message's header and content, and the configuration of its node."""
        previous_content = None
        content = b""
        for message_id, message in messages.items():
            if message.content is not previous_content:  # shared content is serialised once
                previous_content = message.content
                content = serialisation.content_to_bytes(message.content)
            header = serialisation.header_of(message)
            header.metadata.message_id = message_id
            yield header.SerializeToString(), content, self._nodes[message.metadata.dst_node_id]


def _worth_parallelising(messages: Collection[Message]) -> bool:
    """Only steps that carry a model, to train or to predict, take long enough to need workers."""
    records = (record for message in messages for record in message.content.array_records.values())
    return len(messages) > 1 and any(len(record) > 0 for record in records)


class LocalRuntime(Runtime):
    """Runs tasks on this machine, with one node for each site's store.

    Parameters
    ----------
    track : {"ehr", "images"}
        The track that the stores belong to.
    stores : SiteStores
        The sites' stores, by name.
    workers : int
        How many sites may train or predict at once.
    """

    def __init__(self, track: Track, stores: SiteStores, workers: int = 1) -> None:
        self.track = track
        self.stores = stores
        self.workers = workers

    def run_server_app(self, job: Path) -> None:
        nodes: dict[int, UserConfig] = {
            node_id: {self.track: str(store.path.resolve()), "local": True}
            for node_id, store in enumerate(self.stores.values(), start=_COORDINATOR_NODE + 1)
        }
        context = Context(
            run_id=_RUN_ID,
            node_id=_COORDINATOR_NODE,
            node_config={},
            state=RecordDict(),
            run_config={"job": str(job)},
        )
        server_app.app(LocalGrid(nodes, self.workers), context)
