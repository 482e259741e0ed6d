"""What the checkpoints said about one set of cases, and where each checkpoint came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.estimators.results import GLOBAL
from fedgauge.records import Counts, FloatArray, IntArray, Record

GLOBAL_CLIENT = -1
MOST_CHECKPOINTS = 50


def log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(logits: FloatArray) -> FloatArray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class ClassScores:
    """M checkpoints' predicted classes for n cases. Logits are fetched a checkpoint at a time."""

    preds: IntArray
    classes: int
    fetch: Callable[[int], FloatArray] | None = None

    @classmethod
    def of_logits(cls, fetch: Callable[[int], FloatArray], models: int) -> Self:
        classes = fetch(0).shape[1]
        small = np.min_scalar_type(classes)
        preds = np.stack([fetch(index).argmax(axis=1).astype(small) for index in range(models)])
        return cls(preds, classes, fetch)

    @property
    def n(self) -> int:
        return int(self.preds.shape[1])

    @property
    def has_logits(self) -> bool:
        return self.fetch is not None

    def logits(self, index: int) -> FloatArray:
        assert self.fetch is not None
        return self.fetch(index).astype(np.float64)

    def cases(self, rows: IntArray) -> "ClassScores":
        if np.array_equal(rows, np.arange(self.n)):
            return self
        fetch = self.fetch
        subset = None if fetch is None else lambda index: fetch(index)[rows]
        return ClassScores(self.preds.take(rows, axis=1), self.classes, subset)


class Lineage(Record):
    """Each checkpoint's client and round. Client -1 is the global model.

    Models that were not trained together are each their own client, and not `federated`.
    """

    client: Counts
    round: Counts
    federated: bool = True

    @classmethod
    def unrelated(cls, models: int) -> Self:
        return cls(client=np.arange(models), round=np.ones(models), federated=False)

    @property
    def local(self) -> IntArray:
        """Every checkpoint but the global model's."""
        return np.flatnonzero(self.client != GLOBAL_CLIENT)

    def evaluated(self) -> dict[str, int]:
        """The checkpoints to report on, by name: each client's last, then the global model."""
        last = {}
        for client in sorted(set(self.client.tolist()), key=lambda c: (c == GLOBAL_CLIENT, c)):
            own = np.flatnonzero(self.client == client)
            name = GLOBAL if client == GLOBAL_CLIENT else str(client)
            last[name] = int(own[self.round[own].argmax()])
        return last

    def newest(self, most: int) -> IntArray:
        """At most `most`: the global model, then the clients' from the last round back."""
        first = [index for model, index in self.evaluated().items() if model == GLOBAL]
        rest = self.local[np.lexsort((self.client[self.local], -self.round[self.local]))]
        return np.sort(np.array([*first, *rest][:most]))

    def committee(self, most: int) -> IntArray:
        """Those of the newest from the later half of training. Unrelated models all sit."""
        if not self.federated:
            return self.local
        rounds, newest = np.unique(self.round[self.local]), self.newest(most)
        later = self.round[newest] >= (rounds[len(rounds) // 2] if len(rounds) else 0)
        return newest[later | (self.client[newest] == GLOBAL_CLIENT)]
