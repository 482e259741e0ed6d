"""What a review board asks besides the minimums: are the risks right, and does acting help?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from fedgauge.assessment.evaluation import Basis, Evaluation
from fedgauge.assessment.usefulness import DecisionCurve, measured_workload, workload
from fedgauge.estimators.forecasts import forecast_estimates, net_benefit_from_ppv, unmeasured
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.forecasts import FORECAST_METRICS, Forecasts


def forecast_rows(
    evaluation: Evaluation, basis: Basis, auto: Mapping[str, Estimate]
) -> list[Estimate]:
    """`FORECAST_METRICS`, where there is a positive class. Complete labels add `measured` rows."""
    if (risks := evaluation.risks()) is None:
        return []
    rows = {metric: unmeasured(metric, evaluation.elsewhere(metric)) for metric in FORECAST_METRICS}
    own, outcomes = (
        Forecasts(risks.log_odds[basis.rows], risks.threshold),
        evaluation.outcomes(basis.labels),
    )
    if len(basis.known) > 1 and not basis.complete:
        rows = {row.metric: row for row in forecast_estimates(own, outcomes, "auto")}
    if "ppv" in auto:
        flagged = auto["flagged"].estimate
        rows["net_benefit"] = net_benefit_from_ppv(auto["ppv"], flagged, risks.threshold)
    return [
        *rows.values(),
        *(forecast_estimates(own, outcomes, "measured") if basis.complete else ()),
    ]


@dataclass(frozen=True)
class Usefulness:
    threshold: float
    curve: DecisionCurve
    workload: dict[str, list[int]]

    @classmethod
    def of(cls, evaluation: Evaluation, basis: Basis) -> Self | None:
        if (risks := evaluation.risks()) is None:
            return None
        if len(basis.known) > 1:
            outcomes = evaluation.outcomes(basis.labels)
            counts = (
                workload(basis.best) if "ppv" in basis.best else measured_workload(risks, outcomes)
            )
            return cls(risks.threshold, DecisionCurve.of_labels(risks, outcomes), counts)
        if expected := evaluation.expected_outcomes():
            return cls(
                risks.threshold, DecisionCurve.expected(risks, expected), workload(basis.best)
            )
        return None
