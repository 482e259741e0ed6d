"""Checksums by which an audit sheet recognises rows that no id identifies."""

import numpy as np

from fedgauge.estimators.risk.sketch import row_hashes
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.tables.cells import numbers
from fedgauge.records import BoolArray, FloatArray, IntArray


def row_checks(cases: Cases, rows: IntArray) -> list[str] | None:
    """A code for the contents of each of these rows, or None if the sheet needs none."""
    has_unique_ids = cases.id_name == cases.patient_column and cases.ids.is_unique
    if has_unique_ids or (cases.scores is None and cases.encoded is None):
        return None
    # A score is all that every export of its model must have.
    return _codes(cases.values[rows] if cases.scores is None else cases.values[rows, :1])


def rows_have_changed(cases: Cases, rows: IntArray, written: np.ndarray) -> BoolArray:
    """Which of these rows no longer have the `row_checks` that are `written` in a sheet."""
    checks = row_checks(cases, rows)
    unchanged = np.zeros(len(rows), dtype=bool)
    if checks is None:
        return unchanged
    changed = (written != "") & (written != np.array(checks))
    if changed.any() and cases.scores is not None:
        # The sheet may have been drawn for another score of the same table, so each is tried.
        for _, cells in cases.table.cells.iloc[rows].items():
            other = np.array(_codes(numbers(cells, measured=True)[0][:, None]))
            if ((written == "") | (written == other)).all():
                return unchanged
    return np.asarray(changed)


def _codes(values: FloatArray) -> list[str]:
    """The letter keeps a spreadsheet from taking a code for a number."""
    return [f"r{value >> 40:06x}" for value in row_hashes(values.astype(np.float32)).tolist()]
