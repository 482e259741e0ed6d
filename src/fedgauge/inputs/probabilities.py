"""Recognising stored probabilities, which are often rounded, and taking their logarithms."""

import numpy as np

from fedgauge.records import BoolArray, FloatArray

_SMALLEST_PROBABILITY = 1e-30
_MOST_DECIMALS = 5
_MOST_FLOAT16_DECIMALS = 2  # With more, its own coarse steps would pass for rounding.
_SUM_TOLERANCE = 0.02
# A rounded zero is read as this share of the rounding step. The values that round to zero spread
# over orders of magnitude, so their typical value is far below half a step.
_ROUNDED_ZERO = 1 / 30


def rounding_step(probs: np.ndarray) -> float:
    """Return 0.01 if all values have two decimals, 1 if they are whole, and 0 if not rounded."""
    if probs.dtype.kind != "f":
        return 1.0
    precision = max(float(np.finfo(probs.dtype).eps), 2e-7)
    most_decimals = _MOST_DECIMALS if probs.itemsize > 2 else _MOST_FLOAT16_DECIMALS
    for decimals in range(most_decimals + 1):
        parts = (part.astype(np.float64) for part in probs)  # one checkpoint at a time
        if all(np.allclose(part, part.round(decimals), rtol=precision, atol=0) for part in parts):
            return 10.0**-decimals
    return 0.0


def not_probabilities(rows: np.ndarray, step: float) -> BoolArray:
    """Mark the rows that have a negative value, or whose sum is too far from 1 for their `step`."""
    rounding_error = min(rows.shape[1] * step / 2, 0.5) if step < 1 else 0
    tolerance = max(_SUM_TOLERANCE, rounding_error) + 1e-6
    is_negative = (rows < 0).any(axis=1)
    return np.asarray(is_negative | (abs(rows.sum(axis=1, dtype=float) - 1) > tolerance))


def log_probabilities(rows: np.ndarray, step: float) -> FloatArray:
    """Take logarithms. A zero is read as a small probability, and not as an impossible class."""
    smallest = step * _ROUNDED_ZERO if step else _SMALLEST_PROBABILITY
    return np.asarray(np.log(np.maximum(rows.astype(np.float64), smallest)))
