"""What a review board asks besides the minimums: are the risks right, and does acting help?"""

from dataclasses import dataclass
from typing import Self

from fedgauge.assessment.evaluation import Basis, Evaluation
from fedgauge.assessment.usefulness import DecisionCurve, measured_workload, workload
from fedgauge.estimators.forecasts import forecast_estimates, net_benefit_from_ppv, unmeasured
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.forecasts import FORECAST_METRICS, Forecasts


def forecast_rows(evaluation: Evaluation, basis: Basis) -> dict[str, Estimate]:
    """`FORECAST_METRICS`, from all labels, an audit's or none. Empty with no positive class."""
    if (risks := evaluation.risks()) is None:
        return {}
    rows = {metric: unmeasured(metric, evaluation.elsewhere(metric)) for metric in FORECAST_METRICS}
    if len(basis.known) > 1:
        own = Forecasts(risks.log_odds[basis.rows], risks.threshold)
        estimator = "measured" if basis.complete else "auto"
        found = forecast_estimates(own, evaluation.outcomes(basis.labels), estimator)
        rows = {row.metric: row for row in found}
    if not basis.complete and "ppv" in basis.best:
        flagged = basis.best["flagged"].estimate
        rows["net_benefit"] = net_benefit_from_ppv(basis.best["ppv"], flagged, risks.threshold)
    return rows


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
