"""FedAgree for someone else's Flower app: keep the clients' checkpoints, then predict with them."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp import strategy as message_api_strategies
from flwr.serverapp.strategy import Strategy
from numpy.typing import ArrayLike

from fedgauge.errors import InputError
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.inputs.predictions import read_predictions
from fedgauge.records import Arrays
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.files import atomic_file
from fedgauge.store.overwriting import is_predictions_file, require_replaceable


class KeepCheckpoints(Strategy):
    """Wrap a Flower strategy, and save each client's and the global weights every round.

    Parameters
    ----------
    strategy : flwr.serverapp.strategy.Strategy
        Any strategy of the Message API. Its messages and its aggregation are not changed. If it
        overrides `start`, that method is not called.
    folder : path
        Where to save the checkpoints. It must not hold any yet.
    client_key : str, optional
        A metric in each reply that gives the client's number, such as "partition-id". By default
        clients are numbered in order of their node ids.

    Raises
    ------
    InputError
        If the strategy is a legacy one, from `flwr.server.strategy`, or if the folder holds
        checkpoints.

    Examples
    --------
    >>> from flwr.serverapp.strategy import FedAvg
    >>> strategy = fedgauge.KeepCheckpoints(FedAvg(), "checkpoints")
    >>> isinstance(strategy, Strategy)  # so start it as any other: strategy.start(grid, arrays)
    True
    """

    def __init__(
        self, strategy: Strategy, folder: str | PathLike[str], *, client_key: str | None = None
    ) -> None:
        _require_message_api(strategy)
        self.strategy = strategy
        self._folder = CheckpointFolder(Path(folder))
        self._client_key = client_key
        self._client_numbers: dict[int, int] = {}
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
                record = next(iter(reply.content.array_records.values()))
                self._save(record, server_round, self._client_number(reply))
        arrays, metrics = self.strategy.aggregate_train(server_round, replies)
        if arrays:
            self._save(arrays, server_round, GLOBAL_CLIENT)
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

    def _client_number(self, reply: Message) -> int:
        if self._client_key is None:
            next_number = len(self._client_numbers)
            return self._client_numbers.setdefault(reply.metadata.src_node_id, next_number)
        for metrics in reply.content.metric_records.values():
            number = metrics.get(self._client_key)
            if isinstance(number, int):
                return number
        raise InputError(
            f'A client\'s reply has no integer metric "{self._client_key}". Add it to the '
            "reply's MetricRecord, or leave out client_key."
        )

    def _save(self, record: ArrayRecord, server_round: int, client: int) -> None:
        arrays = {name: array.numpy() for name, array in record.items()}
        self._folder.write(
            arrays, round=server_round, client=client, run="kept", order=list(arrays)
        )


def _require_message_api(strategy: object) -> None:
    """Refuse anything else now. Flower would fail on it only after the run has started."""
    if isinstance(strategy, Strategy):
        return
    if isinstance(strategy, type):
        raise InputError(
            f"KeepCheckpoints was given the class {strategy.__name__}, but needs an instance of a "
            "strategy from flwr.serverapp.strategy, such as FedAvg()."
        )
    name = type(strategy).__name__
    if not hasattr(strategy, "configure_fit"):  # the legacy name of configure_train
        raise InputError(
            f"KeepCheckpoints was given an object of type {name}, but needs a strategy from "
            "flwr.serverapp.strategy, such as FedAvg()."
        )
    if name in message_api_strategies.__all__:
        replacement = f"flwr.serverapp.strategy.{name}"
    else:
        replacement = "a subclass of flwr.serverapp.strategy.Strategy"
    raise InputError(
        f"KeepCheckpoints cannot wrap {name}, which is a legacy strategy (flwr.server.strategy). "
        f"Use {replacement}, from Flower's Message API, and run it with "
        "strategy.start(grid, initial_arrays). The ClientApp then needs an @app.train() function "
        "in place of fit()."
    )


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
    class_names: Sequence[str] | None = None,
    id_features: ArrayLike | None = None,
    ood_features: ArrayLike | None = None,
    force: bool = False,
) -> None:
    """Write a predictions file from a folder that `KeepCheckpoints` filled.

    Parameters
    ----------
    path, checkpoints : path
        The .npz file to write, and the folder of checkpoints.
    predict : callable
        ``predict(arrays, data)`` gives one checkpoint's logits, of shape (n_cases, n_classes).
    id_data, ood_data : object
        The validation cases and the target's, in whatever form `predict` takes.
    id_labels, id_client : array-like of shape (n_id_cases,)
        Each validation case's class and, optionally, its client.
    ood_labels : array-like of shape (n_ood_cases,), optional
        The target's classes. They are used only for the ``truth`` column of the results.
    class_names : sequence of str, optional
        In the order of the logits.
    id_features, ood_features : array-like of shape (n_cases, n_features), optional
        Each case's features from a fixed encoder, in which a new kind of image shows.
    force : bool, default False
        Replace a file at `path` that is not a predictions file.

    Examples
    --------
    A folder with one checkpoint stands in for a training here.

    >>> _ = CheckpointFolder(Path("kept")).write({"w": np.eye(2)}, round=1, client=0, run="")
    >>> def predict(arrays, x):
    ...     return x @ arrays["w"].numpy()
    >>> x = np.array([[1.0, 0], [0, 1], [2, 1]])
    >>> cases = {"id_data": x, "id_labels": [0, 1, 0], "ood_data": x}
    >>> fedgauge.write_predictions("p.npz", "kept", predict, **cases)
    >>> np.load("p.npz")["ood_logits"].shape
    (1, 3, 2)
    """
    require_replaceable(Path(path), is_predictions_file, force, [checkpoints])
    folder = CheckpointFolder(Path(checkpoints))
    saved = [folder.about(name) for name in folder]  # in order of round
    client_models = [checkpoint for checkpoint in saved if checkpoint.client != GLOBAL_CLIENT]
    global_models = [checkpoint for checkpoint in saved if checkpoint.client == GLOBAL_CLIENT]
    used = client_models + global_models[-1:]
    if not used:
        raise InputError(f"{checkpoints}: holds no checkpoint. Train with KeepCheckpoints first.")
    id_logits = []
    ood_logits = []
    for checkpoint in used:
        arrays = folder[checkpoint.name]
        record = ArrayRecord({name: Array(arrays[name]) for name in checkpoint.order or arrays})
        id_logits.append(np.asarray(predict(record, id_data), dtype=np.float32))
        ood_logits.append(np.asarray(predict(record, ood_data), dtype=np.float32))
    predictions = {
        "id_logits": id_logits,
        "id_labels": id_labels,
        "id_client": id_client,
        "ood_logits": ood_logits,
        "ood_labels": ood_labels,
        "class_names": None if class_names is None else [str(name) for name in class_names],
        "id_features": id_features,
        "ood_features": ood_features,
        "client": [checkpoint.client for checkpoint in used],
        "round": [checkpoint.round for checkpoint in used],
    }
    read_predictions(predictions)  # validates them before anything is written
    contents: Arrays = {
        name: np.asarray(value) for name, value in predictions.items() if value is not None
    }
    with atomic_file(Path(path)) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **contents)
