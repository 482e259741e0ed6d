"""Metrics together with each case's pull on them, from which their sampling errors follow.

An outcome may be a 0/1 label or a probability, so the same code measures and expects.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedgauge.estimators.ranking import auc_in_order, tie_starts
from fedgauge.records import BoolArray, FloatArray


@dataclass(frozen=True)
class Reading:
    """A metric's value. `pull` is how far each case moves it; `noise` is the variance that the
    outcomes' chance adds; `size` is the number of cases that it is, in effect, a share of.
    """

    value: float
    pull: FloatArray
    noise: float = 0.0
    size: float = 0.0
    swing: FloatArray | None = None  # its derivative in each case's outcome

    @property
    def case_mix(self) -> float:
        """The variance from drawing other cases."""
        return float(self.pull @ self.pull)


def undefined(n: int) -> Reading:
    return Reading(math.nan, np.zeros(n), math.nan)


def _binary(
    value: float, if_one: FloatArray, if_zero: FloatArray, c: FloatArray, size: float
) -> Reading:
    swing = if_one - if_zero
    moved = c * swing
    return Reading(value, if_zero + moved, float((moved * (1 - c)) @ swing), size, swing)


def mean_reading(outcomes: FloatArray, among: BoolArray | None = None) -> Reading:
    """The share of cases with the outcome: accuracy, or PPV among the flagged."""
    among = np.ones(len(outcomes), dtype=bool) if among is None else among
    size = float(among.sum())
    if not size:
        return undefined(len(outcomes))
    value = float(outcomes @ among / size)
    return _binary(value, among * ((1 - value) / size), among * (-value / size), outcomes, size)


def recall_reading(outcomes: FloatArray, called: BoolArray) -> Reading:
    """The share of cases with the outcome that were called so: sensitivity, or a class's recall."""
    size = float(outcomes.sum())
    if size < 1e-9:
        return undefined(len(outcomes))
    value = min(float(outcomes @ called / size), 1.0)
    return _binary(value, (called - value) / size, np.zeros(len(outcomes)), outcomes, size)


def auc_reading(scores: FloatArray, outcomes: FloatArray) -> Reading:
    """AUC, with DeLong's placements as the pulls. It is quickest on sorted scores."""
    if len(scores) < 2:
        return undefined(len(scores))
    order = None if (scores[1:] >= scores[:-1]).all() else np.argsort(scores)
    c = outcomes if order is None else outcomes[order]
    starts = tie_starts(scores if order is None else scores[order])
    value = auc_in_order(c, starts)
    if math.isnan(value):
        return undefined(len(scores))
    sizes, events = np.diff(starts, append=len(c)), np.add.reduceat(c, starts)
    positives, negatives = events.sum(), len(c) - events.sum()
    below = (np.cumsum(sizes - events) - (sizes - events) / 2) / negatives
    above = 1 - (np.cumsum(events) - events / 2) / positives
    pulls = np.repeat([(below - value) / positives, (above - value) / negatives], sizes, axis=1)
    if order is not None:
        pulls[:, order] = pulls.copy()
    size = value * (1 - value) / auc_variance(value, positives, negatives) if 0 < value < 1 else 0
    return _binary(value, pulls[0], pulls[1], outcomes, size or min(positives, negatives))


def auc_variance(auc: float, positives: float, negatives: float) -> float:
    """Newcombe's (2006) symmetric form of Hanley and McNeil's variance."""
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    return (
        auc * (1 - auc) * (1 + ((positives + negatives) / 2 - 1) * shape) / (positives * negatives)
    )
