"""The client and training round that each checkpoint came from."""

from typing import Self

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.results import GLOBAL
from fedgauge.records import Counts, IntArray, Record

GLOBAL_CLIENT = -1  # the client number of the global (averaged) model
MOST_CHECKPOINTS = 50  # the ensemble of a predictions file draws on this many of the newest


@declares("The client and round of each checkpoint.")
class Lineage(Record):
    """The origin of each checkpoint.

    Attributes
    ----------
    client : ndarray of shape (n_checkpoints,)
        The client (federation site) that trained it, or `GLOBAL_CLIENT`.
    round : ndarray of shape (n_checkpoints,)
        The round of federated training in which it was saved.
    federated : bool
        False for models that were not trained together. Each of those is its own client.
    """

    client: Counts
    round: Counts
    federated: bool = True

    @classmethod
    def unrelated(cls, models: int) -> Self:
        """Describe a number of models that were trained independently."""
        return cls(client=np.arange(models), round=np.ones(models), federated=False)

    @classmethod
    def single(cls) -> Self:
        """Describe one model, of which no other checkpoint is known."""
        return cls(client=np.array([GLOBAL_CLIENT]), round=np.ones(1))

    @property
    def local(self) -> IntArray:
        """The indices of the clients' checkpoints: all but those of the global model."""
        return np.flatnonzero(self.client != GLOBAL_CLIENT)

    def evaluated(self) -> dict[str, int]:
        """Map the name of each model to report on to the index of its last checkpoint.

        The clients come first, in order, and the global model last.
        """
        clients = sorted(set(self.client.tolist()), key=lambda c: (c == GLOBAL_CLIENT, c))
        last = {}
        for client in clients:
            checkpoints = np.flatnonzero(self.client == client)
            name = GLOBAL if client == GLOBAL_CLIENT else str(client)
            last[name] = int(checkpoints[self.round[checkpoints].argmax()])
        return last

    def newest(self, most: int) -> IntArray:
        """Return the sorted indices of up to `most` checkpoints.

        The final global model is chosen first, and then the clients' from the last round back.
        """
        final_global = [index for model, index in self.evaluated().items() if model == GLOBAL]
        local = self.local
        latest_first = local[np.lexsort((self.client[local], -self.round[local]))]
        by_priority = [*final_global, *latest_first]
        return np.sort(np.array(by_priority[:most]))

    def ensemble(self, most: int) -> IntArray:
        """Return the indices of the members of the ensemble that `auto` uses.

        They are those of `newest(most)` that come from the later half of training, with the global
        model. Independently trained models are all members.
        """
        if not self.federated:
            return self.local
        rounds = np.unique(self.round[self.local])
        middle_round = rounds[len(rounds) // 2] if len(rounds) else 0
        newest = self.newest(most)
        is_late = self.round[newest] >= middle_round
        is_global = self.client[newest] == GLOBAL_CLIENT
        return newest[is_late | is_global]
