"""Judging a task on all its cases at once, as `assess` and `validate` do."""

from dataclasses import replace

import numpy as np

from fedgauge.assessment.checks.codes import UNUSABLE
from fedgauge.assessment.cohorts import cohort_of, judged, release_evidence
from fedgauge.assessment.flow import excluded
from fedgauge.assessment.part import Part, part_of
from fedgauge.assessment.result import Result, assess_part
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.messages import Message
from fedgauge.scores import RiskScores

# Where nobody has chosen a threshold, the report shows the one that finds this share of the events.
_EXAMPLE_SENSITIVITY = 0.8


def assess_whole(task: Task, with_details: bool = True) -> Result:
    """Judge the model on the whole file, and on each subgroup."""
    task, part = prepared(task)
    cohort = cohort_of(task, task.site_name, part, task.prior)
    refuse_unusable_scores(task, cohort.checks)
    of_file = task.about_file()
    cohort = replace(
        cohort, checks=[*of_file, *cohort.checks], flow=[*excluded(of_file), *cohort.flow]
    )
    earlier = {"": release_evidence(task)}
    return assess_part(task, part, cohort, earlier, with_details=with_details)


def prepared(task: Task) -> tuple[Task, Part]:
    """The task at the threshold that it is to be judged at, and the rows that can be judged.

    Raises `InputError` if there are no such rows, or if the labels would give a biased result.
    """
    cases = task.cases
    part = part_of(task, np.arange(len(cases)))
    if not len(part.rows):
        column = part.left_out[-1].columns[0]
        raise InputError(
            f'{cases.table.source}: column "{column}" holds no score. Check the export.'
        )
    if part.label_status == "not_random":
        why = "they are too few to stand for the others"
        if task.has_sheet:
            why = "they are not the cases that fedgauge sample drew from this export"
        raise InputError(
            f"{cases.name}: {part.labels.known.sum()} of {len(part.rows)} cases have labels, and "
            f"{why}. Labels that happen to exist are usually the sickest patients', and would "
            "mislead. Label the drawn cases from the top down, keep all the sheet's columns, and "
            "give it with --labels. If these really are a random sample, add --labels-are-random."
        )
    if shortcoming := task.outcome.shortcoming(part.labels):
        raise InputError(f"{cases.name}: {shortcoming}")
    needs_labels = task.model is not None and not task.outcome.is_one_of_several
    if needs_labels and not part.labels.known.any():
        raise InputError(
            f'{cases.name}: has no outcomes in a column "{task.outcome.label_column}". '
            f"{task.outcome.missing_labels_remedy()}, or give a filled-in sheet with --labels. "
            "fedgauge sample draws the patients to label."
        )
    return (task if task.outputs.has_threshold else _at_example_threshold(task, part)), part


def refuse_unusable_scores(task: Task, checks: list[Message]) -> None:
    """Raise `InputError` if a release's one score is constant, reversed or on another scale."""
    cases = task.cases
    if cases.scores and cases.schema and not task.outcome.is_one_of_several:
        for check in checks:
            if check.is_problem and check.code in UNUSABLE:
                raise InputError(f"{cases.table.source}: {check.text}")


def _at_example_threshold(task: Task, part: Part) -> Task:
    target, labels, _ = judged(task, part, None)
    sample = target.outcome.sample(target.scores.decisions(0), labels, target.patients)
    is_event = sample.events == 1
    scores = task.scores
    if not is_event.any() or not isinstance(scores, RiskScores):
        return task
    assert sample.decisions.ranking is not None
    threshold = np.quantile(
        sample.decisions.ranking[is_event],
        1 - _EXAMPLE_SENSITIVITY + 1e-9,
        weights=None if sample.weights is None else sample.weights[is_event],
        method="inverted_cdf",
    )
    risk = np.nan if scores.delivered_risk is None else float(threshold)
    moved = replace(scores, threshold=risk, raw_threshold=float(threshold))
    return replace(task, run_model=lambda: moved)
