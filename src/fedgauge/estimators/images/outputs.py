"""What the checkpoints said about one set of cases, and where each checkpoint came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.estimators.results import GLOBAL
from fedgauge.records import Counts, FloatArray, IntArray, Record

GLOBAL_CLIENT = -1


def log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(logits: FloatArray) -> FloatArray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Outputs:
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

    def cases(self, rows: IntArray) -> "Outputs":
        fetch = self.fetch
        subset = None if fetch is None else lambda index: fetch(index)[rows]
        return Outputs(self.preds[:, rows], self.classes, subset)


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

    def judged(self) -> dict[str, int]:
        """The checkpoints to report on, by name: each client's last, then the global model."""
        last = {}
        for client in sorted(set(self.client.tolist()), key=lambda c: (c == GLOBAL_CLIENT, c)):
            own = np.flatnonzero(self.client == client)
            name = GLOBAL if client == GLOBAL_CLIENT else str(client)
            last[name] = int(own[self.round[own].argmax()])
        return last

    def newest(self, most: int) -> IntArray:
        """The judged checkpoints, and the latest of the others while they number under `most`."""
        judged = list(self.judged().values())
        others = np.setdiff1d(self.local, judged)
        others = others[np.lexsort((self.client[others], -self.round[others]))]
        return np.sort(np.concatenate([judged, others[: max(most - len(judged), 0)]]))
