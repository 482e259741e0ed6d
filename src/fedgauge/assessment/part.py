"""Some of a task's rows, sorted by what is known of each: a whole file, a subgroup or a period."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.selection import outputs_differ, outputs_of
from fedgauge.assessment.task import Task
from fedgauge.inputs.account import left_out
from fedgauge.messages import Message, Severity
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Labels
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray

# Which cases have a label: none; a random sample; all; some, though it was sought for all; or some
# that were picked by hand, or are too few to use.
LabelStatus: TypeAlias = Literal["none", "audit", "all", "partial", "not_random"]

_MAX_WITHOUT_ID = 0.05  # the share of rows that may lack an id, as a judgement


@dataclass(frozen=True)
class Part:
    """The rows that count, with their patients and outcomes settled before any is set aside.

    Attributes
    ----------
    given_rows, counted : ndarray of int
        All its rows, and those of them that belong to a patient. Both are in increasing order.
    is_scored : ndarray of bool
        Which of the `counted` rows the model can be used on.
    all_labels, all_patients : Labels and Patients
        Those of the `counted` rows.
    label_status : str
    data : DataChecks
        The data checks of the scored rows.
    left_out : list of Message
        The account of the rows without an id or a score.
    """

    given_rows: IntArray
    counted: IntArray
    is_scored: BoolArray
    all_labels: Labels
    all_patients: Patients
    label_status: LabelStatus
    data: DataChecks
    left_out: list[Message]

    @cached_property
    def rows(self) -> IntArray:
        """The rows that have a score."""
        return self.counted[self.is_scored]

    @cached_property
    def labels(self) -> Labels:
        """The labels of `rows`."""
        return self.all_labels if self.is_scored.all() else self.all_labels.cases(self.is_scored)

    @cached_property
    def patients(self) -> Patients:
        """The patients of `rows`."""
        return (
            self.all_patients if self.is_scored.all() else self.all_patients.cases(self.is_scored)
        )


def part_of(task: Task, rows: IntArray, within: Part | None = None) -> Part:
    """Take some `rows`. If they are `within` another part, they keep the labels that it settled."""
    counted, without_id = _with_an_id(task, rows)
    scored, data, without_score = usable(task.checks, counted, len(task.cases))
    is_scored = np.isin(counted, scored) if len(scored) < len(counted) else counted >= 0
    patients = task.cases.patients_among(counted)
    if within is None:
        labels, status = _settled_labels(task, counted, is_scored, patients)
    else:
        labels = within.all_labels.cases(np.searchsorted(within.counted, counted))
        status = within.label_status
    return Part(
        rows, counted, is_scored, labels, patients, status, data, without_id + without_score
    )


def usable(
    data: DataChecks, rows: IntArray, n_cases: int
) -> tuple[IntArray, DataChecks, list[Message]]:
    """The `rows` that the model can be used on, their checks, and the account of the others.

    `data` are the checks of all the export's `n_cases`.
    """
    if len(rows) < n_cases:
        data = data.subset(rows)
    kept, account = data.usable_rows()
    if len(kept) < len(rows):
        return rows[kept], data.subset(kept), account
    return rows, data, account


def _with_an_id(task: Task, rows: IntArray) -> tuple[IntArray, list[Message]]:
    lacking = task.cases.lacks_id[rows]
    severity: Severity = "problem" if lacking.sum() > _MAX_WITHOUT_ID * len(rows) else "caution"
    why = "they have no id, so they cannot be given to a patient"
    if lacking.any() and _are_untypical(task, rows, lacking):
        severity = "problem"
        why += ". Their outcomes or predictions differ from the others', so the result is biased"
    account = left_out("no_id", rows[lacking], "rows", why, severity)
    columns = (task.cases.patient_column or "",)
    return rows[~lacking], [replace(entry, columns=columns) for entry in account]


def _are_untypical(task: Task, rows: IntArray, chosen: BoolArray) -> bool:
    classes = task.labels.classes[rows]
    is_of_class = classes[:, None] == np.arange(len(task.outcome.class_names))
    traits = np.column_stack([is_of_class, np.nan_to_num(outputs_of(task, rows))])
    return outputs_differ(traits, chosen)


def _settled_labels(
    task: Task, rows: IntArray, is_scored: BoolArray, patients: Patients
) -> tuple[Labels, LabelStatus]:
    labels = task.labels if len(rows) == len(task.cases) else task.labels.cases(rows)
    if task.plan.per_patient and len(rows):
        labels = task.outcome.labels_of_patients(labels, patients)
    known = labels.known
    if not (known & is_scored).any():
        return labels, "none"
    if known.all():
        return labels, "all"

    drawn = task.design and task.design.check(rows, known, is_scored)
    if drawn:
        labels = replace(labels, inclusion=drawn.inclusion)
    if task.plan.labels_are_random:
        return labels, "audit"
    if drawn and drawn.is_as_designed:
        labels = replace(labels, missing=drawn.skipped)
        return labels, "partial" if labels.are_for_all else "audit"
    if task.has_sheet and not known[is_scored].all():
        return labels, "not_random"
    labels = replace(labels, inclusion=None, missing=~known)
    are_enough = patients.count_with(known) >= min(MIN_PATIENTS, patients.count / 2)
    return labels, "partial" if are_enough else "not_random"
