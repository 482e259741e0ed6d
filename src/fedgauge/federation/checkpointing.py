"""FedAgree for someone else's Flower app: keep the clients' checkpoints, then predict with them."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy
from numpy.typing import ArrayLike

from fedgauge.errors import InputError
from fedgauge.estimators.classifier.outputs import GLOBAL_CLIENT
from fedgauge.inputs.predictions import read_predictions
from fedgauge.records import Arrays
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.files import atomic_file


class KeepCheckpoints(Strategy):
    """Wraps any Message API strategy, and saves each client's and the global weights every round.

    Clients are numbered in order of their node ids. If their replies carry their own numbers in a
    metric, such as "partition-id", name it as `client_key`.
    """

    def __init__(
        self, strategy: Strategy, folder: str | PathLike[str], *, client_key: str | None = None
    ) -> None:
        self.strategy = strategy
        self._folder = CheckpointFolder(Path(folder))
        self._client_key = client_key
        self._numbers: dict[int, int] = {}
        if len(self._folder):
            raise InputError(
                f"{folder}: holds checkpoints already. Choose another folder, or empty it."
            )

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self.strategy.configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        replies = list(replies)
        for reply in sorted(replies, key=lambda reply: reply.metadata.src_node_id):
            if reply.has_content() and reply.content.array_records:
                self._keep(
                    next(iter(reply.content.array_records.values())),
                    server_round,
                    self._client(reply),
                )
        arrays, metrics = self.strategy.aggregate_train(server_round, replies)
        if arrays:
            self._keep(arrays, server_round, GLOBAL_CLIENT)
        return arrays, metrics

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self.strategy.configure_evaluate(server_round, arrays, config, grid)

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        return self.strategy.aggregate_evaluate(server_round, replies)

    def summary(self) -> None:
        self.strategy.summary()

    def _client(self, reply: Message) -> int:
        if self._client_key is None:
            return self._numbers.setdefault(reply.metadata.src_node_id, len(self._numbers))
        for metrics in reply.content.metric_records.values():
            if isinstance(number := metrics.get(self._client_key), int):
                return number
        raise InputError(
            f'A client\'s reply has no whole-numbered metric "{self._client_key}" (client_key).'
        )

    def _keep(self, record: ArrayRecord, number: int, client: int) -> None:
        arrays = {name: array.numpy() for name, array in record.items()}
        self._folder.write(arrays, round=number, client=client, run="kept", order=list(arrays))


def write_predictions(
    path: str | PathLike[str],
    checkpoints: str | PathLike[str],
    predict: Callable[[ArrayRecord, Any], ArrayLike],
    *,
    id_data: Any,
    id_labels: ArrayLike,
    ood_data: Any,
    ood_labels: ArrayLike | None = None,
    id_client: ArrayLike | None = None,
) -> None:
    """Write a predictions file from a folder that `KeepCheckpoints` filled.

    `predict(arrays, data)` returns one checkpoint's logits, of shape (cases, classes).
    """
    folder = CheckpointFolder(Path(checkpoints))
    found = [folder.about(name) for name in folder]
    kept = [c for c in found if c.client != GLOBAL_CLIENT] + [
        c for c in found if c.client == GLOBAL_CLIENT
    ][-1:]
    if not kept:
        raise InputError(f"{checkpoints}: holds no checkpoint. Train with KeepCheckpoints first.")
    inside, outside = [], []
    for checkpoint in kept:
        arrays = folder[checkpoint.name]
        record = ArrayRecord({name: Array(arrays[name]) for name in checkpoint.order or arrays})
        inside.append(np.asarray(predict(record, id_data), dtype=np.float32))
        outside.append(np.asarray(predict(record, ood_data), dtype=np.float32))
    given = {
        "id_logits": inside,
        "id_labels": id_labels,
        "id_client": id_client,
        "ood_logits": outside,
        "ood_labels": ood_labels,
        "client": [c.client for c in kept],
        "round": [c.round for c in kept],
    }
    read_predictions(given)
    contents: Arrays = {
        name: np.asarray(value) for name, value in given.items() if value is not None
    }
    with atomic_file(Path(path)) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **contents)
