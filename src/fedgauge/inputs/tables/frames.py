"""Tables whose columns have types: a DataFrame, and Parquet."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from fedgauge.inputs import limits
from fedgauge.inputs.tables.column_types import CollectionsError, as_text, typed
from fedgauge.inputs.tables.grid import Grid


def grid_from_frame(frame: pd.DataFrame, source: object) -> Grid:
    """Take a DataFrame's columns, and any named level of its index that is not among them.

    `source` names the data in errors.
    """
    limits.check_table_size(len(frame), frame.shape[1], source)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    columns = (column for _, column in frame.reset_index(drop=True).items())
    header = [str(name) for name in frame.columns]
    return grid_from_columns(header, columns, pd.RangeIndex(1, len(frame) + 1))


def grid_from_columns(header: list[str], columns: Iterable[pd.Series], lines: pd.Index) -> Grid:
    """Keep each column's type. One that mixes text with other values becomes text.

    A column that cannot be read is left empty, with a fault that matters only if it is used.
    `lines` are the rows' numbers in the source. The index of each column counts from 0.
    """
    cells = {}
    typed_cells = {}
    faults = {}
    for position, given in enumerate(columns):
        try:
            column = typed(given)
            if column.dtype == object:
                is_text = column.map(lambda cell: isinstance(cell, str | bytes)).to_numpy(bool)
                typed_cells[position] = lines[~is_text & column.notna().to_numpy()].to_numpy()
                column = as_text(column)
        except (pa.ArrowException, ArithmeticError, KeyError, TypeError, ValueError) as error:
            what = "lists or records" if isinstance(error, CollectionsError) else "damaged values"
            faults[position] = (
                f'column "{header[position]}" holds {what}, which cannot be read. Export it as '
                "numbers or as text, or leave it out."
            )
            column = pd.Series(np.full(len(lines), np.nan))
        cells[position] = column
    frame = pd.DataFrame(cells, pd.RangeIndex(len(lines)), copy=False).set_axis(lines)
    return Grid(header, frame, unit="row", typed_cells=typed_cells, faults=faults)


def read_parquet(path: Path) -> Grid:
    """Read a Parquet file, after checking its size. Columns of lists or records are not read."""
    metadata = parquet.read_metadata(path)
    limits.check_table_size(metadata.num_rows, metadata.num_columns, path)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    limits.BYTES.check(sum(group.total_byte_size for group in groups), path)
    leaves = list(metadata.schema)
    flat = [leaf.path for leaf in leaves if leaf.path == leaf.name]
    # Parquet stores a repeated text once. Read as a dictionary, it can be measured unexpanded.
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    with parquet.ParquetFile(path, metadata=metadata, read_dictionary=texts) as file:
        table = file.read(None if len(flat) == len(leaves) else flat, use_pandas_metadata=True)
        read = set(table.column_names)
        unread = [name for name in file.schema_arrow.names if name not in read]
    limits.BYTES.check(sum(map(_expanded_bytes, table.columns)), path)
    for name in unread:
        table = table.append_column(name, pa.nulls(metadata.num_rows, pa.list_(pa.null())))
    return grid_from_frame(table.to_pandas(types_mapper=pd.ArrowDtype), path)


def _expanded_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return int(column.nbytes)
    lengths = (
        compute.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks
    )
    return sum(compute.sum(length).as_py() or 0 for length in lengths)
