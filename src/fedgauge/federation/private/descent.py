"""Private logistic regression: gradient descent with momentum, on the sites' noisy sums.

The constants were chosen on four tables, which docs/differential-privacy.md names.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from fedgauge.federation.private.steps import INTERCEPT_INPUT
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.records import FloatArray

ROUNDS = 30
_AVERAGED = 8  # the model is the mean of so many last rounds
_MOMENTUM = 0.8
# The whole descent lets noise move a standardised coefficient by about this much. A shorter descent
# shrinks the coefficients, as a ridge penalty does.
_NOISE_IN_COEFFICIENT = 0.3
# With fewer predictors than the first number, each is likely to be stronger, so the descent is
# longer in proportion, down to the second number.
_MANY_PREDICTORS, _FEW_PREDICTORS = 16, 4
_USUAL_DEVIATION = 0.4  # of a standardised input
# A step must be short enough for the steepest direction, which is taken to hold this share of the
# inputs' variance.
_STEEPEST_SHARE = 0.3
# Gradients are bounded at a fraction of the inputs' usual length: a quarter if there is much noise,
# and the whole if there are this many patients for each unit of noise.
_LEAST_BOUND = 0.25
_AMPLE = 8000


def bound_fraction(n: float, noise: float) -> float:
    """Return the bound on a gradient, over the inputs' usual length. See `descend`."""
    return float(np.clip(math.sqrt(n / noise / _AMPLE), _LEAST_BOUND, 1))


def descend(
    noisy_gradient: Callable[[FloatArray, FloatArray, FloatArray, float], FloatArray],
    schema: TableSchema,
    n: float,
    prevalence: float,
    noise: float,
) -> FloatArray:
    """Fit the coefficients of `models.logistic`, in `ROUNDS` calls of `noisy_gradient`.

    Parameters
    ----------
    noisy_gradient : callable
        Takes the coefficients, centres, scales and bound of a `GradientRequest`, and returns the
        total of the sites' replies.
    n, prevalence : float
        Roughly, the number of training patients and their share of events.
    noise : float
        The standard deviation of the noise in the mean of all the rounds' totals.
    """
    centres, covariance = schema.unit_moments()
    variances = np.diag(covariance)
    # A measurement gets the spread of a balanced flag. A category has two inputs that differ.
    scales = np.concatenate(
        [
            np.full(column.width, math.sqrt(2))
            if column.categories
            else [
                2 * math.sqrt(column.unit_moments()[1].item()) if np.isnan(column.yes_share) else 1
            ]
            for column in schema.columns
        ]
    )
    total_variance = float(np.sum(variances / scales**2))
    bound = bound_fraction(n, noise) * math.sqrt(total_variance + INTERCEPT_INPUT**2)
    information = n * prevalence * (1 - prevalence)
    error = math.hypot(bound * noise, _USUAL_DEVIATION * math.sqrt(information))
    length = _MANY_PREDICTORS / np.clip(len(schema.columns), _FEW_PREDICTORS, _MANY_PREDICTORS)
    rate = min(
        1 / (information * max(_STEEPEST_SHARE * total_variance, 0.5)),
        length * _NOISE_IN_COEFFICIENT / error * (1 - _MOMENTUM) / ROUNDS,
    )

    def on_unit_scale(weights: FloatArray) -> FloatArray:
        slopes = weights[1:] / scales
        # Rounded, so that a resumed study repeats its requests exactly.
        return np.append(INTERCEPT_INPUT * weights[0] - slopes @ centres, slopes).round(6)

    weights = np.append(special.logit(prevalence) / INTERCEPT_INPUT, np.zeros(len(centres)))
    velocity = np.zeros(len(weights))
    path = []
    for _ in range(ROUNDS):
        gradient = bound * noisy_gradient(on_unit_scale(weights), centres, scales, bound)
        velocity = _MOMENTUM * velocity + gradient
        weights = weights - rate * velocity
        path.append(weights)
    return on_unit_scale(np.mean(path[-_AVERAGED:], axis=0))
