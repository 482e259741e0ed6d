"""A user's table, with its cells still as they were written or stored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, PrivateInputError, listing, suggestion
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables import non_data_rows
from fedgauge.inputs.tables.cells import (
    LARGEST_EXACT_INTEGER,
    as_seen,
    categories,
    name_key,
    tidy,
    written_key,
)
from fedgauge.inputs.tables.decimals import with_decimal_points
from fedgauge.inputs.tables.formats import read_grid
from fedgauge.inputs.tables.frames import grid_from_frame
from fedgauge.inputs.tables.grid import Grid
from fedgauge.records import Json


@dataclass(frozen=True)
class Table:
    """The data rows of a file, a DataFrame or a query.

    Attributes
    ----------
    cells : DataFrame
        Each column holds numbers, Booleans, dates, durations or text, as `column_types` describes.
        The index is each row's number in the source.
    source : str
        The name of the data, for messages.
    unit : {"line", "row"}
        What the index counts.
    account : Account
        What the reader left out or reinterpreted.
    assumed : str
        The encoding, in a stored table for which an earlier version guessed it.
    faults : dict
        Why a column cannot be used, by its name. This is an error only if the column is asked for.
    value_labels : dict
        The labels that a statistical package stored, by column and then by code.
    """

    cells: pd.DataFrame
    source: str
    unit: str = "line"
    account: Account = ()
    assumed: str = ""
    faults: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in self.cells.columns}

    @property
    def meaning(self) -> Json:
        """The attributes that must be stored beside the cells. A clean table has none."""
        stored = {"assumed": self.assumed, "faults": self.faults, "value_labels": self.value_labels}
        return {name: value for name, value in stored.items() if value}

    @property
    def encoding_hint(self) -> str:
        """A sentence to add to any message about a name that was not found. It may be empty."""
        if not self.assumed:
            return ""
        return f" The file was read as {self.assumed}; if that is wrong, state --encoding."

    def find(self, name: str) -> str | None:
        """Return the table's spelling of a column's name, whatever its case, or None."""
        return name if name in self.cells.columns else self._names_by_key.get(name_key(name))

    def require(self, name: str, role: str = "") -> str:
        """Like `find`, but a missing column is an error, in which `role` says what it is for."""
        found = self.find(name)
        if found is None:
            purpose = f" ({role})" if role else ""
            raise InputError(
                f'{self.source}: no column "{name}"{purpose}.'
                f"{suggestion(name, self.cells.columns)} Its columns are "
                f"{listing(self.cells.columns)}.{self.encoding_hint}"
            )
        return found

    def codes(self, name: str, role: str = "") -> pd.Series:
        """Return a required column's cells, without applying any value labels."""
        found = self.require(name, role)
        if found in self.faults:
            public = f'its column "{name}" is there twice, or has values that cannot be read'
            raise PrivateInputError(f"{self.source}: {self.faults[found]}", public)
        return self.cells[found]

    def column(self, name: str, role: str = "", known: Collection[str] = ()) -> pd.Series:
        """Return a required column's cells, with any value labels in place of their codes.

        The codes are kept if more of them than of the labels are among the `known` keys.
        """
        codes = self.codes(name, role)
        labels = self.value_labels.get(self.require(name))
        if not labels:
            return codes

        def known_count(cells: pd.Series) -> int:
            return len(set(categories(cells, known)[1]) & set(known))

        text = codes.astype("str").str.removesuffix(".0")
        labelled = text.map(labels).fillna(text).astype("str")
        return codes if known_count(codes) > known_count(labelled) else labelled

    def text(self, name: str, role: str = "") -> pd.Series:
        """Return a required column of names or ids. A missing cell is an empty string.

        Cells that look the same are equal, as `cells.as_seen` describes.
        """
        text = self.exact_text(name, role)
        is_unusual = text.str.contains("[^ -~]").to_numpy()  # not printable ASCII
        if is_unusual.any():
            seen = {cell: as_seen(cell) for cell in text[is_unusual].unique()}
            text[is_unusual] = text[is_unusual].map(seen).to_numpy()
        return text

    def exact_text(self, name: str, role: str = "") -> pd.Series:
        """Like `text`, but the cells are only trimmed. A file's path needs its exact characters."""
        column = self.column(name, role)
        if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
            if (column.abs() >= LARGEST_EXACT_INTEGER).any():
                raise InputError(
                    f'{self.source}: column "{name}" holds ids too long for floating point, which '
                    "has lost their last digits. Export them as text or as integers."
                )
            column = column.astype("Int64")
        return column.astype("str").str.strip().fillna("")

    def where(self, row: int) -> str:
        """Say where the row at this position is in the source, as in "line 17"."""
        return f"{self.unit} {self.cells.index[row]}"

    def rows(self, rows: np.ndarray) -> "Table":
        """Return a table of the rows at these positions."""
        return replace(self, cells=self.cells.iloc[rows])

    def with_column(self, name: str, values: np.ndarray, account: Account = ()) -> "Table":
        """Return a table in which `values` replace a column's cells, with `account` added."""
        found = self.require(name)
        cells = self.cells.copy(deep=False)
        cells[found] = values
        labels = {
            column: by_code for column, by_code in self.value_labels.items() if column != found
        }
        return replace(self, cells=cells, account=self.account + account, value_labels=labels)


def read_table(
    path: Path,
    expected: Collection[str] = (),
    text: Collection[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    numeric: Collection[str] = (),
) -> Table:
    """Read a file as a table. `sources.load_table` describes the parameters."""
    grid = read_grid(path, [*expected, *text], encoding, sheet, numeric)
    return table_from_grid(grid, str(path), text)


def table_from_frame(frame: pd.DataFrame, source: str, text: Collection[str] = ()) -> Table:
    """Read a DataFrame, which messages call `source`. `sources.load_table` describes the rest."""
    return table_from_grid(grid_from_frame(frame, source), source, text)


def table_from_grid(grid: Grid, source: str, text: Collection[str]) -> Table:
    """Name a grid's columns, leave out the rows that are not data, and respell its numbers."""
    cells, name_faults, spare_columns = _named_columns(grid)
    non_data_rows.refuse_second_table(cells, source, grid.unit)
    cells, blank = non_data_rows.drop_filler(cells, source)
    if cells.empty:
        raise InputError(f"{source}: there are no patients in it. It needs a row for each.")
    non_data_rows.refuse_repeated_forms(cells, source, grid.unit)
    non_data_rows.refuse_totals(cells, source, grid.unit)
    # Of two columns with one name the first is kept, so it is written last here.
    typed_cells = {tidy(grid.header[at]): rows for at, rows in reversed(grid.typed_cells.items())}
    cells, number_faults = with_decimal_points(cells, set(map(name_key, text)), typed_cells)
    return Table(
        cells,
        source,
        unit=grid.unit,
        account=grid.account + spare_columns + blank,
        faults=number_faults | name_faults,
        value_labels=grid.value_labels,
    )


def _named_columns(grid: Grid) -> tuple[pd.DataFrame, dict[str, str], Account]:
    """Keep the first column of each name. It has a fault if a later one differs from it."""
    names = [tidy(name) for name in grid.header]
    first_positions: dict[str, int] = {}
    faults = {}
    for position, name in enumerate(names):
        if not name or name.startswith("Unnamed: "):
            continue
        first = first_positions.setdefault(name_key(name), position)
        if first == position and position in grid.faults:
            faults[name] = grid.faults[position]
        elif first != position and not grid.cells[first].equals(grid.cells[position]):
            faults[names[first]] = f'more than one column is called "{name}". Rename one.'
    kept = list(first_positions.values())
    cells = grid.cells[kept].set_axis([names[position] for position in kept], axis="columns")
    dropped = set(range(len(names))) - set(kept)
    filled = [position for position in dropped if grid.cells[position].count()]
    why = "without a name, or with an earlier column's"
    return cells, faults, left_out("spare_columns", filled, "columns", why)


def frame_of(table: Table) -> pd.DataFrame:
    """Return a table's cells, with `attrs` from which `table_of` makes the table again."""
    frame = table.cells.copy(deep=False)
    frame.attrs = {"source": table.source, "unit": table.unit} | table.meaning
    return frame


def table_of(frame: pd.DataFrame, text: Collection[str]) -> Table:
    """Undo `frame_of`. Any other DataFrame is read anew, with its `text` columns as written."""
    if "source" not in frame.attrs:
        return table_from_frame(frame, "the table", text)
    cells = frame.copy(deep=False)
    cells.attrs = {}
    return Table(cells, **frame.attrs)


def by_site(table: Table, site_column: str) -> dict[str, Table]:
    """Split a table into one for each site, in order of name.

    Every row must name its site. Two spellings of one name are refused, since one hospital could
    then be both in the federation and a test of it.
    """
    names = table.text(site_column, 'set "site_column" to the one that names the site')
    unnamed = names == ""
    if unnamed.any():
        raise PrivateInputError(
            f'{table.source}: column "{site_column}" is empty in {unnamed.sum()} rows '
            f"({table.where(int(unnamed.argmax()))}). Give every patient a site."
        )
    require_one_spelling(table, site_column, names.unique().tolist(), written_key)
    rows = names.groupby(names.to_numpy()).indices
    return {str(name): table.rows(np.asarray(rows[name])) for name in sorted(rows, key=str)}


def require_one_spelling(
    table: Table, column: str, names: Iterable[str], key: Callable[[str], str | None]
) -> None:
    """Refuse two of a column's `names` that have the same `key`, apart from final punctuation."""
    seen: dict[str | None, str] = {}
    for name in names:
        first = seen.setdefault(key(name.rstrip(".,;:")), name)
        if first != name:
            row = int((table.text(column) == name).argmax())
            raise InputError(
                f'{table.source}: in column "{table.require(column)}", "{first}" and "{name}" '
                f"({table.where(row)}) look alike. Write them the same way, or rename one."
            )
