"""Figures of a small site that can be pooled without bias.

With few events, a site's own value decides how precise it seems: more deaths than expected make
observed over expected look more certain. Weighting many small sites in that way biases the result.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from fedgauge.metrics.calibration import log_odds_of
from fedgauge.metrics.intervals import unit_variance
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import CALIBRATION_SLOPE, PREVALENCE
from fedgauge.metrics.sample import Sample, with_mean_one
from fedgauge.metrics.statistic import Statistic

FEW_EVENTS = 100
"""A site is small if fewer patients than this had the outcome, or did not. Riley and others (2021)
ask for so many of each to measure calibration."""

_WEAK_PRIOR = 0.01
_LEAST_RISK = 1e-6


def _slope_in_one_step(sample: Sample) -> Statistic:
    assert sample.decisions.risk is not None
    log_odds = log_odds_of(sample.decisions.risk)
    trials = np.ones(sample.n) * sample.each_weight
    events = trials * sample.events
    ones = np.ones((sample.n, 1))
    level = fit_logistic(ones, events, [_WEAK_PRIOR], offset=log_odds, trials=trials).coefficients
    risk = special.expit(log_odds + level)
    spread = trials * risk * (1 - risk) + 1e-300
    centred = log_odds - np.average(log_odds, weights=spread)
    information = float(spread @ centred**2)
    if not information > 1e-9:
        return Statistic.undefined(sample.n)
    influence = (events - trials * risk) * centred / information
    return Statistic(1 + float(influence.sum()), influence, information)


SLOPE_IN_ONE_STEP = replace(CALIBRATION_SLOPE, name="slope_in_one_step", compute=_slope_in_one_step)
"""One Newton step from a slope of 1, as in Peto's method. Its size does not depend on its value."""


def usual_size(metric: Metric, sample: Sample) -> float:
    """A metric's effective sample size on these cases if their risks came true."""
    assert sample.decisions.risk is not None
    if metric is SLOPE_IN_ONE_STEP:
        size = metric.compute(sample).size
    else:
        risk = np.clip(sample.decisions.risk, _LEAST_RISK, 1 - _LEAST_RISK)
        weights = with_mean_one(
            np.tile(sample.drawn_weight * np.ones(sample.n), 2) * np.r_[risk, 1 - risk]
        )
        both = sample.decisions.cases(np.tile(np.arange(sample.n), 2))
        found = metric.compute(Sample(both, np.repeat([1, 0], sample.n), weights=weights))
        variance = 2 * np.sum(found.influence**2 / weights) + 0.5 / sample.n**2
        size = unit_variance(found.value, metric.scale) / variance
    # Weights and a patient's several rows cost this metric about what they cost the prevalence.
    return float(size * PREVALENCE.statistic(sample).size / sample.n)
