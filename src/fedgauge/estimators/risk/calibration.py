"""Turning the model's raw score into a risk, and choosing the threshold, from binned outcomes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import optimize, special

from fedgauge.errors import InputError
from fedgauge.estimators.bins import cell_starts
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

_LEAST_SLOPE = 0.01  # risks keep the order of the scores, even where those seem useless
_WEAK_PRIOR = 0.1  # towards the margin as it is; it matters only with a handful of events


class OutcomeBins(Record):
    """Validation rows in order of score: each bin's mean margin, size and number of events."""

    margins: Floats
    counts: Counts
    events: Counts

    @classmethod
    def of(cls, margins: FloatArray, labels: IntArray, min_cell: int) -> Self:
        order = np.argsort(margins, kind="stable")
        starts = cell_starts(len(order), min_cell, most=200)
        if not len(starts):
            return cls(margins=np.empty(0), counts=np.empty(0), events=np.empty(0))
        counts = np.diff(starts, append=len(order))
        return cls(
            margins=np.add.reduceat(margins[order].astype(float), starts) / counts,
            counts=counts,
            events=np.add.reduceat(labels[order], starts),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        margins = np.concatenate([part.margins for part in parts])
        order = np.argsort(margins, kind="stable")
        return cls(
            margins=margins[order],
            counts=np.concatenate([part.counts for part in parts])[order],
            events=np.concatenate([part.events for part in parts])[order],
        )

    def auc(self) -> float:
        """Of all the rows together, with those of a bin as tied."""
        others = self.counts - self.events
        concordant = self.events @ (np.cumsum(others) - others / 2)
        return float(concordant / (self.events.sum() * others.sum()))


class Calibration(Record):
    """risk = expit(intercept + slope · margin), with the covariance of those two."""

    intercept: float
    slope: float
    covariance: Floats

    def log_odds(self, margins: FloatArray) -> FloatArray:
        return self.intercept + self.slope * np.asarray(margins, dtype=np.float64)

    def risk(self, margins: FloatArray) -> FloatArray:
        return np.asarray(special.expit(self.log_odds(margins)))


def fit_calibration(bins: OutcomeBins) -> Calibration:
    """Logistic regression of the outcome on the margin (Platt scaling)."""
    if not 0 < bins.events.sum() < bins.counts.sum():
        raise InputError(
            "The federation's validation rows do not hold both outcomes in groups of min_cell "
            'patients, so no risk can be calibrated. Add sites, or raise "validation_share".'
        )
    design, start = np.stack([np.ones(len(bins.margins)), bins.margins], axis=1), np.array([0, 1.0])

    def loss(beta: FloatArray) -> tuple[float, FloatArray]:
        z, penalty = design @ beta, _WEAK_PRIOR * (beta - start)
        value = bins.counts @ np.logaddexp(0, z) - bins.events @ z + penalty @ (beta - start) / 2
        return value, design.T @ (bins.counts * special.expit(z) - bins.events) + penalty

    bounds = [(None, None), (_LEAST_SLOPE, None)]
    beta = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-13).x
    risk = special.expit(design @ beta)
    information = design.T * (bins.counts * risk * (1 - risk)) @ design + _WEAK_PRIOR * np.eye(2)
    return Calibration(intercept=beta[0], slope=beta[1], covariance=np.linalg.inv(information))


def threshold_for_sensitivity(bins: OutcomeBins, calibration: Calibration, target: float) -> float:
    """The risk above which the target share of validation events lie.

    It is put halfway down to the next bin, since a bin's events lie on both sides of its mean.
    """
    caught = np.cumsum(bins.events[::-1])[::-1] / bins.events.sum()
    last = int(np.flatnonzero(caught >= target - 1e-12)[-1])
    margin = bins.margins[last - 1 : last + 1].mean() if last else -np.inf
    return float(calibration.risk(np.asarray(margin)))
