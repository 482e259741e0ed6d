"""Parsing the rows of delimited text, and refusing ragged rows and unclosed quotes."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fedgauge.errors import PrivateInputError
from fedgauge.inputs.tables.cells import holds
from fedgauge.inputs.tables.decimals import has_comma_in_numbers
from fedgauge.inputs.tables.non_data_rows import FILLER

_LARGE_FILE_BYTES = 1 << 21
# A block costs time for each column, so a wide table gets large blocks.
_BLOCK_BYTES_A_COLUMN = 1 << 14
_LONGEST_NOTE_LINES = 10


@dataclass(frozen=True)
class Content:
    """Text in UTF-8, of `size` bytes. A file that needs no unpacking or recoding stays on disk."""

    text: Path | bytes
    size: int
    line_count: int
    has_quotes: bool  # below its first line

    def open(self) -> pa.NativeFile:
        """Return a stream of the bytes."""
        if isinstance(self.text, bytes):
            return pa.BufferReader(self.text)
        return pa.OSFile(os.fsencode(self.text))


@dataclass(frozen=True)
class Layout:
    """How a file is written: `width` cells in each row, after `header_lines` lines of headers."""

    delimiter: str
    width: int
    header_lines: int


def parse_rows(
    content: Content, layout: Layout, path: Path, numeric: Collection[int] = ()
) -> pd.DataFrame:
    """Parse the rows below the header, as text. The index is each row's line, from 1.

    In a large file, the columns at the `numeric` positions are parsed straight into numbers, if
    their text has nothing more to tell.
    """
    cells = None
    if content.size > _LARGE_FILE_BYTES:
        cells = _parse_quickly(content, layout, numeric) if numeric else None
        cells = _parse_quickly(content, layout, ()) if cells is None else cells
    filler: dict[int, str] = {}
    if cells is None:
        cells, filler = _parse_line_by_line(content, layout, path)

    first_line = layout.header_lines + 1
    lines = pd.RangeIndex(first_line, first_line + len(cells) + len(filler))
    if filler:  # These lines go back in, to be left out and counted with others of their kind.
        cells = cells.set_axis(lines.drop(list(filler))).reindex(lines)
        cells.loc[list(filler), "0"] = list(filler.values())
    cells = cells.set_axis(lines).set_axis(range(layout.width), axis="columns")
    if content.has_quotes:
        _refuse_swallowed_rows(cells, layout, path)
    return cells


def _parse_quickly(
    content: Content, layout: Layout, numeric: Collection[int]
) -> pd.DataFrame | None:
    """Read in blocks, which cannot say which line is at fault. None asks for a slower way."""
    options = _options(content, layout, numeric)
    values = dict(zip(numeric, np.empty((len(numeric), content.line_count)), strict=True))
    texts: dict[int, list[pa.Array]] = {at: [] for at in range(layout.width) if at not in numeric}
    end = 0
    try:
        if len(values) > len(texts):  # Taking one block at a time then halves the memory.
            blocks = iter(arrow_csv.open_csv(content.open(), *options))
        else:
            blocks = iter(arrow_csv.read_csv(content.open(), *options).to_batches())
        for block in blocks:
            start, end = end, end + len(block)
            if numeric and end > content.line_count:
                return None  # Lines that end in a bare CR were not counted.
            for position, cells in enumerate(block.columns):
                if position in texts:
                    texts[position].append(cells)
                    continue
                parsed = cells.to_numpy(zero_copy_only=False)
                if np.count_nonzero(np.isnan(parsed)) > cells.null_count:
                    return None  # The account counts each "NaN" as a mark for a missing value.
                values[position][start:end] = parsed
    except pa.ArrowInvalid:
        return None

    columns = {position: pd.Series(column[:end], copy=False) for position, column in values.items()}
    for position in list(texts):  # Each selection of rows would otherwise join the blocks again.
        joined = pa.chunked_array(texts.pop(position), pa.large_string()).combine_chunks()
        columns[position] = joined.to_pandas()
    if numeric and any(map(has_comma_in_numbers, columns.values())):
        return None  # Then 7.301 may mean 7301.
    return pd.DataFrame(dict(sorted(columns.items())), copy=False)


def _options(
    content: Content,
    layout: Layout,
    numeric: Collection[int] = (),
    on_ragged_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
) -> tuple[Any, ...]:
    """With `on_ragged_row`, one thread reads the file as one block, so rows have their numbers."""
    names = [str(position) for position in range(layout.width)]
    whole_file = min(content.size + 1, 2**31 - 1)
    block = _BLOCK_BYTES_A_COLUMN * max(layout.width, 64)
    return (
        arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=layout.header_lines,
            use_threads=on_ragged_row is None,
            block_size=block if on_ragged_row is None else whole_file,
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=content.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string())
            | {str(position): pa.float64() for position in numeric},
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _parse_line_by_line(
    content: Content, layout: Layout, path: Path
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the full rows, and the text of each footer or rule by its line."""
    filler = {}
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        text = row.text.strip(layout.delimiter)
        if FILLER.fullmatch(text):
            filler[row.number] = text
            return "skip"
        ragged.append(row)
        return "error"

    try:
        options = _options(content, layout, on_ragged_row=on_ragged_row)
        return arrow_csv.read_csv(content.open(), *options).to_pandas(), filler
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise _ragged_row_error(ragged[-1], layout, path) from None


def _ragged_row_error(row: arrow_csv.InvalidRow, layout: Layout, path: Path) -> PrivateInputError:
    if row.text.count('"') % 2 or _holds_rows(row.text, layout):
        return _open_quote_error(path, row.number, row.text)
    return PrivateInputError(
        f"{path}: line {row.number} has {row.actual_columns} cells, but the header has "
        f'{layout.width} ("{row.text[:40]}"). Remove notes and totals, quote cells that contain '
        f"{layout.delimiter!r}, and check that the file was not cut short."
    )


def _refuse_swallowed_rows(cells: pd.DataFrame, layout: Layout, path: Path) -> None:
    """Two stray quotes make one cell of all the rows between them, without any ragged row."""
    for _, column in cells.items():
        if column.dtype != "str" or not holds(column, b"\n", b"\r"):
            continue
        for line, cell in column[column.str.contains("[\r\n]")].items():
            if _holds_rows(cell, layout):
                raise _open_quote_error(path, line, cell)


def _holds_rows(cell: str, layout: Layout) -> bool:
    """A note may have several lines, but not with a row's worth of delimiters in each."""
    later_lines = sum(1 for line in cell.splitlines()[1:] if line.strip())
    if layout.width == 1:
        return later_lines > 1
    delimiters = cell.count(layout.delimiter)
    if later_lines < _LONGEST_NOTE_LINES:  # In prose, a space follows each comma.
        delimiters -= cell.count(f"{layout.delimiter} ")
    return later_lines > 0 and delimiters >= (layout.width - 1) * max(later_lines / 2, 1)


def _open_quote_error(path: Path, line: object, text: str) -> PrivateInputError:
    return PrivateInputError(
        f'{path}: line {line} opens a quote and does not close it ("{text.splitlines()[0][:40]}"), '
        "so the rows after it would be lost. Close or remove the quote."
    )
