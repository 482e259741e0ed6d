"""A user's table, with its cells still as they were written."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, PrivateInputError, listing, suggestion
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.cells import categories, name_key, tidy
from fedgauge.inputs.tables.decimals import with_points
from fedgauge.inputs.tables.formats import read_grid
from fedgauge.inputs.tables.frames import grid_from_frame
from fedgauge.inputs.tables.grid import Grid
from fedgauge.inputs.tables.non_data_rows import (
    filler_rows,
    repeat_form_rows,
    total_rows,
    unit_rows,
    without,
)
from fedgauge.records import Json

_SPARE = "without a name, or with an earlier column's"


@dataclass(frozen=True)
class Table:
    """A row for each patient. The index is the row's line in `source`, for messages.

    `faults` says why a column cannot be used. It is an error only when that column is asked for.
    """

    cells: pd.DataFrame
    source: str
    unit: str = "line"
    account: Account = ()
    assumed: str = ""  # the encoding, if it was neither stated nor Unicode
    faults: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by column and code

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {name_key(name): name for name in self.cells.columns}

    @property
    def meaning(self) -> Json:
        """What must be stored beside the cells. A clean table has nothing."""
        return {k: v for k in ("assumed", "faults", "value_labels") if (v := getattr(self, k))}

    @property
    def encoding_hint(self) -> str:
        """A sentence to add to any message about a name that was not found."""
        hint = f" The file was read as {self.assumed}; if that is wrong, state --encoding."
        return hint if self.assumed else ""

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        return name if name in self.cells.columns else self._names.get(name_key(name))

    def require(self, name: str, role: str = "") -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f'{self.source}: no column "{name}"{f" ({role})" if role else ""}.'
                f"{suggestion(name, self.cells.columns)} Its columns are "
                f"{listing(self.cells.columns)}.{self.encoding_hint}"
            )
        return found

    def codes(self, name: str, role: str = "") -> pd.Series:
        """A column without its value labels."""
        if (found := self.require(name, role)) in self.faults:
            public = f'its column "{name}" is there twice, or has numbers that are ambiguous'
            raise PrivateInputError(f"{self.source}: {self.faults[found]}", public)
        return self.cells[found]

    def column(self, name: str, role: str = "", known: Collection[str] = ()) -> pd.Series:
        """A column, with any value labels for its codes unless more of the codes are `known`."""
        codes = self.codes(name, role)
        if not (labels := self.value_labels.get(self.require(name))):
            return codes
        text = codes.astype("str").str.removesuffix(".0")
        both = text.map(labels).fillna(text).astype("str"), codes
        return max(both, key=lambda cells: len(set(categories(cells, known)[1]) & set(known)))

    def text(self, name: str, role: str = "") -> pd.Series:
        """A column of names or ids: trimmed, and otherwise as written. Empty where missing."""
        column = self.column(name, role)
        if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
            if (column.abs() >= 2**53).any():
                raise InputError(
                    f'{self.source}: column "{name}" holds ids too long for floating point, which '
                    "has lost their last digits. Export them as text or as integers."
                )
            column = column.astype("Int64")
        return column.astype("str").str.strip().fillna("")

    def where(self, row: int) -> str:
        return f"{self.unit} {self.cells.index[row]}"

    def rows(self, rows: np.ndarray) -> "Table":
        return replace(self, cells=self.cells.iloc[rows])


def read_table(
    path: Path,
    expected: Collection[str] = (),
    text: Collection[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """`expected` names help to find the header and the sheet; `text` columns stay as written."""
    return _table(read_grid(path, [*expected, *text], encoding, sheet), str(path), expected, text)


def table_from_frame(
    frame: pd.DataFrame, source: str, text: Collection[str] = (), expected: Collection[str] = ()
) -> Table:
    return _table(grid_from_frame(frame, source), source, expected, text)


def _table(grid: Grid, source: str, needed: Collection[str], text: Collection[str]) -> Table:
    """Name the columns, leave out what is no patient, and respell the numbers."""
    names, places, faults = [tidy(name) for name in grid.header], dict[str, int](), {}
    for place, name in enumerate(names):
        if name and not name.startswith("Unnamed: "):
            first = places.setdefault(name_key(name), place)
            if first != place and not grid.cells[first].equals(grid.cells[place]):
                faults[names[first]] = f'more than one column is called "{name}". Rename one.'
    kept = list(places.values())
    cells = grid.cells[kept].set_axis([names[place] for place in kept], axis="columns")
    spare = [p for p in set(range(len(names))) - set(kept) if grid.cells[p].count()]
    account = [*grid.account, *left_out("spare_columns", spare, "columns", _SPARE)]
    cells = without(cells, filler_rows(cells, source), "blank_rows", account)
    cells = without(cells, unit_rows(cells), "unit_rows", account)
    cells = without(cells, repeat_form_rows(cells, needed, source), "repeat_rows", account)
    cells, unclear = with_points(cells, set(map(name_key, text)))
    cells = without(cells, total_rows(cells), "total_rows", account)
    if cells.empty:
        raise InputError(f"{source}: there are no patients in it. It needs a row for each.")
    meaning = grid.assumed, unclear | faults, grid.value_labels
    return Table(cells, source, grid.unit, tuple(account), *meaning)


def frame_of(table: Table) -> pd.DataFrame:
    """The cells, with `attrs` from which `table_of` makes the table again."""
    frame = table.cells.copy(deep=False)
    frame.attrs = {"source": table.source, "unit": table.unit} | table.meaning
    return frame


def table_of(frame: pd.DataFrame, text: Collection[str]) -> Table:
    if "source" not in frame.attrs:
        return table_from_frame(frame, "the table", text)
    cells = frame.copy(deep=False)
    cells.attrs = {}
    return Table(cells, **frame.attrs)


def by_site(table: Table, site_column: str) -> dict[str, Table]:
    names = table.text(site_column, 'set "site_column" to the one that names the site')
    if (names == "").any():
        raise PrivateInputError(
            f'{table.source}: column "{site_column}" is empty in {(names == "").sum()} rows '
            f"({table.where(int((names == '').argmax()))}). Give every patient a site."
        )
    rows = names.groupby(names.to_numpy()).indices
    return {str(name): table.rows(np.asarray(rows[name])) for name in sorted(rows, key=str)}
