"""A user's table, from a file or a DataFrame, with its cells still as they were written."""

import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fedgauge.errors import InputError, PrivateInputError, listing, suggestion
from fedgauge.inputs.tables.cells import name_key, tidy
from fedgauge.inputs.tables.decimals import with_decimal_points
from fedgauge.inputs.tables.delimited import find_header, read_delimited
from fedgauge.inputs.tables.non_data_rows import blank_rows, without_units_and_totals

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".parquet", ".xlsx")


@dataclass(frozen=True)
class Table:
    """A row for each patient. The index is the row's line in `source`, for messages."""

    cells: pd.DataFrame
    source: str
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {name_key(name): name for name in self.cells.columns}

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        return name if name in self.cells.columns else self._names.get(name_key(name))

    def column(self, name: str, role: str = "") -> pd.Series:
        found = self.find(name)
        if found is None:
            raise InputError(
                f'{self.source}: no column "{name}"{f" ({role})" if role else ""}.'
                f"{suggestion(name, self.cells.columns)} Its columns are "
                f"{listing(self.cells.columns)}."
            )
        return self.cells[found]

    def text(self, name: str, role: str = "") -> pd.Series:
        """A column of names or ids: trimmed, and otherwise as written. Empty where missing."""
        column = self.column(name, role)
        if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
            column = column.astype("Int64")
        return column.astype("str").str.strip().fillna("")

    def where(self, row: int) -> str:
        return f"{self.unit} {self.cells.index[row]}"

    def rows(self, rows: np.ndarray) -> "Table":
        return Table(self.cells.iloc[rows], self.source, self.unit)


def frame_of(table: Table) -> pd.DataFrame:
    """The cells, with `attrs` from which `table_of` makes the table again."""
    frame = table.cells.copy(deep=False)
    frame.attrs = {f.name: getattr(table, f.name) for f in fields(table) if f.name != "cells"}
    return frame


def table_of(frame: pd.DataFrame, text: Collection[str]) -> Table:
    if "source" not in frame.attrs:
        return table_from_frame(frame, "the table", text)
    cells = frame.copy(deep=False)
    cells.attrs = {}
    return Table(cells, **frame.attrs)


def read_table(path: Path, expected: Collection[str] = (), text: Collection[str] = ()) -> Table:
    """Read CSV, Parquet or .xlsx. `expected` names help find the header; `text` stay as written."""
    if not path.is_file():
        problem = "is a folder, but a table is needed" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {problem}. Check the path.")
    try:
        if path.suffix.lower() == ".parquet":
            return table_from_frame(pd.read_parquet(path), str(path), text)
        reader = _read_sheet if path.suffix.lower() == ".xlsx" else read_delimited
        header, cells, first_line = reader(path, [*expected, *text])
    except (OSError, KeyError, pa.ArrowException, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read ({error}). Export it again.") from None
    cells.index = pd.RangeIndex(first_line, first_line + len(cells))
    return _finish(header, cells, str(path), text, "line")


def table_from_frame(frame: pd.DataFrame, source: str, text: Collection[str] = ()) -> Table:
    """Take a DataFrame's columns, and any named level of its index that is not among them."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    columns = {}
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index].reset_index(drop=True)
        if column.dtype == np.float32:  # as a file would spell it: 0.1, not 0.10000000149
            column = column.astype("str").astype("float64")
        columns[index] = column if pd.api.types.is_numeric_dtype(column) else column.astype("str")
    cells = pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return _finish([str(name) for name in frame.columns], cells, source, text, "row")


def read_site_tables(
    path: Path, expected: Collection[str], text: Collection[str]
) -> dict[str, Table]:
    """A folder with a file for each site, which is named for it."""
    sites: dict[str, Table] = {}
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~$")):
            name = file.name
            while Path(name).suffix.lower() in _SUFFIXES:
                name = Path(name).stem
            if name in sites:
                raise InputError(f'{path}: two files are named for site "{name}". Remove one.')
            sites[name] = read_table(file, expected, text)
    if not sites:
        raise InputError(f"{path}: holds no table. Put a CSV file there for each site.")
    return sites


def by_site(table: Table, site_column: str) -> dict[str, Table]:
    names = table.text(site_column, 'set "site_column" to the one that names the site')
    if (names == "").any():
        raise PrivateInputError(
            f'{table.source}: column "{site_column}" is empty in {(names == "").sum()} rows '
            f"({table.where(int((names == '').argmax()))}). Give every patient a site."
        )
    rows = names.groupby(names.to_numpy()).indices
    return {str(name): table.rows(np.asarray(rows[name])) for name in sorted(rows, key=str)}


def _read_sheet(path: Path, expected: Collection[str]) -> tuple[list[str], pd.DataFrame, int]:
    cells = pd.read_excel(path, header=None, dtype="str", keep_default_na=False, engine="openpyxl")
    if cells.empty:
        raise InputError(f"{path}: its first sheet is empty.")
    top = cells.head(60).fillna("").to_numpy().tolist()
    place, _ = find_header(top, expected)
    return top[place], cells.iloc[place + 1 :].replace("", None).astype("str"), place + 2


def _finish(
    header: list[str], cells: pd.DataFrame, source: str, text: Collection[str], unit: str
) -> Table:
    """Name the columns, and drop nameless columns, blank rows, repeated headers."""
    names = [tidy(name) for name in header]
    named = [i for i, name in enumerate(names) if name and not name.startswith("Unnamed: ")]
    cells = cells.iloc[:, named].set_axis([names[i] for i in named], axis="columns")
    counts = Counter(map(name_key, cells.columns))
    twice = [name for name in cells.columns if counts[name_key(name)] > 1]
    if twice:
        raise InputError(
            f'{source}: more than one column is called "{twice[0]}". Rename or remove one.'
        )
    blank = blank_rows(cells)
    cells = cells.drop(index=cells.index[blank]) if len(blank) else cells
    cells = without_units_and_totals(cells, source)
    if cells.empty:
        raise InputError(f"{source}: there are no patients in it. It needs a row for each.")
    keys = {name_key(name) for name in text}
    as_written = [name for name in cells.columns if name_key(name) in keys]
    return Table(with_decimal_points(cells, as_written, source), source, unit)
