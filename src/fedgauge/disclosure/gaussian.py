"""The Gaussian mechanism of differential privacy, and what its uses cost together.

One patient can move a sum by a vector of length 1 at most. Noise with the standard deviation σ then
has the *cost* 1 / σ². Costs add up, even if each sum is chosen after seeing the earlier ones, and
the total is the μ² of Gaussian differential privacy.

References
----------
Dong, Roth and Su (2022), Gaussian differential privacy.
Balle and Wang (2018), Improving the Gaussian mechanism for differential privacy.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy import optimize, special

from fedgauge.records import FloatArray

# Sums are of whole numbers, with this many to the unit, so no rounding error can tell of a patient.
_UNITS = 2**24
_MARGIN = 1 - 1e-6  # keeps a bound that is computed in floating point on its safe side


def noisy_sum(blocks: Iterable[FloatArray], cost: float) -> FloatArray:
    """Add up one vector for each patient, and add noise from OpenDP and the operating system.

    Parameters
    ----------
    blocks : iterable of ndarray of shape (n_patients, n_sums)
        The patients' vectors, in at least one block. A vector that is longer than 1 is shortened
        to that, and one that is not finite counts as zero.
    cost : float
        The noise in each sum has the variance 1 / `cost`.
    """
    from opendp import domains, measurements, metrics, mod

    total = np.sum([_in_units(block).sum(axis=0) for block in blocks], axis=0)
    mod.enable_features("contrib")  # OpenDP's name for the parts whose proofs it has not yet vetted
    mechanism = measurements.make_gaussian(
        domains.vector_domain(domains.atom_domain(T="i64")),
        metrics.l2_distance(T=float),
        scale=_UNITS / math.sqrt(cost),
    )
    return np.array(mechanism(total.tolist())) / _UNITS


def _in_units(vectors: FloatArray) -> np.ndarray:
    """Bound each vector's length by 1, and round it towards zero, which cannot lengthen it."""
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
        bounded = np.where(np.isfinite(lengths), vectors / np.maximum(lengths, 1), 0)
    return np.trunc(bounded * (_UNITS * _MARGIN)).astype(np.int64)


def _delta(cost: float, epsilon: float) -> float:
    mu = math.sqrt(cost)
    second = math.exp(epsilon + special.log_ndtr(-mu / 2 - epsilon / mu))
    return float(special.ndtr(mu / 2 - epsilon / mu) - second)


def epsilon_of(cost: float, delta: float) -> float:
    """Return the least ε for which replies of this total `cost` are (ε, `delta`)-private."""
    if cost == 0 or _delta(cost, 0) <= delta:
        return 0.0
    highest = cost / 2 - math.sqrt(cost) * special.ndtri(delta)
    return float(optimize.brentq(lambda epsilon: _delta(cost, epsilon) - delta, 0, highest))


def cost_of(epsilon: float, delta: float) -> float:
    """Return the greatest total cost at which replies are (`epsilon`, `delta`)-private."""
    log_cost = optimize.brentq(lambda x: _delta(math.exp(x), epsilon) - delta, -60, 20)
    return math.exp(log_cost) * _MARGIN
