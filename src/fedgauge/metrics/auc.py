"""The area under the ROC curve: measured from labels, or expected from risks."""

import math

import numpy as np

from fedgauge.metrics.statistic import Statistic
from fedgauge.records import FloatArray, IntArray


def tie_starts(ordered: FloatArray) -> IntArray:
    """Where each run of equal values begins."""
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


def auc_in_order(c: FloatArray, starts: IntArray) -> float:
    """The same, for outcomes in order of score, and the starts of the runs of tied scores."""
    positives = np.add.reduceat(c, starts) if len(starts) < len(c) else c
    negatives = np.diff(starts, append=len(c)) - positives
    with_itself = c.sum() - c @ c
    pairs = positives.sum() * negatives.sum() - with_itself
    concordant = positives @ (np.cumsum(negatives) - negatives / 2) - with_itself / 2
    return float(np.clip(concordant / pairs, 0, 1)) if pairs > 1e-12 else math.nan


def auc_statistic(scores: FloatArray, outcomes: FloatArray) -> Statistic:
    """AUC, with the placements of DeLong et al. (1988) as influence. Quickest on sorted scores."""
    if len(scores) < 2:
        return Statistic.undefined(len(scores))
    order = None if (scores[1:] >= scores[:-1]).all() else np.argsort(scores)
    c = outcomes if order is None else outcomes[order]
    starts = tie_starts(scores if order is None else scores[order])
    value = auc_in_order(c, starts)
    if math.isnan(value):
        return Statistic.undefined(len(scores))
    sizes, events = np.diff(starts, append=len(c)), np.add.reduceat(c, starts)
    positives, negatives = events.sum(), len(c) - events.sum()
    below = (np.cumsum(sizes - events) - (sizes - events) / 2) / negatives
    above = 1 - (np.cumsum(events) - events / 2) / positives
    moves = np.repeat([(below - value) / positives, (above - value) / negatives], sizes, axis=1)
    if order is not None:
        moves[:, order] = moves.copy()
    size = value * (1 - value) / auc_variance(value, positives, negatives) if 0 < value < 1 else 0
    size = size or min(positives, negatives)
    return Statistic.of_outcomes(value, moves[0], moves[1], outcomes, size)


def auc_variance(auc: float, positives: float, negatives: float) -> float:
    """Newcombe's (2006) symmetric form of Hanley and McNeil's variance."""
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    pairs = positives * negatives
    return auc * (1 - auc) * (1 + ((positives + negatives) / 2 - 1) * shape) / pairs
