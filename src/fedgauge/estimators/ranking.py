"""The area under the ROC curve: measured from labels, or expected from risks."""

import math

import numpy as np

from fedgauge.records import FloatArray, IntArray


def tie_starts(ordered: FloatArray) -> IntArray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def auc(scores: FloatArray, outcomes: FloatArray | IntArray) -> float:
    """Σ c_i (1 − c_j) 1[s_i > s_j] over Σ c_i (1 − c_j), for i ≠ j, with ties as half.

    With 0/1 outcomes this is the measured AUC. With risks it is the model-based concordance:
    the AUC to expect if those risks are right. NaN where there is no pair to rank.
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
