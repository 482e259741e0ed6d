"""Measured figures that may leave a site.

Withholding a proportion of few patients is not enough if it follows from the figures beside it.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fedgauge.metrics.metric import Metric, measure
from fedgauge.metrics.registry import AT_THRESHOLD, recall_name
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import BoolArray, IntArray
from fedgauge.scores import Decisions


def can_rank(events: int, labelled: int, min_cell: int) -> bool:
    """Whether there are enough cases of each outcome for their AUC to be given out."""
    return min(events, labelled - events) >= min(MIN_EVENTS, min_cell)


def is_small(count: int, min_cell: int) -> bool:
    """Whether a cell is neither empty nor large enough to be given out."""
    return 0 < count < min_cell


def without(values: Mapping[str, float], names: Sequence[str]) -> dict[str, float]:
    """The same values, with those of the given `names` withheld as NaN."""
    return {name: math.nan if name in names else value for name, value in values.items()}


def pooled_classes(counts: IntArray, min_cell: int) -> IntArray:
    """The numbers of the classes that must be pooled before their `counts` are given out.

    These are the classes under `min_cell` and, if their total is under it too, the next smallest.
    """
    order = np.argsort(counts, kind="stable")
    n_pooled = int((counts < min_cell).sum())
    if is_small(counts[order[:n_pooled]].sum(), min_cell):
        n_pooled += 1
    return order[:n_pooled]


def measure_classes(
    metrics: Sequence[Metric],
    class_names: Sequence[str],
    decisions: Decisions,
    labels: IntArray,
    min_cell: int,
) -> dict[str, float]:
    """Measure a classifier, withholding the figures from which a rare class's recall follows."""
    values = measure(metrics, decisions, labels, min_cell)
    counts = np.bincount(labels[labels >= 0], minlength=len(class_names))
    hidden = [recall_name(class_names[c]) for c in pooled_classes(counts, min_cell)]
    if any(is_small(count, min_cell) for count in counts):
        hidden.append("balanced_accuracy")
    if not can_rank(counts[1], counts.sum(), min_cell):
        hidden.append("auc")
    return without(values, hidden)


def few_on_a_side(flagged: BoolArray, min_cell: int) -> bool:
    """Whether few cases are flagged, or few are not. Figures at the threshold then reveal them."""
    return any(is_small(int(side.sum()), min_cell) for side in (flagged, ~flagged))


def measure_flagging(
    metrics: Sequence[Metric], decisions: Decisions, labels: IntArray, min_cell: int
) -> dict[str, float]:
    """Measure a two-class model at a threshold, unless that would single out a few cases.

    The threshold and the most likely class together cut the cases into up to four groups.
    """
    values = measure(metrics, decisions, labels, min_cell)
    known = labels >= 0
    groups = np.bincount((2 * decisions.flagged + decisions.predicted)[known])
    few = any(is_small(size, min_cell) for size in (*groups, *np.bincount(labels[known])))
    return without(values, AT_THRESHOLD if few else ())
