"""Settling who the patients are and what their outcomes are, or stopping with a question."""

from collections.abc import Sequence

from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.patients import Patients
from fedgauge.plans.defaults import FILE, PATH, PATIENT_IDS
from fedgauge.records import IntArray
from fedgauge.suggestions import questions


def settle_patients(tasks: Sequence[Task]) -> None:
    """Raise `InputError` if the rows may belong to patients in another way than is declared."""
    plan = tasks[0].plan
    cases = tasks[0].cases
    table = cases.table
    column = cases.patient_column
    if cases.stays is not None:  # the ids were settled before the rows were gathered
        return
    if plan.one_row_per_patient:
        if not plan.id_column:
            usual = cases.schema.id_column if cases.schema else None
            questions.ask_about_repeats(table, filter(None, [usual, *PATIENT_IDS]))
        elif len(set(cases.patients)) < len(cases):
            raise InputError(
                f'{table.source}: --one-row-per-patient contradicts the ids in "{plan.id_column}", '
                "which repeat. Leave one of the two options out."
            )
        return
    if column:
        questions.ask_about_ids(table, column, is_declared=bool(plan.id_column))
        if cases.images is None:  # an image may name its patient itself
            questions.ask_about_empty_ids(table, column)
    # A column that nobody named, and that never repeats, may only count the rows.
    is_settled = column and (plan.id_column or Patients.of(cases.patients).repeat)
    if len(table.cells.columns) and not is_settled:
        outcomes = [name for task in tasks for name in task.outcome.export_columns]
        scores = [name for task in tasks if task.cases.scores for name in task.cases.scores.columns]
        groups = [
            asked if table.find(asked) else asked.rpartition(":")[0] for asked in plan.group_by
        ]
        others = [plan.site_column, plan.date_column, *groups, FILE, PATH, "folder"]
        questions.ask_about_patients(table, outcomes, scores, filter(None, others))


def with_labels(tasks: Sequence[Task], periods: Sequence[IntArray] = ()) -> list[Task]:
    """Settle the patients, and give each task its labels: those of the plan's sheet or the export.

    `periods` are the rows of each period, if the cases are divided into any.
    """
    sheet = tasks[0].plan.labels
    if sheet is None:
        labelled = [task.with_export_labels() for task in tasks]
    else:
        labelled = [task.with_sheet(sheet, periods) for task in tasks]
    settle_patients(labelled)
    return labelled
