"""FL-XGB's aggregation: keep every tree, and scale each site's leaves by its share of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedgauge.models.trees import forest
from fedgauge.records import Arrays
from fedgauge.store.tensors import as_array


@dataclass(frozen=True)
class WeightedBagging:
    """The global model is a forest for each round, so a site need only apply the newest.

    Flower's FedXgbBagging keeps one tree of each reply, and sums the sites instead of averaging.
    """

    trees: int
    inputs: int

    def problem(self, start: Arrays, update: Arrays) -> str | None:
        return forest.problem_with(update["trees"].tobytes(), self.trees, self.inputs)

    def merge(self, start: Arrays, updates: Sequence[Arrays], shares: Sequence[float]) -> Arrays:
        joined = forest.join([update["trees"].tobytes() for update in updates], shares)
        return {f"round-{len(start) + 1:04d}": as_array(joined)}


def rounds_of(model: Arrays) -> list[bytes]:
    return [model[name].tobytes() for name in sorted(model, key=lambda name: (len(name), name))]


def whole_forest(model: Arrays, base_score: float) -> bytes:
    """The global model as one XGBoost booster, in JSON."""
    return forest.join(rounds_of(model), [1.0] * len(model), base_score)
