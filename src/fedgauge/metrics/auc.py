"""The area under the ROC curve: measured from labels, or expected from risks."""

import math

import numpy as np

from fedgauge.metrics.statistic import Statistic
from fedgauge.records import FloatArray, IntArray


def tie_starts(ordered: FloatArray) -> IntArray:
    """The index at which each run of equal values begins, in a sorted array."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def auc(scores: FloatArray, outcomes: FloatArray | IntArray) -> float:
    """Σ c_i (1 − c_j) 1[s_i > s_j] over Σ c_i (1 − c_j), for i ≠ j, with ties as half.

    With 0/1 outcomes this is the measured AUC. With risks it is the model-based concordance:
    the AUC to expect if those risks are right. NaN where there is no pair to rank.

    Parameters
    ----------
    scores, outcomes : ndarray of shape (n_cases,)

    Examples
    --------
    >>> auc(np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 1, 1]))
    0.75
    """
    if len(scores) < 2:
        return math.nan
    if outcomes is scores:  # risks that are their own scores need no permutation
        ordered = np.sort(scores)
        return auc_in_order(ordered.astype(np.float64, copy=False), tie_starts(ordered))
    order = np.argsort(scores)
    return auc_in_order(outcomes[order].astype(np.float64, copy=False), tie_starts(scores[order]))


def auc_in_order(outcomes: FloatArray, starts: IntArray) -> float:
    """The AUC of outcomes that are sorted by score, given the starts of the runs of tied scores."""
    positives = _by_tie(outcomes, starts)
    negatives = np.diff(starts, append=len(outcomes)) - positives
    return _concordance(positives, negatives, with_itself=outcomes.sum() - outcomes @ outcomes)


def _by_tie(values: FloatArray, starts: IntArray) -> FloatArray:
    return np.add.reduceat(values, starts) if len(starts) < len(values) else values


def _concordance(positives: FloatArray, negatives: FloatArray, with_itself: float) -> float:
    """The AUC from the counts at each score. A case of uncertain outcome is no pair with itself."""
    pairs = positives.sum() * negatives.sum() - with_itself
    concordant = positives @ (np.cumsum(negatives) - negatives / 2) - with_itself / 2
    return float(np.clip(concordant / pairs, 0, 1)) if pairs > 1e-12 else math.nan


def auc_statistic(
    scores: FloatArray,
    outcomes: FloatArray,
    weights: FloatArray | None = None,
    order: IntArray | None = None,
) -> Statistic:
    """The AUC, with the placement values of DeLong et al. (1988) as each case's influence.

    `scores` and `outcomes` are those of `auc`. `weights` has one for each case, and `order` is the
    permutation that sorts the scores, if it is already known.
    """
    n = len(scores)
    if n < 2:
        return Statistic.undefined(n)
    order = np.argsort(scores) if order is None else order
    starts = tie_starts(scores[order])
    as_positive = outcomes if weights is None else outcomes * weights
    as_negative = (1 if weights is None else weights) - as_positive
    events = _by_tie(as_positive[order], starts)
    others = _by_tie(as_negative[order], starts)
    value = _concordance(events, others, with_itself=float(as_positive @ as_negative))
    if math.isnan(value):
        return Statistic.undefined(n)

    positives = events.sum()
    negatives = others.sum()
    negatives_below = (np.cumsum(others) - others / 2) / negatives
    positives_above = 1 - (np.cumsum(events) - events / 2) / positives
    sizes = np.diff(starts, append=n)
    if_one, if_zero = np.empty((2, n))
    if_one[order] = np.repeat((negatives_below - value) / positives, sizes)
    if_zero[order] = np.repeat((positives_above - value) / negatives, sizes)
    if weights is not None:
        if_one *= weights
        if_zero *= weights

    size = min(positives, negatives)
    if 0 < value < 1:
        size = value * (1 - value) / auc_variance(value, positives, negatives)
    # The rarer class decides most of the variance, so its cases get most of the weight.
    shares = as_positive * (negatives / positives) + as_negative * (positives / negatives)
    shares /= positives + negatives
    return Statistic.of_outcomes(value, if_one, if_zero, outcomes, size, shares)


def auc_variance(auc: float, positives: float, negatives: float) -> float:
    """The variance of an AUC from its value and the class sizes alone.

    This is Newcombe's (2006) symmetric form of Hanley and McNeil's formula.
    """
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    pairs = positives * negatives
    return auc * (1 - auc) * (1 + ((positives + negatives) / 2 - 1) * shape) / pairs
