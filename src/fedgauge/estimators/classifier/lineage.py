"""Which site and round each checkpoint came from."""

from typing import Self

import numpy as np

from fedgauge.estimators.results import GLOBAL
from fedgauge.records import Counts, IntArray, Record

GLOBAL_CLIENT = -1
MOST_CHECKPOINTS = 50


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

    def ensemble(self, most: int) -> IntArray:
        """Those of the newest from the later half of training. Of unrelated models, all."""
        if not self.federated:
            return self.local
        rounds, newest = np.unique(self.round[self.local]), self.newest(most)
        later = self.round[newest] >= (rounds[len(rounds) // 2] if len(rounds) else 0)
        return newest[later | (self.client[newest] == GLOBAL_CLIENT)]
