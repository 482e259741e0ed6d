"""Turning the lines of an audit sheet into questions, in the order of the draw."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.assessment.audit.matching import SheetLines, drawn_lines, read_sheet
from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.inputs.tables.cells import cell_key, name_key
from fedgauge.inputs.tables.outcomes import NO, YES
from fedgauge.plans.defaults import LABEL
from fedgauge.records import IntArray


@dataclass(frozen=True)
class Choice:
    """One answer: the `value` that the sheet gets, its `text` on the page, and its `key` or ""."""

    value: str
    text: str
    key: str


CANNOT_TELL = Choice("?", "Cannot tell", "?")  # every reader takes "?" for a missing value


@dataclass(frozen=True)
class Question:
    """What the clinician is asked about one case, which may be all of one patient's rows.

    Attributes
    ----------
    case, patient : int
        The place of the case, and of the drawn patient whose case it is, from 0.
    lines, rows : list of int
        The sheet's lines that the answer fills in, and the export's rows that it is about.
    column : str
        The sheet's column for the answer.
    text : str
    choices : list of Choice
        In the order of the classes.
    """

    case: int
    patient: int
    lines: list[int]
    rows: list[int]
    column: str
    text: str
    choices: list[Choice]

    def text_of(self, cell: str) -> str:
        """An answer in words. A spreadsheet may have respelt it."""
        texts = {cell_key(choice.value): choice.text for choice in (*self.choices, CANNOT_TELL)}
        return texts.get(cell_key(cell), cell)


def tasks_by_column(tasks: Sequence[Task]) -> dict[str, Task]:
    """The task of each column to fill in. Of several models with one outcome, it is the first."""
    by_column: dict[str, Task] = {}
    for task in tasks:
        by_column.setdefault(task.outcome.sheet_columns[0], task)
    return by_column


def questions_of(tasks: Sequence[Task], sheet: SheetFile, path: Path) -> list[Question]:
    """A sheet's questions. Raises `InputError` if it is of other cases, or has a bad label."""
    plan = tasks[0].plan
    table, cases = read_sheet(sheet.lines, tasks[0].cases, plan)
    table = replace(table, source=str(path))
    asked = {
        column: (task.outcome.question(outcome_name(task)) or "", _choices(task))
        for column, task in tasks_by_column(tasks).items()
    }
    for name in (cases.id_name, *asked):
        if sheet.find(name) is None:
            raise InputError(
                f'{path}: has no column "{name}", so it is no sheet for these data. Choose another '
                "name, or give the same --id-column as when it was drawn."
            )
    for column, task in tasks_by_column(tasks).items():
        task.outcome.read_labels(task.columns_of(table), [column])  # no answer can mend a bad one
    everything = np.ones(len(table), dtype=bool)
    matched = SheetLines.of(table, cases, everything)
    line_of_row = matched.line_of_case(everything)

    rows_by_case: dict[int, list[int]] = {}
    for row in _in_order_of_draw(line_of_row, drawn_lines(table, cases, matched, ())):
        together = cases.patients[row] if plan.per_patient else line_of_row[row]
        rows_by_case.setdefault(together, []).append(row)
    patients: dict[int, int] = {}
    questions = []
    for case, rows in enumerate(rows_by_case.values()):
        patient = patients.setdefault(matched.id_of_case[rows[0]], len(patients))
        lines = (table.cells.index[np.unique(line_of_row[rows])] - 1).tolist()
        questions += [Question(case, patient, lines, rows, name, *asked[name]) for name in asked]
    return questions


def _in_order_of_draw(line_of_row: IntArray, drawn: pd.DataFrame) -> list[int]:
    """The listed rows. Only the start of a draw is a draw too, and a sheet may have been sorted."""
    rows = np.flatnonzero(line_of_row >= 0)
    places = drawn.place.reindex(rows).to_numpy(dtype=float)  # NaN, and so last, if added by hand
    return rows[np.lexsort((line_of_row[rows], places))].tolist()


def outcome_name(task: Task) -> str | None:
    """The outcome in the words of the user or the release, or else the name of its column."""
    purpose = task.card.purpose
    if task.plan.outcome or purpose.outcome:
        return task.plan.outcome or ", ".join(filter(None, [purpose.outcome, purpose.time_horizon]))
    column = task.outcome.label_column
    return None if name_key(column) == LABEL or task.outcome.finding else column


def _choices(task: Task) -> list[Choice]:
    names = task.outcome.class_names
    if names != ["0", "1"]:
        return list(map(Choice, names, names, keys_for(names)))
    coding = task.columns_of(task.cases.table).coding
    no, yes = (stated[0] if stated else "" for stated in (coding.negative, coding.positive))
    no = no or ("1" if yes and cell_key(yes) in NO else "0")
    yes = yes or ("0" if cell_key(no) in YES else "1")
    return [Choice(no, "No", "n"), Choice(yes, "Yes", "y")]


def keys_for(names: Sequence[str]) -> list[str]:
    """A key for each class, or "". It is part of that class's name, and begins no other name.

    It is the name's first letter if possible, then that of a later word, and then any letter. A
    digit is a key only if it is a whole word of one name, so 1 never stands for class 10.
    """
    words = [re.findall(r"-?\d+(?:\.\d+)?|[^\W\d_]+", name.lower()) for name in names]
    initials = [[w[0] for w in of_name if w.isalpha() or len(w) == 1] for of_name in words]
    firsts = Counter(of_name[0] for of_name in initials if of_name)
    uses = Counter(initial for of_name in initials for initial in set(of_name))
    keys = []
    for of_name in initials:
        first = [key for key in of_name[:1] if firsts[key] == 1 and key.isalpha()]
        keys.append(next(iter(first + [key for key in of_name if uses[key] == 1]), ""))
    for place, name in sorted(enumerate(names), key=lambda pair: len(pair[1])):
        free = (c for c in name.lower() if c.isalpha() and c not in firsts and c not in keys)
        keys[place] = keys[place] or next(free, "")
    return keys
