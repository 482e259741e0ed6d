"""Turning the model's raw score into a risk, and choosing the threshold from those risks."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.records import FloatArray, Floats, IntArray, Record

_MIN_SLOPE = 0.01  # risks keep the order of the scores, even where those seem useless
_WEAK_PRIOR = 0.1  # towards an intercept of 0 and a slope of 1; it matters only with few events
# How far the sensitivity that calibrated risks imply may be from the true one. It is a judgement:
# the gap was about 0.01 on four of five real tables, and 0.1 on the fifth.
_USUAL_MISFIT = 0.05
_MOST_TRIALS = 3  # of a threshold; each asks the sites for one more count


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


def fit_calibration(margins: FloatArray, events: FloatArray | IntArray) -> Calibration:
    """Logistic regression of each case's outcome on its margin (Platt scaling)."""
    design = np.column_stack([np.ones(len(margins)), margins])
    prior = [_WEAK_PRIOR, _WEAK_PRIOR]
    fit = fit_logistic(design, events, prior, prior_mean=[0, 1])
    if fit.coefficients[1] < _MIN_SLOPE:  # a fit with bounds is slower
        bounds = [None, _MIN_SLOPE]
        fit = fit_logistic(design, events, prior, prior_mean=[0, 1], lower_bounds=bounds)
    intercept, slope = fit.coefficients
    return Calibration(intercept=intercept, slope=slope, covariance=fit.covariance)


def threshold_for_sensitivity(
    risks: FloatArray,
    events: float,
    target: float,
    count_found: Callable[[float], tuple[float, float]],
) -> float:
    """The risk above which the `target` share of the events lie.

    A trial threshold follows from the risks alone, which is more precise than counting a few
    events. It is then corrected by the events that it really flags, as far as their number allows.

    Parameters
    ----------
    risks : ndarray of shape (n_cases,)
        The validation rows' calibrated risks.
    events : float
        The number of those rows that had the outcome.
    count_found : callable
        Takes a threshold, and returns the number of events that it flags, and the variance of any
        noise in that number.
    """
    threshold = _threshold_if_calibrated(risks, target)
    misfit = 0.0  # the log odds of the true sensitivity, less those that the risks imply
    for _ in range(_MOST_TRIALS):
        if not (events and threshold):
            break
        implied = risks[risks >= threshold].sum() / risks.sum()
        expected = special.expit(special.logit(min(implied, 1)) + misfit)
        found, noise = count_found(threshold)
        gap = found / events - expected
        variance = target * (1 - target) / events + noise / events**2
        likely = expected + gap * _USUAL_MISFIT**2 / (_USUAL_MISFIT**2 + variance)
        edge = 0.5 / (events + 1)
        before, after = special.logit(np.clip([expected, likely], edge, 1 - edge))
        misfit += after - before
        threshold = _threshold_if_calibrated(risks, special.expit(special.logit(target) - misfit))
        if gap**2 < 4 * variance:  # chance explains it, so another trial would add nothing
            break
    return threshold


def _threshold_if_calibrated(risks: FloatArray, target: float) -> float:
    """It is put halfway down to the next lower risk, and is 0 if every case must be flagged."""
    levels, counts = np.unique(risks, return_counts=True)
    found = np.cumsum((levels * counts)[::-1])[::-1]
    last = int(np.flatnonzero(found >= target * found[0])[-1])
    return float(levels[last - 1 : last + 1].mean()) if last else 0.0
