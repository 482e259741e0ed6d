"""What an assessment needs of the estimators, whichever kind of scores it has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from fedgauge.assessment.checks.check import Check
from fedgauge.estimators.results import Estimate
from fedgauge.messages import Message
from fedgauge.metrics.definitions import Metric
from fedgauge.metrics.forecasts import Forecasts
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Decisions, Rows

FEWEST_CASES = 30


@dataclass(frozen=True)
class Basis:
    """What a verdict on some `rows` of a site rests on."""

    rows: Rows
    best: Mapping[str, Estimate]  # of the global model, by metric
    labels: IntArray  # -1 where unknown
    complete: bool  # then `best` is measured
    labels_alone: Mapping[str, float]

    @property
    def n(self) -> int:
        return len(self.labels)

    @property
    def known(self) -> IntArray:
        return self.labels[self.labels >= 0]


@dataclass(frozen=True)
class Requirement:
    """A user's minimum or, with a `rival`, the value that so trivial a rule would reach."""

    metric: Metric
    least: float
    rival: str = ""
    code: str = "no_better_than_constant"


class Evaluation(Protocol):
    """One site's scores with the source summary. A stated prior describes `scores.ALL` only."""

    metrics: list[Metric]
    decisions: dict[str, Decisions]  # by model

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        """`audit` has a label, or -1, for each of `rows`."""

    def published(self) -> list[Estimate]:
        """The papers' estimates and the baselines, for the whole site."""

    def too_few(self, basis: Basis) -> Message | None:
        """Why these cases can show nothing, if they cannot."""

    def rivals(self, basis: Basis, minimum: Mapping[str, float]) -> Iterator[Requirement | Message]:
        """What the model must beat whatever the minimum is. A notice says that it does not."""

    def doubt(self, basis: Basis) -> Message | None:
        """Why even an interval that clears every minimum cannot be taken at its word."""

    def remarks(self, basis: Basis) -> Iterator[Message]:
        """What else a reader of the whole site's verdict should know."""

    def checks(self, auto: Mapping[str, Estimate]) -> Iterator[Check]:
        """What the scores themselves show about the data, and about a stated prior."""

    def label_worth(self, metric: str) -> float:
        """How many cases of this metric one label is worth."""

    def risks(self) -> Forecasts | None:
        """Of the positive class, where there is one."""

    def outcomes(self, labels: IntArray) -> IntArray:
        """1 for the positive class, 0 for the other, and -1 where unknown."""

    def expected_outcomes(self) -> list[FloatArray]:
        """Each case's chance of it without labels, if the site's level is usual, low and high."""

    def elsewhere(self, metric: str) -> list[float]:
        """One of `FORECAST_METRICS`, at each known site."""

    def probabilities(self) -> FloatArray:
        """Calibrated, of shape (n_cases, n_classes)."""

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        """For the labelled cases: the model's probability of an event, and whether it happened."""
