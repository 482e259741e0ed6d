"""An audit sheet as a file that users edit. Adding to it keeps the cells as they were written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.cases.reading import Data, require_data
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.delimited import EncodingError
from fedgauge.inputs.tables.formats import read_grid
from fedgauge.plans.defaults import LABEL
from fedgauge.store.files import write_bytes
from fedgauge.store.spreadsheets import escape, to_csv, unescape


@dataclass(frozen=True)
class SheetFile:
    """A sheet's `lines`, with their columns as the user named them, and any `titles` above."""

    lines: pd.DataFrame
    titles: Sequence[Sequence[str]] = field(default_factory=list)

    @classmethod
    def read(cls, given: Data, id_name: str, encoding: str | None) -> Self:
        """Read every cell as text. `encoding` is the export's, which the sheet may now have."""
        require_data(given)
        if isinstance(given, pd.DataFrame):
            return cls(given.reset_index(drop=True))
        path = Path(given)
        try:
            grid = read_grid(path, [LABEL, id_name], None, None)
        except EncodingError:
            grid = read_grid(path, [LABEL, id_name], encoding, None)
        if any(entry.code == "other_sheets" for entry in grid.account):
            raise InputError(
                f"{path}: has several sheets, and only one could be kept. Save the labels as a "
                "file of their own."
            )
        cells = grid.cells.astype("str").fillna("").map(unescape).reset_index(drop=True)
        return cls(cells.set_axis(list(map(unescape, grid.header)), axis="columns"), grid.titles)

    def find(self, name: str) -> int | None:
        """The position of the first column with this name, in any letter case, or None."""
        keys = [name_key(str(column)) for column in self.lines.columns]
        return keys.index(name_key(name)) if name_key(name) in keys else None

    def with_cells(self, name: str, cells: Mapping[int, str]) -> Self:
        """The sheet with new `cells`, by the position of their line, in the column `name`."""
        if not cells:
            return self
        sheet = self.with_columns([name])
        lines = sheet.lines.astype(object)
        lines.iloc[list(cells), sheet.find(name)] = list(cells.values())
        return replace(sheet, lines=lines)

    def with_columns(self, names: Sequence[str]) -> Self:
        """The sheet, with an empty column for each of these names that it lacks."""
        lacking = dict.fromkeys((name for name in names if self.find(name) is None), "")
        return replace(self, lines=self.lines.assign(**lacking))

    def extended(self, new: pd.DataFrame) -> Self:
        """The sheet with `new` lines below its own."""
        if new.empty:
            return self
        sheet = self.with_columns(list(new.columns))
        positions = range(sheet.lines.shape[1])
        below = new.set_axis([sheet.find(name) for name in new.columns], axis="columns")
        parts = [sheet.lines.set_axis(positions, axis="columns"), below.reindex(columns=positions)]
        lines = pd.concat([part.astype(object).fillna("") for part in parts], ignore_index=True)
        return replace(sheet, lines=lines.set_axis(sheet.lines.columns, axis="columns"))

    def to_csv(self) -> str:
        """The text of the file."""
        titles = pd.DataFrame([[escape(unescape(cell)) for cell in row] for row in self.titles])
        above = titles.to_csv(index=False, header=False, lineterminator="\n") if len(titles) else ""
        return str(above) + to_csv(self.lines)

    def write(self, path: Path) -> None:
        """Write the file, whole or not at all."""
        write_bytes(path, self.to_csv().encode())
