"""Tables whose columns have types: a DataFrame, and Parquet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fedgauge.inputs import limits
from fedgauge.inputs.tables.grid import Grid


def grid_from_frame(frame: pd.DataFrame, source: object) -> Grid:
    """Take a DataFrame's columns, and any named level of its index that is not among them."""
    limits.check_table_size(len(frame), frame.shape[1], source)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    columns = {}
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index].reset_index(drop=True)
        if column.dtype == np.float32:  # as a file would spell it: 0.1, not 0.10000000149
            column = column.astype("str").astype("float64")
        elif column.dtype == object:  # it may hold bytes that are no text
            column = column.map(str, na_action="ignore").astype("str")
        columns[index] = column if pd.api.types.is_numeric_dtype(column) else column.astype("str")
    cells = pd.DataFrame(columns, pd.RangeIndex(len(frame)), copy=False)
    return Grid(
        [str(name) for name in frame.columns],
        cells.set_axis(pd.RangeIndex(1, len(frame) + 1)),
        "row",
    )


def read_parquet(path: Path) -> Grid:
    with parquet.ParquetFile(path) as file:
        about = file.metadata
        limits.check_table_size(about.num_rows, about.num_columns, path)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.BYTES.check(sum(group.total_byte_size for group in groups), path)
        table = file.read(use_pandas_metadata=True)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        gaps = pa.types.is_integer(column.type) and column.null_count  # pandas makes these floats
        if (
            gaps
            and table.column_names.count(name) == 1
            and name in frame
            and frame[name].abs().max() >= 2**53
        ):
            frame[name] = column.cast(pa.string()).to_pandas().array
    return grid_from_frame(frame, path)
