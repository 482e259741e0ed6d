"""Settling who the patients are and what their outcomes are, or stopping with a question."""

from collections.abc import Sequence

from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.plans.defaults import FILE, PATH
from fedgauge.records import IntArray
from fedgauge.suggestions import questions


def settle_patients(tasks: Sequence[Task]) -> None:
    """Raise `InputError` if the rows may belong to patients in another way than is declared."""
    plan = tasks[0].plan
    cases = tasks[0].cases
    table = cases.table
    if plan.one_row_per_patient:
        if plan.id_column and len(set(cases.patients)) < len(cases):
            raise InputError(
                f'{table.source}: --one-row-per-patient contradicts the ids in "{plan.id_column}", '
                "which repeat. Leave one of the two options out."
            )
    elif cases.patient_column:
        questions.ask_about_ids(table, cases.patient_column, is_declared=bool(plan.id_column))
    elif len(table.cells.columns):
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
