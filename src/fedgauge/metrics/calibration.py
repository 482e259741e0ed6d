"""Statistics of the risks themselves, and of acting on them.

In each function, `risk` and `events` have the shape (n_cases,), and `events` holds 0 or 1.
"""

import numpy as np
from scipy import special

from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import BoolArray, FloatArray

_SMALLEST_RISK = 1e-15  # a vendor's risk of exactly 0 or 1 needs finite log odds


def log_odds_of(risk: FloatArray) -> FloatArray:
    """The logit of each risk, kept finite."""
    return np.asarray(special.logit(np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)))


def observed_over_expected(risk: FloatArray, events: FloatArray) -> Statistic:
    """The number of events over the sum of the risks."""
    expected = float(risk.sum())
    if not expected > 0:
        return Statistic.undefined(len(risk))
    value = float(events.sum()) / expected
    influence = (events - value * risk) / expected
    variance = float(influence @ influence)
    return Statistic(value, influence, size=value / variance if variance > 0 else expected)


def calibration_slope(risk: FloatArray, events: FloatArray) -> Statistic:
    """The slope of the logistic regression of the events on the log odds of the risks.

    It is undefined if the risks of the two outcomes do not overlap.
    """
    log_odds = log_odds_of(risk)
    ones = log_odds[events == 1]
    zeros = log_odds[events == 0]
    if not (len(ones) and len(zeros) and ones.min() < zeros.max() and zeros.min() < ones.max()):
        return Statistic.undefined(len(risk))
    centre = log_odds.mean()
    design = np.array([np.ones(len(risk)), log_odds - centre]).T
    fit = fit_logistic(design, events, [1e-12, 1e-12], prior_mean=[centre, 1])
    residuals = events - special.expit(design @ fit.coefficients)
    influence = (design @ fit.covariance[1]) * residuals
    return Statistic(float(fit.coefficients[1]), influence, size=1 / fit.covariance[1, 1])


def brier_score(risk: FloatArray, events: FloatArray) -> Statistic:
    """The mean squared difference between the risks and the events."""
    errors = (events - risk) ** 2
    value = float(errors.mean())
    influence = (errors - value) / len(errors)
    variance = float(influence @ influence)
    size = value * (1 - value) / variance if variance > 0 else len(errors)
    return Statistic(value, influence, size)


def net_benefit(flagged: BoolArray, events: FloatArray, threshold: float) -> Statistic:
    """True positives less false positives weighted by the threshold's odds, for each case.

    References
    ----------
    Vickers and Elkin (2006), decision curve analysis.
    """
    n = len(events)
    if not threshold < 1:
        return Statistic.undefined(n)
    benefits = flagged * (events - threshold) / (1 - threshold)
    value = float(benefits.mean())
    influence = (benefits - value) / n
    # Half a case is added, so that the interval has a width even if no case is flagged.
    variance = float(influence @ influence) + 0.5 / n**2
    return Statistic(value, influence, size=1 / variance)
