"""What an assessment needs of the estimators, whichever kind of scores it has."""

from typing import Protocol

from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Rows

FEWEST_CASES = 30


class Evaluation(Protocol):
    """One site's scores with the source summary. A stated prior describes `scores.ALL` only."""

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        """`audit` has a label, or -1, for each of `rows`."""

    def published(self) -> list[Estimate]:
        """The papers' estimates and the baselines, for the whole site."""

    def measure(self, rows: Rows, labels: IntArray) -> dict[str, dict[str, float]]:
        """By model and metric."""

    def too_few(self, n: int, auto: dict[str, Estimate]) -> str | None:
        """Why `n` cases are too few to say anything, if they are."""

    def label_worth(self, metric: str) -> float:
        """How many cases of this metric one label is worth."""

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        """For the labelled cases: the model's probability of an event, and whether it happened."""

    def prior_advice(self, auto: dict[str, Estimate]) -> str:
        """What stating the class mix would gain, if that is worth saying."""
