"""The sheet on which a clinician labels the drawn cases: writing it, and reading it back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.tables import ROW
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.records import BoolArray, IntArray
from fedgauge.store.spreadsheets import unescape

LABEL = "label"
ROW_CHECK = "row_check"


@dataclass(frozen=True)
class SheetLabels:
    """What a filled-in sheet says of each of the export's cases.

    Attributes
    ----------
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 where unknown.
    ids : pandas.Series of shape (n_cases,)
        The case's id as the sheet spells it, or "" if the sheet has no label for it.
    shared : ndarray of shape (n_cases,)
        Whether the label is from a line that names only the patient, who has several rows.
    """

    labels: IntArray
    ids: pd.Series
    shared: BoolArray


def new_sheet(cases: Cases, rows: IntArray) -> pd.DataFrame:
    """List the cases in `rows`, with an empty label column.

    The model's predictions are left off, so that they sway nobody. If the ids do not identify the
    rows, each line also has the row's number, and a code that shows whether the row has changed.
    """
    sheet = pd.DataFrame({cases.id_name: cases.ids.iloc[rows].to_numpy(), LABEL: ""})
    checks = cases.row_checks(rows)
    if checks is None:
        return sheet
    if cases.id_name != ROW:
        sheet.insert(1, ROW, rows + 1)
    return sheet.assign(**{ROW_CHECK: checks})


def with_earlier(drawn: pd.DataFrame, earlier: Path, encoding: str | None) -> pd.DataFrame:
    """An earlier sheet as it is, followed by the lines of `drawn` that it lacks."""
    id_name = drawn.columns[0]
    table = _read(earlier, list(drawn.columns), encoding)
    kept = pd.DataFrame({column: table.text(column).map(unescape) for column in table.cells})
    named = [name for name in drawn.columns if name in (id_name, LABEL) or table.find(name)]
    kept = kept.rename(columns={table.require(name): name for name in named})
    listed_rows = kept[ROW] if ROW in named else pd.Series("", kept.index)
    listed_ids = kept[id_name][listed_rows == ""]
    is_listed = drawn[id_name].astype("str").map(cell_key).isin(set(listed_ids.map(cell_key)))
    if ROW in named:
        is_listed |= drawn[ROW].astype("str").isin(set(listed_rows.map(cell_key)))
    return pd.concat([kept, drawn[~is_listed].astype("str")], ignore_index=True)


def labels_from_sheet(
    cases: Cases, given: Data, label_column: str | None, encoding: str | None
) -> SheetLabels:
    """Match the lines of a filled-in sheet, a path or a DataFrame, to the export's cases."""
    table = _read(given, [cases.id_name, ROW, ROW_CHECK], encoding)
    log_account(table.source, table.account)
    role = "the id, as fedgauge sample wrote it; pass the same --id-column"
    written = table.text(cases.id_name, role).map(unescape)
    column = label_column if label_column and table.find(label_column) else LABEL
    table.column(column, "the labels")
    found = cases.read_labels(table, column)
    if (found == UNLABELLED).all():
        raise InputError(f'{table.source}: column "{column}" is empty. Fill in the labels first.')

    def refuse(wrong: BoolArray, why: str) -> None:
        if wrong.any():
            line = int(wrong.argmax())
            raise InputError(f'{table.source}: {table.where(line)}: "{written.iloc[line]}" {why}')

    id_of_case, distinct_ids = cases.ids.astype("str").factorize()
    id_of_line = _places(written, distinct_ids)
    row_of_line = _rows_named(table, cases, id_of_line)
    labelled = found >= 0
    refuse(labelled & (id_of_line < 0), f"is not in {cases.name}. Correct that line.")
    keys = pd.Index(np.where(row_of_line >= 0, -1 - row_of_line, id_of_line))
    refuse(keys.duplicated() & (id_of_line >= 0), "is listed twice. Correct that line.")
    refuse(
        labelled & _have_changed(table, cases, row_of_line, id_of_case, id_of_line),
        f"is no longer the row that was drawn: rows of {cases.name} have been added, removed, "
        "sorted or changed. Use the export that the sheet was drawn from, or draw again with "
        "--id-column.",
    )

    line_of_id = np.full(len(distinct_ids), -1)
    by_id = np.flatnonzero(labelled & (row_of_line < 0))
    line_of_id[id_of_line[by_id]] = by_id
    line_of_case = line_of_id[id_of_case]
    shared = (line_of_case >= 0) & (np.bincount(id_of_case)[id_of_case] > 1)
    by_row = np.flatnonzero(labelled & (row_of_line >= 0))
    line_of_case[row_of_line[by_row]] = by_row
    return SheetLabels(
        labels=np.append(found, UNLABELLED)[line_of_case],
        ids=pd.Series(np.append(written.to_numpy(), "")[line_of_case]),
        shared=shared,
    )


def _read(given: Data, text: list[str], encoding: str | None) -> Table:
    if isinstance(given, pd.DataFrame):
        return table_from_frame(given, "the labels", text)
    table = read_table(Path(given), [LABEL], text)
    if table.assumed and encoding:  # it was written as UTF-8, and may have been saved again
        return read_table(Path(given), [LABEL], text, encoding)
    return table


def _places(written: pd.Series, distinct_ids: pd.Index) -> IntArray:
    """The place of each written id among the export's, or -1."""
    places = np.where(written == "", -1, distinct_ids.get_indexer(pd.Index(written)))
    if (places < 0).any():  # a spreadsheet turns 007 into 7, and 7 into 7.0
        keys = distinct_ids.map(cell_key)
        if keys.is_unique:
            respelt = keys.get_indexer(pd.Index(written.map(cell_key)))
            places = np.where((places < 0) & (written != ""), respelt, places)
    return np.asarray(places)


def _rows_named(table: Table, cases: Cases, id_of_line: IntArray) -> IntArray:
    """The row that each line names by its number, or -1 if the line names only an id."""
    if cases.id_name == ROW and cases.ids.dtype.kind == "i":
        return id_of_line
    if not table.find(ROW) or cases.ids.is_unique:
        return np.full(len(table), -1)
    numbers = pd.to_numeric(table.text(ROW), errors="coerce").fillna(0)
    return np.asarray(numbers.clip(0, len(cases) + 1).to_numpy(dtype=int) - 1)


def _have_changed(
    table: Table, cases: Cases, row_of_line: IntArray, id_of_case: IntArray, id_of_line: IntArray
) -> BoolArray:
    """Which lines name a row that now has another id, or other contents."""
    rows = row_of_line.clip(0, len(cases) - 1)
    changed = (row_of_line >= len(cases)) | (id_of_case[rows] != id_of_line)
    checks = cases.row_checks(rows)
    if checks is not None and table.find(ROW_CHECK):
        written = table.text(ROW_CHECK).str.lower().to_numpy()
        changed |= (written != "") & (written != np.array(checks))
    return np.asarray(changed & (row_of_line >= 0))
