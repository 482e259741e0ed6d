"""Reading a filled-in audit sheet, and matching its lines to an export's cases."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Cases, Data, Roles, require_data
from fedgauge.inputs.cases.rows import ROW
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.score_layout import LABEL, with_prefix
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.outcomes.base import Labels
from fedgauge.records import BoolArray, IntArray
from fedgauge.store.spreadsheets import unescape

ROW_CHECK = "row_check"
DRAW = "draw"


@dataclass(frozen=True)
class SheetLabels:
    """What a filled-in sheet says of each of the export's cases.

    Attributes
    ----------
    labels : Labels
    ids : pandas.Series of shape (n_cases,)
        The case's id as the sheet spells it, or "" if the sheet has no label for it.
    codes : pandas.Series of shape (n_cases,)
        Its code in the column ``draw``, or "".
    shared : ndarray of shape (n_cases,)
        Whether the label is from a line that names only the patient, who has several rows.
    """

    labels: Labels
    ids: pd.Series
    codes: pd.Series
    shared: BoolArray


def columns_to_fill(cases: Cases, roles: Roles) -> list[str]:
    """The sheet's columns for the outcome of these cases, or for the finding that `roles` name."""
    return [with_prefix(LABEL, roles.finding)] if roles.finding else cases.sheet_columns


def labels_from_sheet(cases: Cases, given: Data, roles: Roles) -> SheetLabels:
    """Match the lines of a filled-in sheet, a path or a DataFrame, to the export's cases."""
    table = read_sheet(given, [cases.id_name, ROW, ROW_CHECK, DRAW], roles.encoding)
    log_account(table.source, table.account)
    named = roles.event_column or roles.label_column
    column = named if named and table.find(named) else columns_to_fill(cases, roles)[-1]
    table.column(column, "the labels")
    found = cases.read_labels(table, column)
    if not (found.known.any() or roles.finding):
        raise InputError(f'{table.source}: column "{column}" is empty. Fill in the labels first.')

    lines = SheetLines.of(table, cases, must_match=found.known)
    labelled = lines.line_of_case(found.known)
    listed = lines.line_of_case(np.ones(len(table), dtype=bool))
    codes = table.text(DRAW) if table.find(DRAW) else pd.Series([""] * len(table))
    n_rows = np.bincount(lines.id_of_case)[lines.id_of_case]
    return SheetLabels(
        labels=Labels(
            np.append(found.classes, UNLABELLED)[labelled],
            None if found.times is None else np.append(found.times, np.nan)[labelled],
        ),
        ids=pd.Series(np.append(lines.written.to_numpy(), "")[labelled]),
        codes=pd.Series(np.append(codes.to_numpy(), "")[listed]),
        shared=(labelled >= 0) & (lines.row_of_line[labelled] < 0) & (n_rows > 1),
    )


def read_sheet(given: Data, text: list[str], encoding: str | None) -> Table:
    """Read a sheet, with its `text` columns as written. `encoding` is that of the export."""
    require_data(given)
    if isinstance(given, pd.DataFrame):
        return table_from_frame(given, "the labels", text)
    table = read_table(Path(given), [LABEL], text)
    if table.assumed and encoding:  # it was written as UTF-8, and may have been saved again
        return read_table(Path(given), [LABEL], text, encoding)
    return table


@dataclass(frozen=True)
class SheetLines:
    """Which of an export's cases each line of a sheet stands for.

    Attributes
    ----------
    written : pandas.Series of shape (n_lines,)
        The ids as the sheet spells them.
    id_of_case, id_of_line : ndarray of int
        The place of each id among the export's distinct ids, or -1 if it is not there.
    row_of_line : ndarray of shape (n_lines,)
        The row that a line names by its number, or -1 if it names only an id.
    """

    written: pd.Series
    id_of_case: IntArray
    id_of_line: IntArray
    row_of_line: IntArray

    @classmethod
    def of(cls, table: Table, cases: Cases, must_match: BoolArray) -> "SheetLines":
        """Match the lines. It is an error if one that `must_match` no longer does."""
        role = "the id, as fedgauge sample wrote it; pass the same --id-column"
        written = table.text(cases.id_name, role).map(unescape)

        def refuse(wrong: BoolArray, why: str) -> None:
            if wrong.any():
                line = int(wrong.argmax())
                where = f"{table.source}: {table.where(line)}"
                raise InputError(f'{where}: "{written.iloc[line]}" {why}')

        id_of_case, distinct_ids = cases.ids.astype("str").factorize()
        id_of_line = _places(written, distinct_ids)
        row_of_line = _rows_named(table, cases, id_of_line)
        refuse(must_match & (id_of_line < 0), f"is not in {cases.name}. Correct that line.")
        keys = pd.Index(np.where(row_of_line >= 0, -1 - row_of_line, id_of_line))
        refuse(keys.duplicated() & (id_of_line >= 0), "is listed twice. Correct that line.")
        changed = _have_changed(table, cases, row_of_line, id_of_case, id_of_line)
        refuse(
            must_match & changed,
            f"is no longer the row that was drawn: rows of {cases.name} have been added, removed, "
            "sorted or changed. Use the export that the sheet was drawn from, or draw again with "
            "--id-column.",
        )
        return cls(written, id_of_case, np.where(changed, -1, id_of_line), row_of_line)

    def line_of_case(self, chosen: BoolArray) -> IntArray:
        """For each case, which of the `chosen` lines stands for it, or -1."""
        chosen = chosen & (self.id_of_line >= 0)
        line_of_id = np.full(self.id_of_case.max() + 1, -1)
        by_id = np.flatnonzero(chosen & (self.row_of_line < 0))
        line_of_id[self.id_of_line[by_id]] = by_id
        lines = line_of_id[self.id_of_case]
        by_row = np.flatnonzero(chosen & (self.row_of_line >= 0))
        lines[self.row_of_line[by_row]] = by_row
        return lines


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
    if table.find(ROW_CHECK):
        written = table.text(ROW_CHECK).str.lower().to_numpy()
        changed |= cases.rows_have_changed(rows, np.where(row_of_line >= 0, written, ""))
    return np.asarray(changed & (row_of_line >= 0))
