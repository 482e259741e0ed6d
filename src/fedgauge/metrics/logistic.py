"""Penalised logistic regression, for calibration curves and recalibration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from fedgauge.records import FloatArray, IntArray

# A larger problem is first solved on an even sample of this many rows, and then refined.
_MOST_ROWS = 50_000
_MOST_NEWTON_STEPS = 20
_WILD_STEP = 100  # in log odds; a step that is merely long is shortened to 1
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

    def loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        z = offsets + design @ coefficients
        change = coefficients - start
        loss = cases @ np.logaddexp(0, z) - events @ z + precision @ change**2 / 2
        return float(loss), design.T @ (cases * special.expit(z) - events) + precision * change

    def newton_step(coefficients: FloatArray, rows: slice) -> tuple[FloatArray, FloatArray]:
        """The step from these coefficients, and the covariance matrix at them."""
        terms = design[rows]
        risk = special.expit(offsets[rows] + terms @ coefficients)
        expected = cases[rows] * risk
        information = terms.T * (expected * (1 - risk)) @ terms + np.diag(precision)
        covariance = np.linalg.inv(information)
        gradient = terms.T @ (events[rows] - expected) - precision * (coefficients - start)
        return covariance @ gradient, covariance

    def by_newton(coefficients: FloatArray, rows: slice) -> LogisticFit | None:
        """The fit, or None if the steps do not settle."""
        for _ in range(_MOST_NEWTON_STEPS):
            try:
                step, covariance = newton_step(coefficients, rows)
            except np.linalg.LinAlgError:
                break
            longest = np.abs(step).max()
            if not longest < _WILD_STEP:
                break
            coefficients = coefficients + step / max(longest, 1)
            if longest < _NEWTON_TOLERANCE:
                return LogisticFit(coefficients, covariance)
        return None

    if len(events) > _MOST_ROWS and lower_bounds is None:
        rough = by_newton(start, np.s_[:: len(events) // _MOST_ROWS + 1])
        if rough and (fit := by_newton(rough.coefficients, np.s_[:])):
            return fit
    found = scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-13)
    return LogisticFit(found.x, newton_step(found.x, np.s_[:])[1])
