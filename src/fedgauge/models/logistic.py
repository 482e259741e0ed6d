"""Logistic regression from sums over patients, which sites can add up without sharing a row.

The coefficients are an intercept, and then one for each input on the scale of `Covariates.scaled`.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from fedgauge.errors import InputError
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Covariates

_TOLERANCE = 1e-8  # the search ends when it would move no coefficient by more than this
_MOST_ROUNDS = 500
_OVERSHOOT = 0.5  # a step is too long if the loss then rises this fraction as steeply as it fell
_INTERCEPT_PENALTY = 1e-8  # keeps the intercept finite where all rows have one outcome


def margins(coefficients: FloatArray, covariates: Covariates) -> FloatArray:
    """Return each row's log odds."""
    result = np.empty(len(covariates.values))
    for rows, scaled in covariates.blocks():
        # Unlike a matrix product, this gives a row the same result whichever rows are beside it.
        terms = np.ascontiguousarray(scaled) * coefficients[1:]
        result[rows] = coefficients[0] + terms.sum(axis=1)
    return result


def loss_and_gradient(
    coefficients: FloatArray, scaled: FloatArray, labels: IntArray
) -> tuple[float, FloatArray]:
    """Return the log loss of some rows, and its gradient. Both are sums over the rows."""
    log_odds = coefficients[0] + scaled @ coefficients[1:]
    residuals = special.expit(log_odds) - labels
    loss = float(np.sum(np.logaddexp(0, log_odds) - labels * log_odds))
    return loss, np.append(residuals.sum(), residuals @ scaled)


def fit_from_gradients(
    gradient_at: Callable[[FloatArray], FloatArray],
    schema: TableSchema,
    n_rows: int,
    prevalence: float,
    penalty: float,
) -> FloatArray:
    """Find the coefficients of least penalised log loss, by BFGS.

    Newton's method would need fewer rounds, but a site's Hessian counts its patients in each pair
    of categories. SciPy's BFGS compares losses, whose rounding errors stop it too early.

    Parameters
    ----------
    gradient_at : callable
        Gives the gradient of the log loss of all the rows. Each call is one federated round.
    schema, n_rows, prevalence
        They give a first guess at the curvature, and do not affect the result.
    penalty : float
        Half of this times the square of each coefficient but the intercept is added to the loss.
    """
    means, covariance = schema.unit_moments()
    means = np.append(1, means)
    products = np.outer(means, means)
    products[1:, 1:] += covariance
    penalties = np.append(0, np.full(len(covariance), penalty))
    inverse = np.linalg.inv(n_rows * prevalence * (1 - prevalence) * products + np.diag(penalties))

    coefficients = np.append(special.logit(prevalence), np.zeros(len(covariance)))
    gradient = gradient_at(coefficients)
    step = -inverse @ gradient
    for _ in range(_MOST_ROUNDS):
        if np.abs(inverse @ gradient).max() < _TOLERANCE:
            return coefficients
        trial = coefficients + step
        new_gradient = gradient_at(trial) + penalties * trial
        slope, new_slope = gradient @ step, new_gradient @ step
        change = new_gradient - gradient
        if (curvature := change @ step) > 0:
            turned = inverse @ change / curvature
            inverse = inverse - np.outer(turned, step) - np.outer(step, turned)
            inverse += (1 + change @ turned) / curvature * np.outer(step, step)
        if new_slope > -_OVERSHOOT * slope:
            step = step * slope / (slope - new_slope)
        else:
            coefficients, gradient = trial, new_gradient
            step = -inverse @ gradient
    raise InputError(
        f"The logistic regression did not converge in {_MOST_ROUNDS} rounds. The predictors may "
        'separate the outcomes perfectly. Raise "ehr.penalty".'
    )


def train_centrally(scaled: FloatArray, labels: IntArray, penalty: float) -> FloatArray:
    """Fit the same model on rows that are all in one place."""
    design = np.column_stack([np.ones(len(labels)), scaled])
    precisions = np.append(_INTERCEPT_PENALTY, np.full(scaled.shape[1], penalty))
    return fit_logistic(design, labels, precisions).coefficients


def importance(coefficients: FloatArray, schema: TableSchema) -> FloatArray:
    """Return each column's share of the variance of the log odds, if columns were independent."""
    weights = coefficients[1:]
    variances = np.bincount(schema.owner, weights * (schema.unit_moments()[1] @ weights)).clip(0)
    return variances / (variances.sum() or 1)


def terms(coefficients: FloatArray, schema: TableSchema) -> list[tuple[str, float]]:
    """Name each term, and give its coefficient in the column's own unit."""
    scale = schema.covariates(np.empty((0, len(schema.owner))))
    per_unit = coefficients[1:] / scale.span
    names = []
    for column in schema.columns:
        if column.kind == "number":
            limits = f"kept within {column.low:g} to {column.low + column.span:g}"
            names.append(f"{column.name} (per unit, {limits}; {column.quartiles[1]:g} if missing)")
        for category, share in zip(column.categories, column.shares, strict=True):
            names.append(f"{column.name} = {category} ({share:.3g} if missing)")
    intercept = float(coefficients[0] - per_unit @ scale.low)
    return [("Intercept", intercept), *zip(names, per_unit.tolist(), strict=True)]
