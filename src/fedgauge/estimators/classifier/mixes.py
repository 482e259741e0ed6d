"""Class distributions ("mixes"), and the adjustment of predicted probabilities to match one."""

import numpy as np
import scipy
from scipy import special

from fedgauge.metrics.intervals import Z
from fedgauge.records import FloatArray

_MOST_VARIED_CLASSES = 16  # bounds the work of `plausible_mixes`
_SINKHORN_ITERATIONS = 300
_SINKHORN_TOLERANCE = 1e-3  # on each class's proportion


def within_chance(shares: FloatArray, plain: FloatArray) -> FloatArray:
    """Move an assumed class distribution towards the predicted one, as far as sampling explains.

    A sample's class distribution differs from its population's by chance. The fraction of the
    difference that is kept is the chi-square statistic's expected value over its observed value.

    Parameters
    ----------
    shares : ndarray of shape (n_classes,)
        The assumed class distribution of the population.
    plain : ndarray of shape (n_cases, n_classes)
        The predicted probabilities of the sample.

    Returns
    -------
    ndarray of shape (n_classes,)
        The class distribution to assume for the sample.
    """
    possible = shares > 0
    predicted = np.where(possible, plain.mean(axis=0) + 1e-12, 0)
    predicted /= predicted.sum()
    difference = predicted - shares
    chi_square = len(plain) * (difference[possible] ** 2 / shares[possible]).sum()
    degrees_of_freedom = possible.sum() - 1
    due_to_chance = min(degrees_of_freedom / max(chi_square, 1e-12), 1)
    return shares + due_to_chance * difference


def rescaled(logits: FloatArray, shares: FloatArray) -> FloatArray:
    """Adjust predictions to a class distribution, by adding a bias to each class's logit.

    The biases minimise a convex function whose gradient is the mean probabilities minus `shares`.

    Parameters
    ----------
    logits : ndarray of shape (n_cases, n_classes)
    shares : ndarray of shape (n_classes,)
        The class distribution to match.

    Returns
    -------
    ndarray of shape (n_cases, n_classes)
        Probabilities whose mean over the cases is `shares`.
    """
    possible = shares > 1e-9
    by_class = logits[:, possible].T.copy()
    target = shares[possible] / shares[possible].sum()
    scale = np.sqrt(target)  # preconditioning, so that rare classes converge as fast as common ones

    def objective_and_gradient(scaled_bias: FloatArray) -> tuple[float, FloatArray]:
        bias = scaled_bias / scale
        shifted = by_class + bias[:, None]
        largest = shifted.max(axis=0)
        odds = np.exp(shifted - largest)
        normaliser = odds.sum(axis=0)
        objective = (np.log(normaliser) + largest).mean() - target @ bias
        mean_probs = odds @ (1 / normaliser) / len(normaliser)
        return objective, (mean_probs - target) / scale

    best = scipy.optimize.minimize(
        objective_and_gradient,
        np.zeros_like(target),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 300, "ftol": 0, "gtol": 1e-8},
    )
    probs = np.zeros_like(logits)
    probs[:, possible] = special.softmax(by_class.T + best.x / scale, axis=-1)
    return probs


def with_factor(shares: FloatArray, c: int, factor: float) -> FloatArray:
    """Return the class distribution `shares` with the odds of class `c` multiplied by `factor`."""
    weights = shares * np.where(np.arange(len(shares)) == c, factor, 1)
    return np.asarray(weights / weights.sum())


def plausible_mixes(shares: FloatArray, seen: FloatArray, spread: float) -> FloatArray:
    """Move each class in turn to the 5th and to the 95th percentile of its plausible frequency.

    Parameters
    ----------
    shares, seen : ndarray of shape (n_classes,)
        The assumed and the predicted class distribution. If there are many classes, only those
        that are most frequent in either are varied.
    spread : float
        The standard deviation of the log of a class's proportion.

    Returns
    -------
    ndarray of shape (n_varied_classes, 2, n_classes)
        For each varied class, the distribution in which it is rarer, and then more frequent.
    """
    most_frequent_first = np.argsort(-np.maximum(shares, seen), kind="stable")
    varied = most_frequent_first[:_MOST_VARIED_CLASSES]
    if len(shares) == 2:
        # One class's gain is the other's loss, so one change carries the variance of both.
        varied = varied[:1]
        spread = spread * np.sqrt(2)
    factors = np.exp([-Z * spread, Z * spread])
    return np.array([[with_factor(shares, c, factor) for factor in factors] for c in varied])


def class_factors(probs: FloatArray, mixes: FloatArray) -> FloatArray:
    """Approximate `rescaled` for many class distributions at once, by Sinkhorn iteration.

    Parameters
    ----------
    probs : ndarray of shape (n_cases, n_classes)
    mixes : ndarray of shape (..., n_classes)
        The class distributions to match.

    Returns
    -------
    ndarray of the same shape as `mixes`
        For each distribution, the factors by which to multiply `probs` before normalising each row.
    """
    targets = mixes.reshape(-1, probs.shape[1]) + 1e-12
    factors = np.ones_like(targets)
    for _ in range(_SINKHORN_ITERATIONS):
        normalisers = factors @ probs.T
        mean_probs = factors * ((1 / normalisers) @ probs) / len(probs)
        if np.abs(mean_probs - targets).max() < _SINKHORN_TOLERANCE:
            break
        factors *= targets / mean_probs
        factors /= factors.max(axis=1, keepdims=True)
    return factors.reshape(mixes.shape)
