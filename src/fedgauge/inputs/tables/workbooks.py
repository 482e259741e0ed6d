"""Reading the patients' sheet of a workbook: .xlsx, .xls or .ods."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs import limits
from fedgauge.inputs.account import counted, left_out, reinterpreted
from fedgauge.inputs.tables.cells import LARGEST_EXACT_INTEGER, name_key, numbers
from fedgauge.inputs.tables.frames import grid_from_columns
from fedgauge.inputs.tables.grid import HEADER_ROWS, Grid, find_header, titles_account
from fedgauge.inputs.tables.workbook_size import check_workbook
from fedgauge.messages import Severity

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class _Sheet:
    name: str
    top_rows: list[list[str]]
    header_position: int
    matches: int  # the number of expected names in the header

    @property
    def header(self) -> list[str]:
        return self.top_rows[self.header_position]

    def continues(self, other: "_Sheet") -> bool:
        """Whether this sheet holds more of `other`'s patients, under a similar header or none."""
        names = {name_key(name) for name in self.header if name}
        other_names = {name_key(name) for name in other.header if name}
        shares_most_names = 2 * len(names & other_names) > len(other_names)
        has_most_matches = self.matches > 1 and 2 * self.matches > other.matches
        has_numbers = np.isfinite(numbers(pd.Series(self.header, dtype="str"))[0]).any()
        lacks_header = bool(has_numbers) and len(self.header) == len(other.header)
        return shares_most_names or has_most_matches or lacks_header


def read_workbook(path: Path, expected: Collection[str], sheet_name: str | None) -> Grid:
    """Read one sheet. Numbers, Booleans, dates and durations keep their types.

    Without `sheet_name`, it is the sheet with the most `expected` columns. If several sheets hold
    patients, that is an error.
    """
    from python_calamine import CalamineError

    try:
        error_cells = check_workbook(path)
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = _filled_sheets(book, expected)
            chosen = _choose(sheets, sheet_name, path)
            cells = _cells(book, chosen.name).iloc[chosen.header_position + 1 :]
    except (CalamineError, ParseError) as error:
        raise InputError(
            f"{path}: cannot be read ({error}). Save it as .xlsx or CSV, with no password."
        ) from None
    limits.check_table_size(len(cells), cells.shape[1], path)

    others = [sheet.name for sheet in sheets if sheet is not chosen]
    why = f'{listing(others)}. Only "{chosen.name}" was read'
    severity: Severity = "caution" if sheet_name is None else "note"
    account = left_out("other_sheets", others, "sheets", why, severity)
    text = f"Read as missing, being errors such as #DIV/0!: {counted(error_cells, 'cells')}."
    account += reinterpreted("error_cells", text, error_cells)
    titles = chosen.top_rows[: chosen.header_position]
    account += titles_account(titles)
    cells = cells.where(cells != "").reindex(columns=range(len(chosen.header)))
    columns = (column for _, column in cells.reset_index(drop=True).items())
    grid = grid_from_columns(chosen.header, columns, cells.index + 1)
    # A workbook holds every number as a float, so a long whole one has lost its last digits.
    whole = grid.cells.select_dtypes("integer")
    are_long = whole.columns[(whole.abs() > LARGEST_EXACT_INTEGER).any().to_numpy(bool)]
    grid = replace(grid, cells=grid.cells.astype(dict.fromkeys(are_long, float)))
    return replace(grid, unit="line", account=account, titles=titles)


def _cells(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False, nrows=rows)


def _filled_sheets(book: pd.ExcelFile, expected: Collection[str]) -> list[_Sheet]:
    sheets = []
    for name in map(str, book.sheet_names):
        top_rows = _cells(book, name, HEADER_ROWS).astype("str").fillna("").to_numpy().tolist()
        if top_rows:
            sheets.append(_Sheet(name, top_rows, *find_header(top_rows, expected)))
    return sheets


def _choose(sheets: list[_Sheet], sheet_name: str | None, path: Path) -> _Sheet:
    names = [sheet.name for sheet in sheets]
    if not sheets:
        raise InputError(f"{path}: every sheet is empty. It needs a header, and a row a patient.")
    if sheet_name is not None:
        named = [sheet for sheet in sheets if name_key(sheet.name) == name_key(str(sheet_name))]
        if not named:
            raise InputError(
                f'{path}: has no sheet "{sheet_name}" with cells in it.'
                f"{suggestion(str(sheet_name), names)} Its sheets are {listing(names)}."
            )
        return max(named, key=lambda sheet: sheet.name == sheet_name)
    best = max(sheets, key=lambda sheet: sheet.matches)
    with_patients = [sheet.name for sheet in sheets if sheet is best or sheet.continues(best)]
    if len(with_patients) > 1:
        raise InputError(
            f"{path}: the sheets {listing(with_patients)} all hold patients. Name one with --sheet "
            '(in a study, "sheet"), or put them together in one.'
        )
    return best
