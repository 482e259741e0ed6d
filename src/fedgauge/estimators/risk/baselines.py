"""Simple estimators that every comparison shows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fedgauge.estimators.ranking import auc
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.metrics import METRICS, shares_at_threshold
from fedgauge.records import BoolArray, FloatArray


def source_estimates(validation: Mapping[str, float]) -> list[Estimate]:
    """The value on the federation's validation rows, unchanged."""
    why = "too few validation rows, or they were measured at another threshold"
    return [_row("source", metric, validation.get(metric, math.nan), why) for metric in METRICS]


def site_mean_estimates(others: Sequence[Mapping[str, float]]) -> list[Estimate]:
    """The mean measured value at the other labelled outside sites."""
    rows = []
    for metric in METRICS:
        values = [v for site in others if not math.isnan(v := site.get(metric, math.nan))]
        mean = float(np.mean(values)) if values else math.nan
        rows.append(_row("site_mean", metric, mean, "no other outside site has measured it"))
    return rows


def concordance_estimates(risks: FloatArray, flagged: BoolArray) -> list[Estimate]:
    """What to expect from this site's own scores, if the calibrated risks hold here."""
    expected = {"auc": auc(risks, risks), **shares_at_threshold(flagged, risks)}
    why = "it would be a share of no patients"
    return [_row("concordance", metric, expected[metric], why) for metric in METRICS]


def _row(estimator: str, metric: str, value: float, why_missing: str) -> Estimate:
    note = why_missing if math.isnan(value) else ""
    return Estimate(estimator=estimator, metric=metric, estimate=value, note=note)
