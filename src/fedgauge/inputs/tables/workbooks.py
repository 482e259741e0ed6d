"""Reading the patients' sheet of a workbook: .xlsx, .xls or .ods."""

import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs import limits
from fedgauge.inputs.account import counted, left_out
from fedgauge.inputs.tables.cells import name_key, numbers
from fedgauge.inputs.tables.grid import HEADER_ROWS, Grid, find_header, titles_account
from fedgauge.messages import Message

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>')


@dataclass(frozen=True)
class _Sheet:
    name: str
    top: list[list[str]]
    place: int  # of the header
    matches: int  # how many of the expected names it holds

    @property
    def header(self) -> list[str]:
        return self.top[self.place]

    def continues(self, other: "_Sheet") -> bool:
        """Whether it holds patients as `other` does: under a like header, or with none."""
        own, theirs = ({name_key(n) for n in sheet.header if n} for sheet in (self, other))
        numeric = np.isfinite(numbers(pd.Series(self.header, dtype="str"))[0])
        headless = len(self.header) == len(other.header) and numeric.any()
        alike = self.matches > 1 and 2 * self.matches > other.matches
        return alike or 2 * len(own & theirs) > len(theirs) or bool(headless)


def read_workbook(path: Path, expected: Collection[str], wanted: str | None) -> Grid:
    """Without a `wanted` sheet, the one with the expected columns. Two such are refused."""
    from python_calamine import CalamineError

    errors = _scan(path)
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            sheets = [s for name in book.sheet_names if (s := _sheet(book, str(name), expected))]
            chosen = _choose(sheets, wanted, path)
            cells = _cells(book, chosen.name).iloc[chosen.place + 1 :]
    except CalamineError as error:
        raise InputError(
            f"{path}: cannot be read ({error}). Save it as .xlsx or CSV, with no password."
        ) from None
    limits.check_table_size(len(cells), cells.shape[1], path)
    others = [sheet.name for sheet in sheets if sheet is not chosen]
    why = f'{listing(others)}. Only "{chosen.name}" was read'
    account = left_out(
        "other_sheets", others, "sheets", why, "caution" if wanted is None else "note"
    )
    if errors:
        text = f"Read as missing, being errors such as #DIV/0!: {counted(errors, 'cells')}."
        account += (Message("error_cells", text, count=errors, unit="values"),)
    cells = cells.replace("", None).astype("str").set_axis(cells.index + 1)
    return Grid(
        chosen.header,
        cells.reindex(columns=range(len(chosen.header))),
        "line",
        account + titles_account(chosen.top[: chosen.place]),
    )


def _cells(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(book, name, header=None, dtype="str", keep_default_na=False, nrows=rows)


def _sheet(book: pd.ExcelFile, name: str, expected: Collection[str]) -> _Sheet | None:
    top = _cells(book, name, HEADER_ROWS).fillna("").to_numpy().tolist()
    return _Sheet(name, top, *find_header(top, expected)) if top else None


def _choose(sheets: list[_Sheet], wanted: str | None, path: Path) -> _Sheet:
    names = [sheet.name for sheet in sheets]
    if not sheets:
        raise InputError(f"{path}: every sheet is empty. It needs a header, and a row a patient.")
    if wanted is not None:
        named = [sheet for sheet in sheets if name_key(sheet.name) == name_key(str(wanted))]
        if not named:
            raise InputError(
                f'{path}: has no sheet "{wanted}" with cells in it.'
                f"{suggestion(str(wanted), names)} Its sheets are {listing(names)}."
            )
        return max(named, key=lambda sheet: sheet.name == wanted)
    best = max(sheets, key=lambda sheet: sheet.matches)
    rivals = [sheet.name for sheet in sheets if sheet is best or sheet.continues(best)]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {listing(rivals)} all hold patients. Name one with --sheet (in a "
            'study, "sheet"), or put them together in one.'
        )
    return best


def _scan(path: Path) -> int:
    """Count an .xlsx's error cells, and check each sheet's range: all of it takes memory."""
    errors = 0
    if not zipfile.is_zipfile(path):
        return errors
    with zipfile.ZipFile(path) as archive:
        limits.PACKED_BYTES.check(sum(part.file_size for part in archive.infolist()), path)
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            rows = columns = 0
            with archive.open(name) as part:
                while block := part.read(1 << 22) + part.readline(1 << 10):
                    if found := _FILLED_CELL.findall(block):
                        rows = max(rows, int(found[-1][1]))
                        columns = max(columns, *map(_column_number, {cell[0] for cell in found}))
                    errors += block.count(b' t="e"')
                    limits.SHEET_CELLS.check(rows * columns, path)
    return errors


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))
