"""Pooling a metric over sites, by a random-effects meta-analysis.

Each site is measured on its own patients, and those values are pooled. Stacked rows would mislead:
differences in prevalence alone raise their AUC.

References
----------
Debray and others (2017), BMJ 356:i6460.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from fedgauge.metrics.intervals import Scale, confidence, critical_z
from fedgauge.records import FloatArray

# A site is small if its value on the pooling scale has a larger variance than a count of 100 has.
_SMALL_SITE_VARIANCE = 1 / 100
_MOST_PASSES = 20
_TOLERANCE = 1e-4
_TAU_GRID = np.append(0, np.geomspace(1e-4, 2, 40))  # in units of the values' range


@dataclass(frozen=True)
class Pooled:
    """A metric over several sites. The intervals are at the confidence level in force.

    Attributes
    ----------
    estimate, low, high : float
        The value at the average site, and its interval.
    new_site_low, new_site_high : float
        The range in which a new site's true value is to be expected. It needs three sites.
    tau : float
        The standard deviation between sites, on the scale that was pooled. It needs two sites.
    i2 : float
        The share of the sites' variation that is not chance, from 0 to 1.
    weights : ndarray of shape (n_sites,)
        Each site's share in the estimate.
    """

    estimate: float
    low: float
    high: float
    new_site_low: float
    new_site_high: float
    tau: float
    i2: float
    weights: FloatArray

    @property
    def n_sites(self) -> int:
        """The number of sites that were pooled."""
        return len(self.weights)


def random_effects(values: FloatArray, variances: FloatArray) -> Pooled:
    """Pool one or more sites' `values`, which have these sampling `variances`, as they are.

    The variance between sites is REML's. The interval is Hartung and Knapp's, but never narrower
    than the normal one, which it can be when a few sites agree by chance. The range for a new site
    takes Student's t on two degrees of freedom fewer than there are sites. In it, the variance
    between sites is at least its own standard error, since less than that cannot be ruled out.
    """
    k = len(values)
    tau2 = _reml(values, variances) if k > 1 else 0.0
    weights = 1 / (variances + tau2)
    mean = float(np.average(values, weights=weights))
    reach = critical_z() / math.sqrt(weights.sum())
    new_reach = tau = i2 = math.nan
    if k > 1:
        variance_of_mean = weights @ (values - mean) ** 2 / ((k - 1) * weights.sum())
        level = (1 + confidence()) / 2
        reach = max(reach, special.stdtrit(k - 1, level) * math.sqrt(variance_of_mean))
        precisions = 1 / variances
        usual = (k - 1) / (precisions.sum() - precisions @ precisions / precisions.sum())
        tau, i2 = math.sqrt(tau2), tau2 / (tau2 + usual)
    if k > 2:
        between = max(tau2, math.sqrt(2 / (weights @ weights)))
        new_reach = max(
            reach, special.stdtrit(k - 2, level) * math.sqrt(between + variance_of_mean)
        )
    ends = mean - reach, mean + reach, mean - new_reach, mean + new_reach
    return Pooled(mean, *ends, tau, i2, weights / weights.sum())


def _reml(values: FloatArray, variances: FloatArray) -> float:
    def deviance(tau: FloatArray | float) -> FloatArray:
        weights = 1 / (variances + np.square(tau)[..., None])
        total = weights.sum(axis=-1)
        squares = (weights * (values - (weights @ values / total)[..., None]) ** 2).sum(axis=-1)
        return np.asarray(squares + np.log(total) - np.log(weights).sum(axis=-1))

    # The likelihood can have two peaks, so a grid finds the higher one first.
    grid = np.ptp(values) * _TAU_GRID
    best = int(np.argmin(deviance(grid)))
    if not best:
        return 0.0
    around = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    return float(
        scipy.optimize.minimize_scalar(deviance, bounds=around, options={"xatol": 1e-8}).x ** 2
    )


def pool_sites(
    values: Sequence[float], sizes: Sequence[float], scale: Scale, noise: Sequence[float] = ()
) -> Pooled:
    """Pool a metric: a proportion by its logit, a ratio by its logarithm, and others as they are.

    A small site's own value would decide its weight, and so bias the result: a site that happens to
    have more events seems more precise. Such a site is therefore transformed at the value that is
    predicted for it, as in a generalised linear mixed model (Breslow and Clayton, 1993). Its value
    may then be at the end of its range or, with noise, beyond it.

    Parameters
    ----------
    values, sizes : sequence of shape (n_sites,)
        Each site's value, and its effective sample size. See `intervals.effective_size`.
    scale : {"proportion", "ratio", "real"}
    noise : sequence of shape (n_sites,), optional
        The variance of any noise that was added to each value.
    """
    measured, size = np.array([values, sizes], dtype=float)
    added = np.array(noise, dtype=float) if len(noise) else np.zeros(len(size))
    if scale == "real":
        return random_effects(measured, 1 / size + added)
    is_ratio = scale == "ratio"
    forward, back = (np.log, np.exp) if is_ratio else (special.logit, special.expit)

    def unit_variance(value: FloatArray) -> FloatArray:
        return value if is_ratio else value * (1 - value)

    def inside(value: FloatArray, n: FloatArray) -> FloatArray:
        edge = np.minimum(0.5 / n, 0.5)
        return np.clip(value, edge, None if is_ratio else 1 - edge)

    def variances_at(value: FloatArray) -> FloatArray:
        return (1 / size + added / unit_variance(value)) / unit_variance(value)

    overall = inside(np.average(measured, weights=1 / (1 / size + added)), size.sum())
    own = inside(measured, size)
    is_small = (variances_at(overall) > _SMALL_SITE_VARIANCE) | (own != measured)
    centres = forward(own)
    for _ in range(_MOST_PASSES):
        working = centres + (measured - back(centres)) / unit_variance(back(centres))
        variances = variances_at(back(centres))
        found = random_effects(working, variances)
        tau2 = np.nan_to_num(found.tau) ** 2
        predicted = found.estimate + (working - found.estimate) * tau2 / (tau2 + variances)
        predicted = forward(inside(back(predicted), size.sum()))
        step = np.where(is_small, np.clip(predicted - centres, -1, 1), 0)
        if np.abs(step).max() < _TOLERANCE:
            break
        centres = centres + step
    ends = ("estimate", "low", "high", "new_site_low", "new_site_high")
    with np.errstate(over="ignore"):
        return replace(found, **{name: back(getattr(found, name)).item() for name in ends})
