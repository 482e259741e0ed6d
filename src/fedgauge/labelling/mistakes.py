"""Comparing the model's answers with the clinician's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedgauge.assessment.cohorts import target_of
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import prepared
from fedgauge.errors import InputError
from fedgauge.labelling.questions import Question, tasks_by_column


@dataclass(frozen=True)
class Comparison:
    """The `place` of a question, the clinician's `label` and the `model`'s answer, in words."""

    place: int
    label: str
    model: str


def comparisons(
    tasks: Sequence[Task], questions: Sequence[Question], path: Path
) -> list[Comparison]:
    """Compare the first model's answers with the sheet at `path`, read as `assess` reads it."""
    found: list[Comparison] = []
    for column, task in tasks_by_column(tasks).items():
        asked = {place: each for place, each in enumerate(questions) if each.column == column}
        found += _of_one_outcome(task, asked, path)
    return sorted(found, key=lambda comparison: comparison.place)


def about_models_answers(tasks: Sequence[Task]) -> str:
    """What a reader of the mistakes must know of where the model's answers are from, or ""."""
    notes = []
    if len(tasks_by_column(tasks)) < len(tasks):
        notes.append(f'These are the mistakes of the first model, "{tasks[0].name}".')
    if not all(task.outputs.has_threshold for task in tasks):
        notes.append("No threshold was chosen, so the model's answers are at an example of one.")
    return " ".join(notes)


def _of_one_outcome(task: Task, asked: dict[int, Question], path: Path) -> Iterator[Comparison]:
    try:
        task, part = prepared(task.with_sheet(path))  # an example threshold rests on the labels
    except InputError:  # the verdict gives the reason
        return
    classes = np.full(len(task.cases), -1)
    classes[part.rows] = part.labels.classes
    for place, question in asked.items():
        rows = np.array([row for row in question.rows if classes[row] >= 0])
        if not len(rows):
            continue
        target = target_of(task, rows)
        decisions = target.outcome.decisions(target.scores, target.main_index)
        chosen = int(decisions.predicted[0])
        if decisions.classes == 2:
            chosen = decisions.positive if decisions.flagged.any() else 1 - decisions.positive
        label = question.choices[classes[rows[0]]]
        yield Comparison(place, label.text, question.choices[chosen].text)
