"""The rule for measured metrics: no cell of a confusion table that follows from them is unsafe."""

import math
from collections.abc import Sequence

import numpy as np

from fedgauge.disclosure.cells import is_mixed, is_small, patients_in, pooled_cells
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import recall_name
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.patients import Patients


def can_rank(events: int, labelled: int, min_cell: int) -> bool:
    """Whether there are enough patients of each outcome for their AUC to be given out."""
    return min(events, labelled - events) >= min(MIN_EVENTS, min_cell)


def publishable(
    metrics: Sequence[Metric], sample: Sample, class_names: Sequence[str], min_cell: int
) -> dict[str, float]:
    """Measure the metrics on labelled cases, to three decimals, with NaN for those withheld."""
    hidden = withheld(metrics, sample, class_names, min_cell)
    return {m.name: math.nan if m.name in hidden else round(m.value(sample), 3) for m in metrics}


def withheld(
    metrics: Sequence[Metric], sample: Sample, class_names: Sequence[str], min_cell: int
) -> set[str]:
    """The names of the metrics that would describe a few patients, or give their outcomes away."""
    if min_cell == 1:
        return set()
    patients = sample.patients or Patients(sample.n)
    labels = sample.outcomes.astype(int)
    sizes = patients_in(labels, patients, len(class_names))
    if patients.count < min_cell or not is_mixed(sizes.max(), sizes.sum() - sizes.max(), min_cell):
        return {metric.name for metric in metrics if metric.about != "workload"}

    hidden = {recall_name(class_names[c]) for c in pooled_cells(sizes, min_cell)}
    if any(is_small(size, min_cell) for size in sizes):
        hidden.add("balanced_accuracy")
    if len(class_names) == 2:
        if not can_rank(sizes[1], sizes.sum(), min_cell):
            hidden |= {metric.name for metric in metrics if metric.needs == "ranking"}
        if not _sides_are_safe(sample, patients, min_cell):
            hidden |= {m.name for m in metrics if m.needs == "flag" and m.about == "model"}
    return hidden


def _sides_are_safe(sample: Sample, patients: Patients, min_cell: int) -> bool:
    """A patient who knows their own score knows their side of the threshold.

    With the most likely class too, the cases fall into up to four groups. Each must be large
    enough, and hold both outcomes. Each outcome must also have enough patients for a proportion.
    """
    decisions = sample.decisions
    groups = 2 * decisions.flagged + decisions.predicted.astype(int)
    cells = patients_in(2 * groups + (sample.outcomes == 1), patients, 8).reshape(4, 2)
    sizes = patients_in(groups, patients, 4)
    are_safe = [
        not size or (size >= min_cell and is_mixed(events, others, min_cell))
        for size, (others, events) in zip(sizes, cells, strict=True)
    ]
    return all(are_safe) and bool(np.all(cells.sum(axis=0) >= min_cell))
