"""Simple estimators that every comparison shows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fedgauge.estimators.results import Estimate
from fedgauge.metrics.definitions import compared_metrics
from fedgauge.metrics.sample import Sample
from fedgauge.scores import Decisions, RiskScores


def source_estimates(validation: Mapping[str, float]) -> list[Estimate]:
    """`source`: each metric's value on the federation's validation rows, unchanged."""
    why = "too few validation rows, or they were measured at another threshold"
    return _rows("source", validation, why)


def site_mean_estimates(others: Sequence[Mapping[str, float]]) -> list[Estimate]:
    """`site_mean`: the mean of the values measured at the other labelled outside sites."""
    means = {}
    for metric in compared_metrics():
        values = [v for site in others if not math.isnan(v := site.get(metric.name, math.nan))]
        means[metric.name] = float(np.mean(values)) if values else math.nan
    return _rows("site_mean", means, "no other outside site has measured it")


def concordance_estimates(scores: RiskScores) -> list[Estimate]:
    """`concordance`: what to expect from a site's own scores, if the calibrated risks hold there.

    References
    ----------
    van Klaveren, Gönen, Steyerberg and Vergouwe (2016), the model-based concordance.
    """
    sample = Sample(Decisions(scores.flagged, scores.risk), scores.risk)
    expected = {metric.name: metric.value(sample) for metric in compared_metrics()}
    return _rows("concordance", expected, "it would be a share of no patients")


def _rows(estimator: str, values: Mapping[str, float], why_missing: str) -> list[Estimate]:
    rows = [
        Estimate(estimator=estimator, metric=m.name, estimate=values.get(m.name, math.nan))
        for m in compared_metrics()
    ]
    return [row.noting(undefined=why_missing) if math.isnan(row.estimate) else row for row in rows]
