"""FL-XGB's aggregation: keep every tree, and scale each site's leaves by its share of the rows.

The global model is a dictionary with one forest for each round, so a site needs to receive and
apply only the newest. Each forest is XGBoost's JSON, held as an array of bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from fedgauge.models.trees import forest
from fedgauge.records import Arrays
from fedgauge.store.tensors import as_array


@dataclass(frozen=True)
class WeightedBagging:
    """The aggregation strategy of FL-XGB, which averages the sites' margins.

    Flower's `FedXgbBagging` does not serve: it keeps only one tree of each reply, and adds the
    sites' margins instead of averaging them.

    Attributes
    ----------
    trees : int
        The number of trees that each site must send in a round.
    inputs : int
        The number of the model's input features.
    """

    trees: int
    inputs: int

    def problem(self, start: Arrays, update: Arrays) -> str | None:
        """Return the reason why a site's `update` is invalid, or None if it is valid."""
        return forest.problem_with(update["trees"].tobytes(), self.trees, self.inputs)

    def merge(self, start: Arrays, updates: Sequence[Arrays], shares: Sequence[float]) -> Arrays:
        """Join the sites' trees, weighted by `shares`, into this round's addition to `start`."""
        joined = forest.join([update["trees"].tobytes() for update in updates], shares)
        this_round = len(start) + 1
        return {f"round-{this_round:04d}": as_array(joined)}


def rounds_of(model: Arrays) -> list[bytes]:
    """Return the global model's forests, in the order of their rounds."""
    names = sorted(model, key=lambda name: (len(name), name))  # round-10000 follows round-9999
    return [model[name].tobytes() for name in names]


def whole_forest(model: Arrays, base_score: float) -> bytes:
    """Join the global model's forests into the JSON of one XGBoost booster with this base score."""
    return forest.join(rounds_of(model), [1.0] * len(model), base_score)
