"""Whether acting on the risks helps: the decision curve, and the workload."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.estimators.intervals import Z, wilson_interval
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.forecasts import Forecasts, benefits
from fedgauge.records import FloatArray, IntArray

_MOST_CASES = 20_000


@dataclass(frozen=True)
class DecisionCurve:
    """Net benefit by threshold. Treating no one has a net benefit of 0 at all of them."""

    measured: bool
    thresholds: FloatArray
    model: FloatArray
    low: FloatArray
    high: FloatArray
    treat_all: FloatArray

    @classmethod
    def of_labels(cls, forecasts: Forecasts, labels: IntArray) -> Self:
        risk, outcomes, grid = forecasts.risk[labels >= 0], labels[labels >= 0], _grid(forecasts)
        model, deviation = np.transpose(
            [(b.mean(), b.std()) for b in (benefits(risk, outcomes, t) for t in grid)]
        )
        half = Z * deviation / math.sqrt(len(risk))
        return cls(True, grid, model, model - half, model + half, _all(outcomes.mean(), grid))

    @classmethod
    def expected(cls, forecasts: Forecasts, outcomes: list[FloatArray]) -> Self:
        """`outcomes` are each case's chance if the site's level is usual, low and high."""
        some, grid = np.s_[:: len(forecasts.log_odds) // _MOST_CASES + 1], _grid(forecasts)
        risk = forecasts.risk[some]
        model, low, high = (
            np.array([benefits(risk, own[some], t).mean() for t in grid]) for own in outcomes
        )
        return cls(False, grid, model, low, high, _all(outcomes[0].mean(), grid))


def _grid(forecasts: Forecasts) -> FloatArray:
    reach = max(float(np.quantile(forecasts.risk, 0.98)), 1.2 * forecasts.threshold)
    return np.linspace(0, min(math.ceil(10 * reach) / 10, 0.98), 41)


def _all(prevalence: float, thresholds: FloatArray) -> FloatArray:
    return (prevalence - thresholds) / (1 - thresholds)


def workload(best: Mapping[str, Estimate]) -> dict[str, list[int]]:
    """Of 1,000 patients: those flagged, found and missed, each with its likely range."""
    flagged, ppv, npv = (
        np.nan_to_num([row.estimate, row.future_low, row.future_high])
        for row in (best["flagged"], best["ppv"], best["npv"])
    )
    share = round(flagged[0], 3)
    shares = flagged, share * ppv, (1 - share) * (1 - npv[[0, 2, 1]])
    return _per_thousand(*shares)


def measured_workload(forecasts: Forecasts, labels: IntArray) -> dict[str, list[int]]:
    flagged, known = forecasts.risk >= forecasts.threshold, labels >= 0
    counted = flagged, (flagged & (labels == 1))[known], (~flagged & (labels == 1))[known]
    return _per_thousand(
        *(np.array([c.mean(), *wilson_interval(c.mean(), len(c))]) for c in counted)
    )


def _per_thousand(*shares: FloatArray) -> dict[str, list[int]]:
    named = zip(("flagged", "found", "missed"), shares, strict=True)
    return {name: np.rint(1000 * share).astype(int).tolist() for name, share in named}
