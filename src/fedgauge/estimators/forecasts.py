"""Calibration and net benefit with their intervals, from the labels of all cases or of a sample."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fedgauge.estimators.intervals import Z, wilson_interval
from fedgauge.estimators.results import INTERVALS, Estimate
from fedgauge.metrics.forecasts import Forecasts, benefits, calibration_slope
from fedgauge.records import FloatArray, IntArray

# A value, and its interval if it had so many times its variance
_Measured: TypeAlias = tuple[float, Callable[[float], tuple[float, float]]]


def forecast_estimates(forecasts: Forecasts, labels: IntArray, estimator: str) -> list[Estimate]:
    """Measure each of `FORECAST_METRICS`.

    Parameters
    ----------
    labels : ndarray of shape (n_cases,)
        1, 0, or -1 where unknown. The known ones are all, or a random sample.
    """
    known = labels >= 0
    log_odds, risk, outcomes = forecasts.log_odds[known], forecasts.risk[known], labels[known]
    terms = benefits(risk, outcomes, forecasts.threshold)
    errors = (outcomes - risk) ** 2
    found = {
        "oe_ratio": _as_share(
            outcomes, outcomes - outcomes.mean() / risk.mean() * risk, risk.mean()
        ),
        "calibration_slope": _as_normal(*calibration_slope(log_odds, outcomes)),
        "brier": _as_share(errors, errors, 1),
        "net_benefit": _as_normal(terms.mean(), (terms.var() + 0.5 / len(terms)) / len(terms)),
    }
    rows = []
    for metric, (value, interval) in found.items():
        bounds = dict(zip(INTERVALS, (*interval(1 - known.mean()), *interval(1)), strict=True))
        row = Estimate(estimator=estimator, metric=metric, estimate=value, n_labelled=len(risk))
        why = "the two outcomes' risks do not overlap" * math.isnan(value)
        rows.append(row.model_copy(update=bounds).noting(undefined=why))
    return rows


def _as_normal(value: float, variance: float) -> _Measured:
    def interval(times: float) -> tuple[float, float]:
        half = Z * math.sqrt(variance * times)
        return value - half, value + half

    return float(value), interval


def _as_share(terms: FloatArray | IntArray, noise: FloatArray, scale: float) -> _Measured:
    """The mean of `terms` on [0, 1], whose error is that of the mean of `noise`, over `scale`."""
    share, n = float(terms.mean()), len(terms)
    size = n * share * (1 - share) / noise.var() if 0 < share < 1 and noise.var() else n

    def interval(times: float) -> tuple[float, float]:
        low, high = wilson_interval(share, size / times if times else math.inf)
        return low / scale, high / scale

    return share / scale, interval


def net_benefit_from_ppv(ppv: Estimate, flagged: float, threshold: float) -> Estimate:
    """The share flagged is known, so the net benefit is as sure as the PPV is."""
    figures = {
        name: flagged * (getattr(ppv, name) - threshold) / (1 - threshold) if flagged else 0.0
        for name in ("estimate", *INTERVALS)
    }
    return ppv.model_copy(
        update=figures | {"metric": "net_benefit"} | ({} if flagged else {"notes": {}})
    )


def unmeasured(metric: str, elsewhere: list[float]) -> Estimate:
    """The row of a metric that needs labels, with how it varied between the known sites."""
    note = "it cannot be measured without labels"
    if elsewhere:
        low, high = np.quantile(elsewhere, [0.05, 0.95])
        note += f" (most of {len(elsewhere)} known sites lay between {low:.2g} and {high:.3g})"
    return Estimate(estimator="auto", metric=metric).noting(needs_labels=note)
