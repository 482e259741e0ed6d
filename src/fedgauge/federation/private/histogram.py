"""What a noisy histogram of a model's margin by outcome shows, and how surely.

The counts are used as they come, even if negative, because rounding them up would bias the figures.
Every variance includes the noise.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.case_mix import CaseMix
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.estimators.risk.tally import Tally
from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.metrics.logistic import LogisticFit, fit_logistic
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import FloatArray

BINS = 8
_POINTS = 25  # the stand-ins for the margins in one bin
_FEWEST = 0.5  # patients that a bin is taken to hold, where its count must be positive
_SURE = 3  # an outcome's count must be so many times its noise, or no ratio of it can be trusted
_TAIL = 6  # the normal score at which a distribution ends
_PASSES = 4  # of a fit whose weights depend on its result
_MIN_SLOPE = 0.01  # as in `fit_calibration`
_CALIBRATION_PRIOR = (0.1, 1.0)  # the precisions of the level, and of the slope for one deviation
_OFFSET_PRIOR = (0.04, 0.25)  # as for any site's evidence


@dataclass(frozen=True)
class Margins:
    """A distribution of margins, as a broken line through some of them and their normal scores."""

    values: FloatArray
    scores: FloatArray

    @classmethod
    def normal(cls, mean: float, deviation: float) -> Self:
        """A normal distribution."""
        scores = np.array([-_TAIL, _TAIL])
        return cls(mean + deviation * scores, scores)

    @classmethod
    def of(cls, edges: FloatArray, counts: FloatArray) -> Self:
        """The distribution with these counts between the edges, and normal tails."""
        below = np.cumsum(np.maximum(counts, _FEWEST))
        scores = special.ndtri(below[:-1] / below[-1])
        slope = (edges[-1] - edges[0]) / max(scores[-1] - scores[0], 1)
        low, high = edges[[0, -1]] + slope * (np.array([-_TAIL, _TAIL]) - scores[[0, -1]])
        return cls(np.r_[low, edges, high], np.r_[-_TAIL, scores, _TAIL])

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """Return the margins below which these shares of the patients lie."""
        return np.interp(special.ndtri(levels), self.scores, self.values)

    def stand_ins(self, n: int) -> FloatArray:
        """Return `n` evenly spaced quantiles."""
        return self.quantiles((np.arange(n) + 0.5) / n)

    def within(self, edges: FloatArray) -> FloatArray:
        """Return stand-ins for the margins in each bin, in an array of shape (n_bins, n_points)."""
        ends = np.r_[0, special.ndtr(np.interp(edges, self.values, self.scores)), 1]
        middles = (np.arange(_POINTS) + 0.5) / _POINTS
        return self.quantiles(ends[:-1, None] + np.diff(ends)[:, None] * middles)

    def edges(self, calibration: Calibration | None = None) -> FloatArray:
        """Cut the margins into `BINS`. With a calibration, events count as much as all patients."""
        margins = self.stand_ins(2000)
        weights = np.ones(len(margins))
        if calibration:
            risks = calibration.risk(margins)
            weights += risks / risks.mean()
        return np.interp(np.arange(1, BINS) / BINS, np.cumsum(weights) / weights.sum(), margins)


@dataclass(frozen=True)
class Histogram:
    """Noisy counts of the patients in each bin of the margin.

    Attributes
    ----------
    others, events : ndarray of shape (n_bins,)
        The patients without the outcome, and with it.
    noise : float
        The standard deviation of the noise in each count.
    points : ndarray of shape (n_bins, n_points)
        Stand-ins for the margins in each bin, from `Margins.within`.
    """

    others: FloatArray
    events: FloatArray
    noise: float
    points: FloatArray

    @classmethod
    def of(cls, sums: FloatArray, noise: float, points: FloatArray) -> Self:
        """Read the sums of `count_scores`."""
        others, events = sums.reshape(2, -1)
        return cls(others, events, noise, points)

    @cached_property
    def sizes(self) -> FloatArray:
        """The number of patients in each bin, kept positive."""
        return np.maximum(self.others + self.events, _FEWEST)

    @property
    def is_usable(self) -> bool:
        """Whether it has enough patients of each outcome, beyond the noise, to measure an AUC."""
        least = max(MIN_EVENTS, _SURE * self.noise * math.sqrt(len(self.events)))
        return bool(min(self.events.sum(), self.others.sum()) >= least)

    def calibration(self) -> Calibration:
        """Fit Platt scaling."""
        margins = self.points.mean(axis=1)
        centre = np.average(margins, weights=self.sizes)
        deviation = math.sqrt(np.average((margins - centre) ** 2, weights=self.sizes))
        to_raw = np.array([[1, -centre / deviation], [0, 1 / deviation]])
        log_odds = np.full(len(margins), special.logit(self._prevalence))
        for _ in range(_PASSES):
            design = np.column_stack([np.ones(len(margins)), (margins - centre) / deviation])
            weights = self._reliability(log_odds)
            fit = fit_logistic(
                design,
                weights * self.events,
                _CALIBRATION_PRIOR,
                prior_mean=[special.logit(self._prevalence), 1],
                trials=weights * self.sizes,
                lower_bounds=[None, _MIN_SLOPE],
            )
            intercept, slope = to_raw @ fit.coefficients
            covariance = to_raw @ fit.covariance @ to_raw.T
            found = Calibration(intercept=intercept, slope=slope, covariance=covariance)
            # The margin that has a bin's mean risk is not the bin's mean margin.
            log_odds = self._log_odds(found)
            margins = (log_odds - intercept) / slope
        return found

    @property
    def _prevalence(self) -> float:
        edge = min(0.5, 1 / self.sizes.sum())
        return float(np.clip(self.events.sum() / self.sizes.sum(), edge, 1 - edge))

    def _log_odds(self, calibration: Calibration) -> FloatArray:
        """The log odds of each bin's mean risk."""
        return special.logit(calibration.risk(self.points).mean(axis=1).clip(1e-9, 1 - 1e-9))

    def _reliability(self, log_odds: FloatArray) -> FloatArray:
        """Of the variance of a bin's events about their expected number, the share that is chance.

        A bin with noise tells as much as one without, which has this share of its patients.
        """
        risks = special.expit(log_odds)
        chance = self.sizes * risks * (1 - risks)
        return chance / (chance + self.noise**2 * (risks**2 + (1 - risks) ** 2))

    def auc(self, calibration: Calibration) -> tuple[float, float]:
        """Return the AUC, and the variance of its noise."""
        return self._auc(self.events, self.others, calibration)

    def _auc(
        self, events: FloatArray, others: FloatArray, calibration: Calibration
    ) -> tuple[float, float]:
        """Within a bin, patients are taken to be ranked as well as their risks would suggest."""
        within = np.nan_to_num([auc(m, calibration.risk(m)) for m in self.points], nan=0.5)
        n_events, n_others = max(events.sum(), 1), max(others.sum(), 1)
        others_below = (np.cumsum(others) - (1 - within) * others) / n_others
        events_above = 1 - (np.cumsum(events) - within * events) / n_events
        value = float(events @ others_below / n_events)
        slopes = np.r_[(others_below - value) / n_events, (events_above - value) / n_others]
        return value, float(self.noise**2 * slopes @ slopes)

    def flagged(self, calibration: Calibration, threshold: float) -> tuple[FloatArray, FloatArray]:
        """Return the share of each bin's events, and of its other patients, that are flagged."""
        risks = calibration.risk(self.points).clip(1e-9, 1 - 1e-9)
        events, others = (np.average(risks >= threshold, 1, w) for w in (risks, 1 - risks))
        return events, others

    def tally(self, calibration: Calibration, threshold: float) -> Tally:
        """Measure the model. A metric may lie outside the range from 0 to 1, as in any tally."""
        n_events, n_others = max(self.events.sum(), 1), max(self.others.sum(), 1)
        of_events, of_others = self.flagged(calibration, threshold)
        found, false_alarms = float(self.events @ of_events), float(self.others @ of_others)
        cleared, missed = n_others - false_alarms, n_events - found
        value, variance = self.auc(calibration)
        metrics = {
            "auc": value,
            "sensitivity": found / n_events,
            "specificity": cleared / n_others,
            "ppv": self._share(found, found + false_alarms),
            "npv": self._share(cleared, cleared + missed),
            "flagged": (found + false_alarms) / (n_events + n_others),
        }
        in_sensitivity = self.noise * np.linalg.norm(of_events - found / n_events) / n_events
        noise = {"auc": math.sqrt(variance), "sensitivity": in_sensitivity}
        labelled = round(n_events + n_others)
        return Tally(labelled=labelled, events=round(n_events), metrics=metrics, noise=noise)

    def _share(self, part: float, whole: float) -> float:
        return (
            part / whole if whole > _SURE * self.noise * math.sqrt(len(self.events)) else math.nan
        )

    def evidence(
        self, calibration: Calibration, centre: float, n_terms: int, min_cell: int
    ) -> SiteEvidence:
        """Summarise a known site, as `SiteEvidence.of` does from its rows.

        The histogram says nothing of single predictors, so no missed effect is learnt from it, and
        the case mix is that of the risks alone. `n_terms` is two more than the model's inputs.
        """
        log_odds = self._log_odds(calibration)
        risks = special.expit(log_odds)
        measured, noise = self.auc(calibration)
        totals = self.others + self.events
        expected, _ = self._auc(totals * risks, totals * (1 - risks), calibration)
        usual = float(np.clip(expected, 0.5, 0.95))
        offsets = self._offsets(log_odds, centre)
        return SiteEvidence(
            weight=0,
            gradient=np.zeros(n_terms),
            residual=round(measured - expected, 3),
            variance=auc_variance(usual, self.events.sum(), self.others.sum()) + noise,
            sensitivity=np.zeros(n_terms),
            offsets=offsets.coefficients.round(2),
            offset_variances=np.diag(offsets.covariance),
            case_mix=self._case_mix(calibration, min_cell),
        )

    def _offsets(self, log_odds: FloatArray, centre: float) -> LogisticFit:
        design = np.column_stack([np.ones(len(log_odds)), log_odds - centre])
        level = special.logit(self._prevalence) - special.logit(
            np.average(special.expit(log_odds), weights=self.sizes)
        )
        weights = self._reliability(log_odds + level)
        events, sizes = weights * self.events, weights * self.sizes
        return fit_logistic(design, events, _OFFSET_PRIOR, offset=log_odds, trials=sizes)

    def _case_mix(self, calibration: Calibration, min_cell: int) -> CaseMix:
        log_odds = calibration.log_odds(self.points)
        mean = np.average(log_odds.mean(axis=1), weights=self.sizes)
        variance = np.average(((log_odds - mean) ** 2).mean(axis=1), weights=self.sizes)
        n = self.sizes.sum()
        # So many patients without noise would show the mean as precisely.
        worth = n / (1 + 2 * len(self.sizes) * self.noise**2 / n)
        return CaseMix(
            n=max(round(worth), min_cell),
            means=np.round([mean], 2),
            deviations=np.round([variance**0.5], 2),
        )
