"""Penalised logistic regression, for calibration curves and recalibration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from fedgauge.records import FloatArray, IntArray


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
    trials: IntArray | None = None,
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

    def loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        z = offset + design @ coefficients
        penalty = precision * (coefficients - start)
        loss = cases @ np.logaddexp(0, z) - events @ z + penalty @ (coefficients - start) / 2
        return float(loss), design.T @ (cases * special.expit(z) - events) + penalty

    bounds = [(lowest, None) for lowest in lower_bounds or [None] * len(start)]
    coefficients = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-13).x
    risk = special.expit(offset + design @ coefficients)
    information = design.T * (cases * risk * (1 - risk)) @ design + np.diag(precision)
    return LogisticFit(coefficients, np.linalg.inv(information))
