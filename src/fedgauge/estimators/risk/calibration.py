"""Turning the model's raw score into a risk, and choosing the threshold, from binned outcomes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special

from fedgauge.disclosure.cells import may_give_outcomes
from fedgauge.disclosure.declarations import both_outcomes, declares, no_small_cell
from fedgauge.errors import InputError
from fedgauge.estimators.bins import cell_starts
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.patients import Patients
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

_MOST_BINS = 200
_MIN_SLOPE = 0.01  # risks keep the order of the scores, even where those seem useless
_WEAK_PRIOR = 0.1  # towards an intercept of 0 and a slope of 1; it matters only with few events


@declares(
    "The mean score, the size and the events of bins of validation rows. Each bin has min_cell "
    "patients, and both outcomes.",
    no_small_cell("counts"),
    both_outcomes("events", "counts"),
)
class OutcomeBins(Record):
    """Validation rows in order of score: each bin's mean margin, size and number of events."""

    margins: Floats
    counts: Counts
    events: Counts

    @classmethod
    def of(cls, margins: FloatArray, labels: IntArray, min_cell: int) -> Self:
        """Cut cases into bins of `min_cell` or more by their margin, the model's raw output."""
        order = np.argsort(margins, kind="stable")
        return cls._cut(
            margins[order], labels[order], cell_starts(len(order), min_cell, _MOST_BINS)
        )

    @classmethod
    def for_sending(
        cls, margins: FloatArray, labels: IntArray, patients: Patients, min_cell: int
    ) -> Self:
        """Bins that may leave a site: neighbours are merged until each one's outcomes may be given.

        There are no bins if even the outcomes of all the cases together may not be given.
        """
        order = np.argsort(margins, kind="stable")
        starts: list[int] = []
        start = 0
        for end in [*cell_starts(len(order), min_cell, _MOST_BINS)[1:], len(order)]:
            rows = order[start:end]
            if may_give_outcomes(labels[rows], patients.cases(rows), min_cell):
                starts.append(start)
                start = end
        return cls._cut(margins[order], labels[order], np.array(starts, dtype=int))

    @classmethod
    def _cut(cls, margins: FloatArray, labels: IntArray, starts: IntArray) -> Self:
        if not len(starts):
            return cls(margins=np.empty(0), counts=np.empty(0), events=np.empty(0))
        counts = np.diff(starts, append=len(margins))
        return cls(
            margins=np.add.reduceat(margins.astype(float), starts) / counts,
            counts=counts,
            events=np.add.reduceat(labels, starts),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several sites' bins together, in order of margin."""
        margins = np.concatenate([part.margins for part in parts])
        order = np.argsort(margins, kind="stable")
        return cls(
            margins=margins[order],
            counts=np.concatenate([part.counts for part in parts])[order],
            events=np.concatenate([part.events for part in parts])[order],
        )

    def auc(self) -> float:
        """The AUC of all the rows together, taking the rows of one bin as tied."""
        others = self.counts - self.events
        concordant = self.events @ (np.cumsum(others) - others / 2)
        return float(concordant / (self.events.sum() * others.sum()))


@declares("The intercept and slope that turn a score into a risk.")
class Calibration(Record):
    """risk = expit(intercept + slope · margin), with the covariance of those two."""

    intercept: float
    slope: float
    covariance: Floats

    def log_odds(self, margins: FloatArray) -> FloatArray:
        """The calibrated log odds of each margin."""
        return self.intercept + self.slope * np.asarray(margins, dtype=np.float64)

    def risk(self, margins: FloatArray) -> FloatArray:
        """The calibrated risk of each margin."""
        return np.asarray(special.expit(self.log_odds(margins)))


def fit_calibration(bins: OutcomeBins) -> Calibration:
    """Logistic regression of the outcome on the margin (Platt scaling)."""
    if not 0 < bins.events.sum() < bins.counts.sum():
        raise InputError(
            "The federation's validation rows do not hold both outcomes in groups of min_cell "
            'patients, so no risk can be calibrated. Add sites, or raise "validation_share".'
        )
    (intercept, slope), covariance = fit_logistic(
        np.stack([np.ones(len(bins.margins)), bins.margins], axis=1),
        bins.events,
        [_WEAK_PRIOR, _WEAK_PRIOR],
        prior_mean=[0, 1],
        trials=bins.counts,
        lower_bounds=[None, _MIN_SLOPE],
    )
    return Calibration(intercept=intercept, slope=slope, covariance=covariance)


def margin_for_sensitivity(bins: OutcomeBins, target: float) -> float:
    """The margin above which the `target` share of the validation events lie.

    It is put halfway down to the next bin, since a bin's events lie on both sides of its mean.
    It is minus infinity if even the lowest bin must be flagged.
    """
    caught = np.cumsum(bins.events[::-1])[::-1] / bins.events.sum()
    last = int(np.flatnonzero(caught >= target - 1e-12)[-1])
    return float(bins.margins[last - 1 : last + 1].mean()) if last else -np.inf


def threshold_for_sensitivity(bins: OutcomeBins, calibration: Calibration, target: float) -> float:
    """The calibrated risk above which the `target` share of the validation events lie."""
    return float(calibration.risk(np.asarray(margin_for_sensitivity(bins, target))))
