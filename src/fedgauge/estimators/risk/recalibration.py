"""Fitting the risks' level and slope to one site, and knowing its labels when they come again."""

from typing import Self

import numpy as np
from scipy import optimize, special

from fedgauge.estimators.risk.site_evidence import SiteEffects
from fedgauge.metrics.forecasts import fit_logistic
from fedgauge.records import Counts, FloatArray, IntArray, Record
from fedgauge.scores import RiskScores

_LEAST_SPREADS = 0.3, 0.1  # of the level and the slope, however alike the known sites were
_FLATTEST = 0.05  # the risks keep their order
_SURE = 2.5  # standard errors


def _hashes(columns: FloatArray) -> np.ndarray:
    """SplitMix64 of each row. It is stored, so it must never change."""
    mixed = np.zeros(len(columns), dtype=np.uint64)
    for column in np.nan_to_num(columns, nan=-1e30).astype(np.float64).T:
        mixed += (column + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed


class Sketch(Record):
    """A count sketch of some cases: it shows that many of them are in a file, but not which.

    Cases are known by their values or, where many share those, by their values and their row.
    """

    by_row: bool
    total: str  # of all the hashes, which knows the very same cases in any order
    sums: Counts  # each of about `min_cell` cases' random signs

    @classmethod
    def of(cls, values: FloatArray, rows: IntArray, min_cell: int) -> Self:
        hashes = _hashes(values)
        by_row, width = len(np.unique(hashes)) < 0.99 * len(rows), max(len(rows) // min_cell, 1)
        places, signs = _placed(values, rows, by_row, width)
        sums = np.bincount(places, signs, width)
        return cls(by_row=by_row, total=f"{hashes.sum():x}", sums=sums)

    def overlaps(self, values: FloatArray, rows: IntArray) -> bool:
        places, signs = _placed(values, rows, self.by_row, len(self.sums))
        terms = signs * self.sums[places]
        same = f"{_hashes(values).sum():x}" == self.total
        return same or bool(terms.sum() > _SURE * np.sqrt(np.square(terms).sum()))


def _placed(
    values: FloatArray, rows: IntArray, by_row: bool, width: int
) -> tuple[IntArray, IntArray]:
    keys = np.unique(_hashes(np.column_stack([values, rows]) if by_row else values))
    keys = (keys >> np.uint64(2)).astype(np.int64)
    return keys // 2 % width, 2 * (keys % 2) - 1


class Recalibration(Record):
    """New log odds = old + level + slope · (old − centre)."""

    level: float
    slope: float
    centre: float
    fitted_on: Sketch | None = None

    def apply(self, log_odds: FloatArray) -> FloatArray:
        return log_odds + self.level + self.slope * (log_odds - self.centre)

    def undo(self, log_odds: FloatArray) -> FloatArray:
        return (log_odds - self.level + self.slope * self.centre) / (1 + self.slope)


def to_labels(
    scores: RiskScores, labels: IntArray, effects: SiteEffects, with_slope: bool, min_cell: int
) -> Recalibration:
    """The posterior mode, under what the known sites lead one to expect. Few labels move little."""
    rows, priors = np.flatnonzero(labels >= 0), (effects.level, effects.slope)
    log_odds, means = scores.log_odds[rows], np.array([priors[0].mean, priors[1].mean * with_slope])
    terms = np.column_stack([np.ones(len(rows)), (log_odds - effects.centre) * with_slope])
    variances = np.maximum([prior.variance for prior in priors], np.square(_LEAST_SPREADS))
    moved = fit_logistic(terms, labels[rows], log_odds + terms @ means, np.diag(1 / variances))[0]
    level, slope = (means + moved).round(3)
    sketch = Sketch.of(scores.covariates.values[rows], rows, min_cell)
    return Recalibration(
        level=level, slope=max(slope, _FLATTEST - 1), centre=effects.centre, fitted_on=sketch
    )


def to_prevalence(scores: RiskScores, prevalence: float) -> Recalibration:
    def excess(level: float) -> float:
        return float(special.expit(scores.log_odds + level).mean() - prevalence)

    return Recalibration(level=optimize.brentq(excess, -200, 200), slope=0, centre=0)
