"""Statistics of the risks themselves, and of acting on them.

In each function, `risk` and `events` have the shape (n_cases,), and `events` holds 0 or 1.
`weights` is 1, or an array of that shape whose mean is 1.
"""

from typing import TypeAlias

import numpy as np
from scipy import special

from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import BoolArray, FloatArray

Weights: TypeAlias = FloatArray | float

_SMALLEST_RISK = 1e-15  # a vendor's risk of exactly 0 or 1 needs finite log odds


def log_odds_of(risk: FloatArray) -> FloatArray:
    """The logit of each risk, kept finite."""
    return np.asarray(special.logit(np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)))


def observed_over_expected(
    risk: FloatArray, events: FloatArray, weights: Weights = 1, risk_weights: Weights | None = None
) -> Statistic:
    """The number of events over the sum of the risks.

    A censored case has no outcome but does have a risk, so the risks may have their own weights.
    """
    risk_weights = weights if risk_weights is None else risk_weights
    expected = float((risk_weights * risk).mean())
    if not expected > 0:
        return Statistic.undefined(len(risk))
    observed = float((weights * events).mean())
    value = observed / expected
    of_events = weights * (events - observed) / (expected * len(risk))
    influence = of_events - value * risk_weights * (risk - expected) / (expected * len(risk))
    variance = float(influence @ influence)
    size = value / variance if variance > 0 and value > 0 else expected * len(risk)
    return Statistic(value, influence, size, through_weights=of_events)


def calibration_slope(risk: FloatArray, events: FloatArray, weights: Weights = 1) -> Statistic:
    """The slope of the logistic regression of the events on the log odds of the risks.

    It is undefined if the risks of the two outcomes do not overlap.
    """
    log_odds = log_odds_of(risk)
    trials = np.broadcast_to(weights, len(risk)).astype(float)
    ones = log_odds[(events == 1) & (trials > 0)]
    zeros = log_odds[(events == 0) & (trials > 0)]
    if not (len(ones) and len(zeros) and ones.min() < zeros.max() and zeros.min() < ones.max()):
        return Statistic.undefined(len(risk))
    centre = log_odds.mean()
    design = np.array([np.ones(len(risk)), log_odds - centre]).T
    fit = fit_logistic(
        design, trials * events, [1e-12, 1e-12], prior_mean=[centre, 1], trials=trials
    )
    residuals = trials * (events - special.expit(design @ fit.coefficients))
    influence = (design @ fit.covariance[1]) * residuals
    return Statistic(float(fit.coefficients[1]), influence, size=1 / fit.covariance[1, 1])


def brier_score(risk: FloatArray, events: FloatArray, weights: Weights = 1) -> Statistic:
    """The mean squared difference between the risks and the events."""
    errors = (events - risk) ** 2
    value = float((weights * errors).mean())
    influence = weights * (errors - value) / len(errors)
    variance = float(influence @ influence)
    size = value * (1 - value) / variance if variance > 0 else len(errors)
    return Statistic(value, influence, size)


def net_benefit(
    flagged: BoolArray, events: FloatArray, threshold: float, weights: Weights = 1
) -> Statistic:
    """True positives less false positives weighted by the threshold's odds, for each case.

    References
    ----------
    Vickers and Elkin (2006), decision curve analysis.
    """
    n = len(events)
    if not threshold < 1:
        return Statistic.undefined(n)
    benefits = flagged * (events - threshold) / (1 - threshold)
    value = float((weights * benefits).mean())
    influence = weights * (benefits - value) / n
    # Half a case is added, so that the interval has a width even if no case is flagged.
    variance = float(influence @ influence) + 0.5 / n**2
    return Statistic(value, influence, size=1 / variance)
