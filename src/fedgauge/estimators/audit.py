"""Updating a label-free estimate with the labels of a random sample of the same cases."""

import math

import numpy as np
from scipy import special

from fedgauge.estimators.results import Estimate
from fedgauge.metrics.intervals import confidence, critical_z, interval
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import FloatArray

# The posterior of a proportion is integrated on this grid, which is finer near 0 and 1.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 2001)) ** 2
_GRID = (_EDGES[1:] + _EDGES[:-1]) / 2
_WIDTHS = np.diff(_EDGES)

# The prior, chosen by judgement. The model may be broken at this site, which lowers a metric by a
# normally distributed amount; or the label-free estimate may say nothing at all.
_BROKEN_CHANCE = 0.1
_BROKEN_DROP = 0.17
_BROKEN_DROP_SD = 0.08
_USELESS_CHANCE = 0.02

_CONFLICT = 1.5  # standard errors between the two, beyond which the labels' own interval is kept
_MAX_GAIN = 2.5  # a small sample can flatter the predictions, so their worth is limited


def corrected_for_case_mix(
    labelled: Statistic, on_sample: Statistic, on_all: Statistic
) -> tuple[float, float]:
    """Correct a proportion that was measured on a sample for how that sample differs from all.

    Parameters
    ----------
    labelled : Statistic
        The metric as measured on the sample.
    on_sample, on_all : Statistic
        The metric as the predictions expected it to be, on the sample and on all the cases.

    Returns
    -------
    value : float
    gain : float
        How many plain labels each label is worth after the correction.

    References
    ----------
    Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), prediction-powered inference.
    """
    usable = on_sample.case_mix_variance > 0 and labelled.case_mix_variance > 0
    if not usable or math.isnan(on_all.value):
        return labelled.value, 1.0
    slope = labelled.influence @ on_sample.influence / on_sample.case_mix_variance
    weight = float(np.clip(slope, 0, 1))
    residuals = labelled.influence - weight * on_sample.influence
    variance = max(float(residuals @ residuals), labelled.case_mix_variance / _MAX_GAIN)
    value = float(np.clip(labelled.value + weight * (on_all.value - on_sample.value), 0, 1))
    return value, labelled.case_mix_variance / variance


def audited(
    metric: Metric, free: Estimate, value: float, size: float, future_size: float
) -> Estimate:
    """Weigh what labels show against the label-free estimate.

    The label-free estimate is a prior with heavy tails, so enough labels overrule it.

    Parameters
    ----------
    free : Estimate
        The estimate without labels. If it is undefined, the labels' own value is returned.
    value : float
        What the labels show.
    size, future_size : float
        Its effective sample sizes, for these very cases and for the long-run value.
    """
    if math.isnan(free.estimate) or metric.scale != "proportion":
        row = Estimate.with_intervals("auto", metric, value, size, future_size)
        return row.changed(model=free.model)
    estimate, low, high = _posterior(free.estimate, free.low, free.high, value, size)
    conflict = _conflict(free.estimate, free.low, free.high, value, size)
    doubt = min(conflict / _CONFLICT, 1) ** 4  # agreeing labels must not widen the future interval
    _, future_low, future_high = _posterior(
        free.estimate, free.future_low, free.future_high, value, future_size, doubt
    )
    row = free.changed(
        estimate=estimate,
        low=low,
        high=high,
        future_low=min(future_low, estimate),
        future_high=max(future_high, estimate),
    )
    if conflict > 2 * _CONFLICT:
        return row.noting(contradicted="the labels contradict the label-free estimate")
    return row


def interval_with_labels(row: Estimate, labels: int) -> tuple[float, float]:
    """The future interval to expect from so many labels, if they bear the estimate out."""
    return _posterior(row.estimate, row.future_low, row.future_high, row.estimate, labels, 0)[1:]


def _conflict(centre: float, low: float, high: float, value: float, size: float) -> float:
    """The number of standard errors between the labels' value and the label-free estimate."""
    middle = np.clip((centre + value) / 2, 0.01, 0.99)
    variance = middle * (1 - middle) / size + _deviation(centre, low, high, value) ** 2
    return float(abs(value - centre) / np.sqrt(variance))


def _deviation(centre: float, low: float, high: float, at: FloatArray | float) -> FloatArray:
    """The label-free standard deviation, on whichever side of the estimate `at` lies."""
    return np.maximum(np.where(at < centre, centre - low, high - centre) / critical_z(), 2e-3)


def _posterior(
    centre: float, low: float, high: float, value: float, size: float, doubt: float = 1
) -> tuple[float, float, float]:
    """The posterior median and interval, given a proportion `value` seen in `size` cases.

    `doubt` scales the prior's heavy tails.
    """
    sample_low, sample_high = interval(value, size)
    if size > 1e5:  # the likelihood is then narrower than the grid
        return value, sample_low, sample_high
    sd = _deviation(centre, low, high, _GRID)
    trusted = np.exp(-0.5 * ((_GRID - centre) / sd) ** 2) / sd * _WIDTHS
    dropped = (_GRID - centre + _BROKEN_DROP) / np.hypot(sd, _BROKEN_DROP_SD)
    broken = np.exp(-0.5 * dropped**2) * _WIDTHS
    prior = (1 - _BROKEN_CHANCE - _USELESS_CHANCE) * trusted / trusted.sum()
    prior += doubt * (_BROKEN_CHANCE * broken / broken.sum() + _USELESS_CHANCE * _WIDTHS)

    hits = value * size
    log_likelihood = special.xlogy(hits, _GRID) + special.xlog1py(size - hits, -_GRID)
    mass = np.cumsum(prior * np.exp(log_likelihood - log_likelihood.max()))
    quantiles = [0.5, (1 - confidence()) / 2, (1 + confidence()) / 2]
    median, new_low, new_high = np.interp(quantiles, mass / mass[-1], _EDGES[1:])
    if _conflict(centre, low, high, value, size) > _CONFLICT:
        new_low = min(new_low, sample_low)
        new_high = max(new_high, sample_high)
    return float(median), float(0 if value == 0 else new_low), float(1 if value == 1 else new_high)
