"""The rule for measured metrics: no cell of a confusion table that follows from them is unsafe."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fedgauge.disclosure.cells import is_mixed, is_small, patients_in, pooled_cells
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.metrics.confusion import Confusion
from fedgauge.metrics.metric import Metric, measure
from fedgauge.metrics.registry import recall_name
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray
from fedgauge.scores import Decisions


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
    if not has_several_classes(labels, patients, min_cell):
        return {metric.name for metric in metrics if metric.about != "workload"}

    hidden = {recall_name(class_names[c]) for c in pooled_cells(sizes, min_cell)}
    if any(is_small(size, min_cell) for size in sizes):
        hidden.add("balanced_accuracy")
    if len(class_names) == 2:
        if not can_rank(sizes[1], sizes.sum(), min_cell):
            hidden |= {metric.name for metric in metrics if metric.needs == "ranking"}
        if _predicts_a_rare_class(sample.decisions, patients, min_cell):
            hidden |= {"balanced_accuracy", *map(recall_name, class_names)}
        if not _sides_are_safe(sample, patients, min_cell):
            hidden |= {m.name for m in metrics if m.needs == "flag" and m.about == "model"}
    return hidden


def _predicts_a_rare_class(decisions: Decisions, patients: Patients, min_cell: int) -> bool:
    """Of two classes, the recalls would then give the outcomes of the few who are given it."""
    return decisions.classes == 2 and few_on_a_side(decisions.predicted == 1, patients, min_cell)


def _sides_are_safe(sample: Sample, patients: Patients, min_cell: int) -> bool:
    """The threshold and the most likely class cut the cases into up to four groups."""
    decisions = sample.decisions
    groups = 2 * decisions.flagged + decisions.predicted.astype(int)
    return groups_are_safe(groups, sample.outcomes == 1, patients, min_cell)


def groups_are_safe(groups: IntArray, events: BoolArray, patients: Patients, min_cell: int) -> bool:
    """Whether the number of events in each group, such as each side of a threshold, may be given.

    A patient who knows their own score knows their group. So each group must be large enough, and
    hold both outcomes. Each outcome must also have enough patients for a proportion.
    """
    sizes = patients_in(groups, patients)
    cells = patients_in(2 * groups + events, patients, 2 * len(sizes)).reshape(-1, 2)
    are_safe = [
        not size or (size >= min_cell and is_mixed(with_event, without, min_cell))
        for size, (without, with_event) in zip(sizes, cells, strict=True)
    ]
    return all(are_safe) and bool(np.all(cells.sum(axis=0) >= min_cell))


def few_on_a_side(flagged: BoolArray, patients: Patients, min_cell: int) -> bool:
    """Whether few patients are flagged, or few are not. Figures at the threshold reveal them."""
    return any(is_small(patients.count_with(side), min_cell) for side in (flagged, ~flagged))


def has_several_classes(labels: IntArray, patients: Patients, min_cell: int) -> bool:
    """Whether there are enough labelled patients, and not nearly all of them are of one class."""
    sizes = patients_in(labels, patients, 1)
    is_large_enough = patients.count_with(labels >= 0) >= min_cell
    return is_large_enough and is_mixed(sizes.max(), sizes.sum() - sizes.max(), min_cell)


def measured_for_sending(
    metrics: Sequence[Metric],
    decisions: Decisions,
    labels: IntArray,
    patients: Patients,
    class_names: Sequence[str],
    min_cell: int,
) -> dict[str, float]:
    """Measure the metrics as `measure` does, with NaN for those that are `withheld`."""
    known = labels >= 0
    if patients.count_with(known) < min_cell:
        return {}
    hidden = withheld(
        metrics, Sample(decisions, labels, patients).cases(known), class_names, min_cell
    )
    return without(measure(metrics, decisions, labels, min_cell), hidden)


def without(values: Mapping[str, float], names: Collection[str]) -> dict[str, float]:
    """The same values, with those of the given `names` withheld as NaN."""
    return {name: math.nan if name in names else value for name, value in values.items()}


declares(
    "The confusion matrix, without the rows of rare classes and without rare mistakes.",
    no_small_cell("cases"),
)(Confusion)


def confusion_for_sending(
    decisions: Decisions, labels: IntArray, patients: Patients, min_cell: int
) -> Confusion | None:
    """The confusion matrix, with NaN for the cells that are withheld, or None if all are.

    The row of a rare class is withheld, as its recall is. In the other rows, rare mistakes are
    withheld, along with enough other cells that none of them follows by subtraction.
    """
    if not has_several_classes(labels, patients, min_cell):
        return None
    whole = Confusion.of(decisions, labels)
    if min_cell == 1:
        return whole
    classes = decisions.classes
    known = labels >= 0
    if _predicts_a_rare_class(decisions.cases(known), patients.cases(known), min_cell):
        return None
    cells = np.where(known, classes * labels + decisions.predicted, -1)
    sizes = patients_in(cells, patients, classes**2).reshape(classes, classes)
    counts = whole.counts.copy()
    if classes > 2:  # with two classes, the recall gives the whole row anyway
        for c in range(classes):
            others = np.flatnonzero(np.arange(classes) != c)
            counts[c, others[pooled_cells(sizes[c, others], min_cell)]] = np.nan
    rare = np.isin(
        np.arange(classes), pooled_cells(patients_in(labels, patients, classes), min_cell)
    )
    counts[rare] = np.nan
    predicted = patients_in(np.where(known, decisions.predicted, -1), patients, classes)
    return Confusion(
        counts=counts,
        cases=np.where(rare, np.nan, whole.cases),
        precision=np.where(rare | (predicted < min_cell), np.nan, whole.precision),
    )
