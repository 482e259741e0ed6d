"""Temperature scaling, and the confidence scores behind ATC, COT and COTT.

ATC is average thresholded confidence (Garg et al. 2022). COT is confidence optimal transport, and
COTT is its thresholded form (Lu et al. 2023).
"""

from typing import Self

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.transport import transport_plan
from fedgauge.records import BoolArray, FloatArray, IntArray, Record

# Every site reports its loss on this grid, so that one exchange of messages fits a temperature.
TEMPERATURES = np.geomspace(0.05, 20, 31)


def temperature_losses(logits: FloatArray, labels: IntArray) -> FloatArray:
    """Compute the total log loss at each of `TEMPERATURES`. Several sites' results can be added.

    Parameters
    ----------
    logits : ndarray of shape (n_cases, n_classes)
    labels : ndarray of shape (n_cases,)

    Returns
    -------
    ndarray of shape (n_temperatures,)
    """
    shifted = logits - logits.max(axis=1, keepdims=True)
    by_class = np.ascontiguousarray(shifted.T)  # sums over a few classes are faster this way round
    true_class_total = by_class[labels, np.arange(len(labels))].sum()
    losses = []
    for temperature in TEMPERATURES:
        log_normalisers = np.log(np.exp(by_class / temperature).sum(axis=0))
        losses.append(log_normalisers.sum() - true_class_total / temperature)
    return np.array(losses)


def best_temperature(losses: FloatArray) -> float:
    """Return the temperature that minimises the loss, given the loss at each of `TEMPERATURES`.

    It interpolates with a parabola through the best grid point and its two neighbours.
    """
    best = int(losses.argmin())
    if best in (0, len(losses) - 1):
        return float(TEMPERATURES[best])
    left, middle, right = losses[best - 1 : best + 2]
    steps_to_vertex = (left - right) / (2 * (left - 2 * middle + right))
    step_ratio = TEMPERATURES[1] / TEMPERATURES[0]
    return float(TEMPERATURES[best] * step_ratio**steps_to_vertex)


def top_log_odds(logits: FloatArray) -> FloatArray:
    """Return the log odds of each case's predicted class, from (n_cases, n_classes) logits.

    Log odds rank the cases as the top probability does, but do not round to a tie at 1.
    """
    ordered = np.sort(logits, axis=1)
    top, others = ordered[:, -1], ordered[:, :-1]
    lead_over_second = top - others[:, -1]
    return np.asarray(lead_over_second + special.log_softmax(others, axis=-1)[:, -1])


@declares("Thresholds of confidence, which are read from binned scores.")
class ScoreThreshold(Record):
    """A threshold on confidence scores that splits ties in proportion.

    Attributes
    ----------
    value : float
        The threshold.
    ties : float
        The fraction of the cases exactly at the threshold that count as above it.
    """

    value: float
    ties: float

    @classmethod
    def passing(cls, scores: FloatArray, count: int) -> Self:
        """Find the threshold that exactly `count` of the `scores` pass."""
        position = min(len(scores) - count, len(scores) - 1)
        value = np.sort(scores)[position]
        above, tied = _above_and_tied(scores, value)
        return cls(value=value, ties=(count - above.sum()) / tied.sum())

    def share_above(self, scores: FloatArray) -> float:
        """Return the proportion of `scores` that pass the threshold."""
        above, tied = _above_and_tied(scores, self.value)
        return float(above.mean() + self.ties * tied.mean())


def _above_and_tied(scores: FloatArray, threshold: float) -> tuple[BoolArray, BoolArray]:
    """Mark the scores above the threshold, and those equal to it up to rounding error."""
    tied = np.abs(scores - threshold) <= 1e-12 * max(abs(threshold), 1)
    return ~tied & (scores > threshold), tied


def transported_probability(probs: FloatArray, class_shares: FloatArray) -> FloatArray:
    """Give each case's probability of the label that optimal transport assigns to it.

    The cost of a label is one minus its predicted probability. The mean of the result is COT's
    estimate of accuracy, and COTT applies a threshold to the single values.

    Parameters
    ----------
    probs : ndarray of shape (n_cases, n_classes)
        The predicted probabilities.
    class_shares : ndarray of shape (n_classes,)
        The class distribution that the assigned labels must follow.

    Returns
    -------
    ndarray of shape (n_cases,)

    References
    ----------
    Lu et al. (2023), confidence optimal transport.
    """
    # Identical cases are transported together, so that they get the same value.
    distinct, row_of_case, counts = np.unique(
        probs, axis=0, return_inverse=True, return_counts=True
    )
    plan = transport_plan(distinct, counts.astype(float), class_shares)
    by_row = (plan * distinct).sum(axis=1) / plan.sum(axis=1)
    return np.asarray(by_row[row_of_case.ravel()])
