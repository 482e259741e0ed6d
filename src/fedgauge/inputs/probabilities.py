"""Probabilities as they are stored, which is often rounded."""

import numpy as np

from fedgauge.records import BoolArray, FloatArray

_LEAST = 1e-30
_MOST_DIGITS = 5
_ZERO = 1 / 30  # of a step: what rounds to zero spreads over orders of magnitude below it


def rounding_step(probs: np.ndarray) -> float:
    """0.01 if every value has two decimals, 1 if all are whole, and 0 if they are not rounded."""
    if probs.dtype.kind != "f":
        return 1.0
    precision = max(float(np.finfo(probs.dtype).eps), 2e-7)
    for digits in range(_MOST_DIGITS + 1 if probs.itemsize > 2 else 3):
        parts = (part.astype(np.float64) for part in probs)
        if all(np.allclose(p, p.round(digits), precision, 0) for p in parts):
            return 10.0**-digits
    return 0.0


def not_probabilities(rows: np.ndarray, step: float) -> BoolArray:
    """Which rows do not sum to 1, even allowing for each value's rounding."""
    slack = max(0.02, min(rows.shape[1] * step / 2, 0.5) * (step < 1)) + 1e-6
    return np.asarray((rows < 0).any(axis=1) | (abs(rows.sum(axis=1, dtype=float) - 1) > slack))


def log_probabilities(rows: np.ndarray, step: float) -> FloatArray:
    """A rounded zero stands for anything under half a step, and is not taken as impossible."""
    least = step * _ZERO if step else _LEAST
    return np.asarray(np.log(np.maximum(rows.astype(np.float64), least)))
