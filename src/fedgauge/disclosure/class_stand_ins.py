"""Stand-in classes, which are to a classifier what `stand_ins.py` is to one score.

The noisy sums are the number of cases in each class, the number of right answers for each predicted
class and in all, and the total log probability of the true classes.
"""

import numpy as np
import scipy
from scipy import special

from fedgauge.disclosure.budget import Budget, capped_weights
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray

_MOST_SURPRISE = 5.0  # a log probability counts as no lower than minus this
# The shares of the budget for those four kinds of sum. The first is halved, since a patient who
# changes class moves two of its sums.
_SHARES = (0.3 / 2, 0.15, 0.35, 0.2)
_WEAK_PRIOR = 0.01
_PULL = 2.0  # log odds for a class, for each case by which it is behind its expected number


def stand_in_classes(
    logits: FloatArray, labels: IntArray, patients: Patients, budget: Budget, min_cell: int
) -> IntArray:
    """Make up a class for each case. A class with about `min_cell` patients or fewer gets none.

    Parameters
    ----------
    logits : ndarray of shape (n_cases, n_classes)
    labels : ndarray of shape (n_cases,)
        The real classes.
    """
    n, n_classes = logits.shape
    log_probabilities = special.log_softmax(logits, axis=1)
    order = np.lexsort((log_probabilities.max(axis=1), logits.argmax(axis=1)))
    log_probabilities = log_probabilities[order]
    weights = capped_weights(np.ones(n), patients, min_cell)
    deviations = [patients.totals(weights).max() * budget.part(each).deviation for each in _SHARES]
    weights = weights[order]
    is_predicted = np.eye(n_classes, dtype=bool)[log_probabilities.argmax(axis=1)]
    closeness = np.maximum(log_probabilities / _MOST_SURPRISE, -1)

    def sums_of(shares: FloatArray) -> FloatArray:
        cases = shares * weights[:, None]
        right = (cases * is_predicted).sum(axis=0)
        return np.r_[cases.sum(axis=0), right, right.sum(), np.vdot(cases, closeness)]

    sizes = [n_classes, n_classes, 1, 1]
    exact = sums_of(np.eye(n_classes)[labels[order]])
    rng = budget.generator(logits, exact * np.arange(1, len(exact) + 1), weights)
    sums = rng.normal(exact, np.repeat(deviations, sizes))

    # Nothing below reads a label.
    counts = sums[:n_classes]
    is_common = counts >= min(min_cell * weights.sum() / patients.count, counts.max())
    counts *= is_common * weights.sum() / counts[is_common].sum()
    sums[n_classes:-2] *= is_common & is_predicted.any(axis=0)
    start = np.where(is_common, log_probabilities, -np.inf)
    prior = np.repeat([_WEAK_PRIOR, deviations[1] ** 2, _WEAK_PRIOR, _WEAK_PRIOR], sizes)

    def tilted(tilts: FloatArray) -> FloatArray:
        """The logits, with a tilt for each of the sums."""
        for_class, for_right = np.split(tilts[:-2], 2)
        return start + for_class + is_predicted * (for_right + tilts[-2]) + closeness * tilts[-1]

    def loss(tilts: FloatArray) -> tuple[float, FloatArray]:
        new = tilted(tilts)
        value = weights @ special.logsumexp(new, axis=1) - tilts @ sums + prior @ tilts**2 / 2
        return float(value), sums_of(special.softmax(new, axis=1)) - sums + prior * tilts

    tilts = scipy.optimize.minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B").x
    classes = np.empty(n, dtype=int)
    classes[order] = _dealt(special.log_softmax(tilted(tilts), axis=1), rng)
    return classes


def _dealt(log_shares: FloatArray, rng: np.random.Generator) -> list[int]:
    """Draw each case's class, favouring one that has so far had fewer cases than it should."""
    behind = np.zeros(log_shares.shape[1])
    classes = []
    by_chance = log_shares + rng.gumbel(size=log_shares.shape)
    for shares, chances in zip(np.exp(log_shares), by_chance, strict=True):
        classes.append(int(np.argmax(chances + _PULL * behind)))
        behind += shares
        behind[classes[-1]] -= 1
    return classes
