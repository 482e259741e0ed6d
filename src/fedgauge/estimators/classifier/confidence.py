"""Estimators that read one checkpoint's confidence: ATC, COT and COTT."""

from typing import Self

import numpy as np

from fedgauge.estimators.classifier.transport import transport_plan
from fedgauge.records import FloatArray, IntArray, Record
from fedgauge.scores import log_softmax

TEMPERATURES = np.geomspace(0.05, 20, 31)


def temperature_losses(logits: FloatArray, labels: IntArray) -> FloatArray:
    """The summed log loss at each of `TEMPERATURES`. Sites' sums can be added."""
    shifted = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T)
    own = shifted[labels, np.arange(len(labels))].sum()
    return np.array([np.log(np.exp(shifted / t).sum(axis=0)).sum() - own / t for t in TEMPERATURES])


def best_temperature(losses: FloatArray) -> float:
    """The lowest point of the parabola through the grid's three best neighbours."""
    best = int(losses.argmin())
    if best in (0, len(losses) - 1):
        return float(TEMPERATURES[best])
    left, middle, right = losses[best - 1 : best + 2]
    step = (left - right) / (2 * (left - 2 * middle + right))
    return float(TEMPERATURES[best] * (TEMPERATURES[1] / TEMPERATURES[0]) ** step)


def top_log_odds(logits: FloatArray) -> FloatArray:
    """The top probability as log odds, which keeps apart scores that would all round to 1."""
    ordered = np.sort(logits, axis=1)
    rest = ordered[:, :-1]
    return np.asarray(ordered[:, -1] - rest[:, -1] + log_softmax(rest)[:, -1])


class ScoreThreshold(Record):
    """A threshold on scores. Of the cases exactly at it, a share `ties` counts as above."""

    value: float
    ties: float

    @classmethod
    def passing(cls, scores: FloatArray, count: int) -> Self:
        """The threshold that exactly `count` of these scores pass."""
        value = np.sort(scores)[min(len(scores) - count, len(scores) - 1)]
        at = _equal(scores, value)
        return cls(value=value, ties=(count - (~at & (scores > value)).sum()) / at.sum())

    def share_above(self, scores: FloatArray) -> float:
        at = _equal(scores, self.value)
        return float((~at & (scores > self.value)).mean() + self.ties * at.mean())


def _equal(scores: FloatArray, value: float) -> np.ndarray:
    return np.abs(scores - value) <= 1e-12 * max(abs(value), 1)


def transported_probability(probs: FloatArray, class_shares: FloatArray) -> FloatArray:
    """Give each case's probability of the label that optimal transport assigns to it.

    Labels are assigned in the given shares, at a cost of one minus the label's probability. The
    mean is COT's estimate of accuracy, and COTT thresholds the single values.

    Parameters
    ----------
    probs : ndarray of shape (n_cases, n_classes)
    class_shares : ndarray of shape (n_classes,)

    Returns
    -------
    ndarray of shape (n_cases,)

    References
    ----------
    Lu et al. (2023), confidence optimal transport.
    """
    distinct, case, counts = np.unique(probs, axis=0, return_inverse=True, return_counts=True)
    plan = transport_plan(distinct, counts.astype(float), class_shares)
    return np.asarray(((plan * distinct).sum(axis=1) / plan.sum(axis=1))[case.ravel()])
