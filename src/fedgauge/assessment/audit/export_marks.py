"""Recognising the export that a sheet was drawn from, where another could have the same ids.

Each line's code holds marks of a few of the patient's cells. The export is the same if any column
still gives most lines a mark that they hold. So rows and columns may be added, sorted or renamed,
and a new model's scores may replace the old.
"""

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.tables.cells import cell_key, numbers
from fedgauge.records import IntArray
from fedgauge.store.draw_codes import mark, marks_in

_MOST_MARKS = 3
_ROWS_LOOKED_AT = 500
_LINES_LOOKED_AT = 100
# A marked column agrees with another export's in at most half of the lines, by chance. With its
# own it must agree in four of five, which leaves room for corrections.
_MOST_ALIKE = 0.5
_AGREEING = 0.8


def export_marks(cases: Cases, rows: IntArray) -> list[str]:
    """The joined marks of each of these rows. They are empty if `row_checks` do their work."""
    marks = [""] * len(rows)
    if cases.id_name != cases.patient_column or not cases.ids.is_unique:
        return marks
    ids = cases.ids.iloc[rows]
    for name in _telling_columns(cases):
        of_column = map(mark, _keys(cases.table.cells[name].iloc[rows]), ids)
        marks = [earlier + new for earlier, new in zip(marks, of_column, strict=True)]
    return marks


def require_same_export(cases: Cases, codes: pd.Series, source: str) -> None:
    """Refuse the `codes` of one draw, by their rows, if they were written for other patients."""
    ids = cases.ids.astype("str").to_numpy()
    held = {ids[row]: set(marks) for row, code in codes.items() if (marks := marks_in(code))}
    held = dict(list(held.items())[:: len(held) // _LINES_LOOKED_AT + 1])
    if not held:
        return
    rows = np.flatnonzero(cases.ids.isin(list(held)))
    for _, cells in cases.table.cells.iloc[rows].items():
        pairs = zip(_keys(cells), ids[rows], strict=True)
        agreeing = {patient for key, patient in pairs if mark(key, patient) in held[patient]}
        if len(agreeing) >= _AGREEING * len(held):
            return
    raise InputError(
        f"{source}: the labels were drawn from another export. {cases.name} has the same ids in "
        f'"{cases.id_name}", but other values for them, as when pseudonyms are given out afresh. '
        "Use the export that the sheet was drawn from. If these are the same patients with new "
        "scores, keep the earlier scores too, in a column of any name."
    )


def _telling_columns(cases: Cases) -> list[str]:
    """The score, and then the columns with the most values, unless they only number the rows."""
    some = cases.table.cells.iloc[:: len(cases) // _ROWS_LOOKED_AT + 1]
    scores = cases.scores.columns[:1] if cases.scores else []
    by_variety = some.nunique().sort_values(ascending=False, kind="stable").index
    chosen: list[str] = []
    for name in dict.fromkeys([*filter(None, map(cases.table.find, scores)), *by_variety]):
        has_fractions = (numbers(some[name], measured=True)[0] % 1 > 0).any()
        if name == cases.table.find(cases.id_name) or (some[name].is_unique and not has_fractions):
            continue
        if pd.Series(_keys(some[name])).value_counts(normalize=True).max() <= _MOST_ALIKE:
            chosen.append(name)
        if len(chosen) == _MOST_MARKS:
            break
    return chosen


def _keys(cells: pd.Series) -> list[str]:
    """A number counts by its first three digits, which survive another format or percent."""
    texts = cells.astype("str").fillna("")
    values = numbers(texts.str.rstrip("% "), measured=True)[0]
    return [
        f"{value:.6e}"[:4] if np.isfinite(value) else cell_key(text) or ""
        for value, text in zip(values, texts, strict=True)
    ]
