"""Reading a filled-in audit sheet, and matching its lines to an export's cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.assessment.audit.design import Design
from fedgauge.assessment.audit.draw import numbers_of
from fedgauge.assessment.audit.export_marks import require_same_export
from fedgauge.assessment.audit.row_checks import rows_have_changed
from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.cases import ROW, Cases
from fedgauge.inputs.cases.reading import Data, require_data
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.inputs.tables.delimited import EncodingError
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.outcomes.base import Labels
from fedgauge.plans.defaults import LABEL
from fedgauge.plans.options import Plan
from fedgauge.records import BoolArray, IntArray
from fedgauge.store.draw_codes import read_codes
from fedgauge.store.migrations.audit_sheets import recorded_draw
from fedgauge.store.spreadsheets import escape, unescape

ROW_CHECK = "row_check"
DRAW = "draw"


def labels_from_sheet(
    cases: Cases,
    given: Data,
    plan: Plan,
    read_labels: Callable[[Table], tuple[Labels, BoolArray]],
    periods: Sequence[IntArray] = (),
) -> tuple[Labels, Design]:
    """Give each case its label from a filled-in sheet, and return the design that it records.

    `read_labels` gives each line's label, and whether anything was written for it. `periods` are
    the rows of each period, if the cases are divided into any.
    """
    table, cases = read_sheet(given, cases, plan)
    log_account(table.source, table.account)
    found, is_answered = read_labels(table)
    lines = SheetLines.of(table, cases, must_match=found.known)
    labelled = lines.line_of_case(found.known)
    labels = found.given_to(labelled)
    n_rows = np.bincount(lines.id_of_case)[lines.id_of_case]
    is_shared = (labelled >= 0) & (lines.row_of_line[labelled] < 0) & (n_rows > 1)
    drawn = drawn_lines(table, cases, lines, periods)
    return labels, Design(drawn, lines.id_of_case, is_shared, lines.line_of_case(is_answered) >= 0)


def design_in_export(cases: Cases) -> Design | None:
    """The design of a sheet whose columns were joined to the export, if there is one."""
    if not cases.table.find(DRAW):
        return None
    codes = cases.table.text(DRAW).reset_index(drop=True)
    ids = cases.ids.astype("str").reset_index(drop=True)
    lines, is_intact = read_codes(codes[codes != ""], ids[codes != ""])
    for _, part in lines[is_intact].groupby("part"):
        require_same_export(cases, codes[part.index], cases.table.source)
    nowhere = np.zeros(len(cases), dtype=bool)
    return Design(lines[is_intact], ids.factorize()[0], nowhere, nowhere) if len(lines) else None


def read_sheet(given: Data, cases: Cases, plan: Plan) -> tuple[Table, Cases]:
    """Read a sheet. Return it with the `cases` as it names them: by their ids, or by their rows."""
    require_data(given)
    text = [cases.id_name, escape(cases.id_name), ROW, ROW_CHECK, DRAW]
    if isinstance(given, pd.DataFrame):
        table = table_from_frame(given, "the labels", text)
    else:
        try:
            table = read_table(Path(given), [LABEL], text)
        except EncodingError:  # it was written as UTF-8, and may have been saved as the export was
            table = read_table(Path(given), [LABEL], text, plan.encoding)
    table = replace(table, cells=table.cells.rename(columns=unescape))
    names_rows = table.find(ROW) and not (table.find(cases.id_name) or plan.id_column)
    return table, cases.known_by_row() if names_rows else cases


def drawn_lines(
    table: Table, cases: Cases, lines: "SheetLines", periods: Sequence[IntArray]
) -> pd.DataFrame:
    """What a sheet records of the draw, for each of the export's rows that it lists.

    Raises `InputError` if a line's code was written for another patient, or another export.
    """
    line_of_case = lines.line_of_case(np.ones(len(table), dtype=bool))
    rows = np.flatnonzero(line_of_case >= 0)
    codes = table.text(DRAW) if table.find(DRAW) else pd.Series("", table.cells.index)
    codes = pd.Series(codes.to_numpy()[line_of_case[rows]], rows, dtype="str")
    ids = pd.Series(cases.ids.astype("str").array)
    drawn, is_intact = read_codes(codes, ids[rows])
    if not is_intact.all():
        line = int(line_of_case[drawn.index[~is_intact]].min())
        raise InputError(
            f'{table.source}: {table.where(line)}: "{lines.written.iloc[line]}" is not the patient '
            f'who was drawn for that line. The column "{cases.id_name}" or "{DRAW}" has been '
            "changed or sorted by itself. Copy the labels into the sheet as it was written."
        )
    for _, part in drawn.groupby("part"):
        require_same_export(cases, codes[part.index], table.source)
    if len(drawn):
        return drawn

    written = pd.Series(lines.written.to_numpy()[line_of_case[rows]], rows, dtype="str")
    migrated = [drawn]
    for number, period in enumerate(periods or [np.arange(len(cases))]):
        if len(listed := np.intersect1d(rows, period)):
            old = recorded_draw(ids[period], written[listed], codes[listed], numbers_of)
            migrated.append(old.assign(part=number))
    return pd.concat(migrated)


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
        changed |= rows_have_changed(cases, rows, np.where(row_of_line >= 0, written, ""))
    return np.asarray(changed & (row_of_line >= 0))
