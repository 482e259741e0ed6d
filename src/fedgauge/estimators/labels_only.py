"""`auto` for a model that comes with no release. Nothing but this site's labels can judge it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedgauge.estimators.auto import Auto
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.target import Target
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.records import FloatArray
from fedgauge.scores import Decisions, RiskScores


@dataclass(frozen=True)
class NoSource:
    """Stands in for a release's summary when nothing is known of the model from elsewhere."""


class LabelsOnly(Auto):
    """Gives no label-free estimate. The model's own outputs only help to weigh an audit."""

    def __init__(self, target: Target, source: NoSource) -> None:
        self.scores = target.scores

    def estimates(
        self, model: str, decisions: Decisions, metrics: Sequence[Metric]
    ) -> list[Estimate]:
        rows = [Estimate(estimator="auto", metric=metric.name) for metric in metrics]
        return [row.noting(needs_labels="without a release, it needs labels") for row in rows]

    def expected_outcomes(self, model: str, decisions: Decisions) -> FloatArray:
        if isinstance(self.scores, RiskScores):
            return self.scores.calibrated_risk
        return self.scores.probabilities(0)

    def objections(self) -> list[Message]:
        return []
