"""The confidence interval of a metric. Every interval of a sampling error comes from here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias

from scipy import special

LEVEL = 0.9
"""By default, the share of cases in which an interval is meant to hold the truth."""

Z = float(special.ndtri((1 + LEVEL) / 2))
"""The standard errors on each side of such an interval. Fitted widths are for this level."""

_confidence = ContextVar("confidence", default=LEVEL)

# A proportion lies in [0, 1], a ratio is positive, and a real number may be anything.
Scale: TypeAlias = Literal["proportion", "ratio", "real"]
RANGES: dict[Scale, tuple[float, float]] = {
    "proportion": (0, 1),
    "ratio": (0, math.inf),
    "real": (-math.inf, math.inf),
}


@contextmanager
def confidence_of(level: float) -> Iterator[None]:
    """Give every interval that is worked out within this context the confidence `level`."""
    token = _confidence.set(level)
    try:
        yield
    finally:
        _confidence.reset(token)


def confidence() -> float:
    """The confidence level that is in force."""
    return _confidence.get()


def critical_z() -> float:
    """The standard errors on each side of an interval, at the confidence level in force."""
    return float(special.ndtri((1 + confidence()) / 2))


def bonferroni_z(n_looks: int) -> float:
    """The standard errors by which one of so many results must fail, for that to be no chance."""
    return float(-special.ndtri((1 - confidence()) / 2 / n_looks))


def unit_variance(value: float, scale: Scale = "proportion") -> float:
    """The variance of one observation with this mean: binomial, Poisson or standard normal."""
    if scale == "proportion":
        return value * (1 - value)
    return value if scale == "ratio" else 1.0


def effective_size(value: float, variance: float, scale: Scale = "proportion") -> float:
    """The number of independent observations whose mean would have this value and variance.

    A value at the end of its range would have no variance, so it is moved one standard deviation
    inside the range first.
    """
    if variance == 0:
        return math.inf
    margin = min(math.sqrt(variance), 0.5)
    lowest, highest = RANGES[scale]
    inside = min(max(value, lowest + margin), highest - margin)
    return unit_variance(inside, scale) / variance


def interval(
    value: float, size: float, scale: Scale = "proportion", z: float | None = None
) -> tuple[float, float]:
    """The score interval: every true value that is within `z` of its own standard errors.

    For a proportion this is Wilson's (1927) interval. It never leaves the range of the scale.

    Parameters
    ----------
    value : float
        The estimate.
    size : float
        Its effective sample size. Infinity gives an interval of no width.
    z : float, optional
        By default `critical_z`.

    Returns
    -------
    low, high : float
    """
    if math.isnan(value) or not size > 0:
        return math.nan, math.nan
    k = (z or critical_z()) ** 2 / size
    if scale == "real":
        return value - math.sqrt(k), value + math.sqrt(k)
    half = math.sqrt(k * unit_variance(value, scale) + k**2 / 4)
    shrinkage = 1 + k if scale == "proportion" else 1
    low = (value + k / 2 - half) / shrinkage
    high = (value + k / 2 + half) / shrinkage
    lowest, highest = RANGES[scale]
    return min(max(low, lowest), value), max(min(high, highest), value)
