"""Describing the range of some numbers without the values of the patients at its ends."""

import math

import numpy as np
from scipy import special

from fedgauge.patients import Patients
from fedgauge.records import FloatArray

_TAIL = 0.01  # the usual range runs from the 1st to the 99th percentile
_STEPS_IN_RANGE = 20  # a bound is rounded to at most this part of the range
_NATURAL_LIMITS = (0, 1, 100)  # of amounts, proportions and percentages


def inner_limits(values: FloatArray, patients: Patients, min_cell: int) -> tuple[float, float]:
    """The lowest and highest values that `min_cell` patients reach, for bottom- and top-coding.

    Parameters
    ----------
    values : ndarray of shape (n_cases,)
        NaN where missing.
    patients : Patients
        The patient of each case.
    min_cell : int

    Returns
    -------
    low, high : float
        Both are NaN if too few patients have a value to fill a cell at each end.
    """
    observed = ~np.isnan(values)
    lowest = highest = values[observed]
    if patients.numbers is not None:
        lowest = np.full(patients.count, np.inf)
        highest = np.full(patients.count, -np.inf)
        np.minimum.at(lowest, patients.numbers[observed], values[observed])
        np.maximum.at(highest, patients.numbers[observed], values[observed])
        lowest, highest = lowest[lowest < np.inf], highest[highest > -np.inf]
    if len(lowest) < 2 * min_cell - 1:
        return math.nan, math.nan
    low = np.partition(lowest, min_cell - 1)[min_cell - 1]
    high = np.partition(highest, -min_cell)[-min_cell]
    return float(low), float(high)


def usual_range(values: FloatArray, patients: Patients, min_cell: int) -> tuple[float, float]:
    """Estimate the 1st and 99th percentiles, without using the most extreme patients' values.

    Where a percentile lies beyond `inner_limits`, it is extrapolated from that limit and the
    median, as for a normal distribution. Each bound is a round number, unless it is a value that
    `min_cell` patients share. The parameters and results are those of `inner_limits`.
    """
    low, high = inner_limits(values, patients, min_cell)
    if math.isnan(low):
        return low, high
    observed = values[~np.isnan(values)]
    low = max(low, float(np.quantile(observed, _TAIL, method="higher")))
    high = min(high, float(np.quantile(observed, 1 - _TAIL, method="lower")))
    step = _round_step((high - low) / _STEPS_IN_RANGE or abs(high) or 1)
    if not (observed % 1).any():
        step = max(step, 1)
    if patients.count_with(values == high) < min_cell:
        high = _upper_bound(observed, high, step)
    if patients.count_with(values == low) < min_cell:
        low = -_upper_bound(-observed, -low, step)

    # Neither extrapolation nor rounding may cross a limit that all the values respect.
    floor = 0 if observed.min() >= 0 else -math.inf
    ceiling = min((limit for limit in _NATURAL_LIMITS if observed.max() <= limit), default=math.inf)
    return float(max(floor, low)) + 0.0, float(min(ceiling, high))


def _upper_bound(observed: FloatArray, inner: float, step: float) -> float:
    """Extrapolate from the value `inner` to the 99th percentile, and round that up to `step`."""
    tail = float(np.mean(observed >= inner))
    median = float(np.median(observed))
    stretch = special.ndtri(_TAIL) / special.ndtri(np.clip(tail, _TAIL, 0.25))
    bound = median + stretch * (inner - median) if inner > median else inner
    return float(f"{math.ceil(bound / step) * step:.12g}")


def _round_step(most: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is at most `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return max((digit * power for digit in (2, 5) if digit * power <= most), default=power)
