"""Penalised logistic regression, for calibration curves and recalibration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from fedgauge.records import FloatArray, IntArray

# A larger problem is first solved on an even sample of this many rows, and then refined.
_MOST_ROWS = 50_000
_MOST_NEWTON_STEPS = 20
_NEWTON_TOLERANCE = 1e-4  # the error that remains after such a step is about its square


class LogisticFit(NamedTuple):
    """The coefficients at the posterior mode, and their covariance matrix."""

    coefficients: FloatArray
    covariance: FloatArray


def fit_logistic(
    design: FloatArray,
    events: IntArray | FloatArray,
    prior_precision: Sequence[float] | FloatArray,
    *,
    prior_mean: Sequence[float] | FloatArray | None = None,
    offset: FloatArray | float = 0.0,
    trials: IntArray | FloatArray | None = None,
    lower_bounds: Sequence[float | None] | None = None,
) -> LogisticFit:
    """Fit P(event) = expit(offset + design · coefficients), under independent normal priors.

    Parameters
    ----------
    design : ndarray of shape (n_rows, n_terms)
    events, trials : ndarray of shape (n_rows,)
        The number of events in each row, and of cases. By default each row is one case.
    prior_precision, prior_mean : sequence of shape (n_terms,)
        One over each prior's variance, and its mean, which is 0 by default.
    lower_bounds : sequence of shape (n_terms,), optional
        The least value of each coefficient, or None.
    """
    precision = np.asarray(prior_precision, dtype=np.float64)
    start = np.zeros(len(precision)) if prior_mean is None else np.asarray(prior_mean, dtype=float)
    cases = np.ones(len(events)) if trials is None else trials

    offsets = np.broadcast_to(offset, len(events))
    bounds = [(lowest, None) for lowest in lower_bounds or [None] * len(start)]

    def minimised(rows: slice) -> FloatArray:
        def loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
            z = offsets[rows] + design[rows] @ coefficients
            change = coefficients - start
            loss = cases[rows] @ np.logaddexp(0, z) - events[rows] @ z + precision @ change**2 / 2
            residuals = cases[rows] * special.expit(z) - events[rows]
            return float(loss), design[rows].T @ residuals + precision * change

        return np.asarray(
            optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-13).x
        )

    def newton_step(coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The step from these coefficients, and the covariance matrix at them."""
        risk = special.expit(offsets + design @ coefficients)
        information = design.T * (cases * risk * (1 - risk)) @ design + np.diag(precision)
        covariance = np.linalg.inv(information)
        gradient = design.T @ (events - cases * risk) - precision * (coefficients - start)
        return covariance @ gradient, covariance

    if len(events) > _MOST_ROWS and lower_bounds is None:
        coefficients = minimised(np.s_[:: len(events) // _MOST_ROWS + 1])
        for _ in range(_MOST_NEWTON_STEPS):
            step, covariance = newton_step(coefficients)
            if not np.abs(step).max() < 1:  # the sample was no guide
                break
            coefficients = coefficients + step
            if np.abs(step).max() < _NEWTON_TOLERANCE:
                return LogisticFit(coefficients, covariance)
    coefficients = minimised(np.s_[:])
    return LogisticFit(coefficients, newton_step(coefficients)[1])
