"""Tables whose columns have types: a DataFrame, an Arrow table, and Parquet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import LARGEST_EXACT_INTEGER
from fedgauge.inputs.tables.grid import Grid


def cell_text(value: object) -> str:
    """Write a value as text. Bytes are read as UTF-8, and those that are not UTF-8 are escaped."""
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "backslashreplace")
    return str(value)


def grid_from_frame(frame: pd.DataFrame, source: object) -> Grid:
    """Take a DataFrame's columns, and any named level of its index that is not among them.

    Numeric columns stay numeric, and all others become text. `source` names the data in errors.
    """
    limits.check_table_size(len(frame), frame.shape[1], source)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(level=levels)
    columns = {
        position: _numbers_or_text(frame.iloc[:, position].reset_index(drop=True))
        for position in range(frame.shape[1])
    }
    cells = pd.DataFrame(columns, pd.RangeIndex(len(frame)), copy=False)
    header = [str(name) for name in frame.columns]
    return Grid(header, cells.set_axis(pd.RangeIndex(1, len(frame) + 1)), unit="row")


def _numbers_or_text(column: pd.Series) -> pd.Series:
    if column.dtype == np.float32:  # As a file would spell it: 0.1, not 0.10000000149.
        return column.astype("str").astype("float64")
    if pd.api.types.is_numeric_dtype(column):
        return column
    if isinstance(column.dtype, pd.DatetimeTZDtype):  # pandas cannot write a far-off local time.
        column = column.where(column.dt.tz_convert(None).dt.year.between(2, 9998))
    if column.dtype == object or column.dtype == "category":
        column = column.astype(object).map(cell_text, na_action="ignore")
    return column.astype("str")


def grid_from_arrow(table: pa.Table, source: object) -> Grid:
    """Take an Arrow table's columns as `grid_from_frame` takes a DataFrame's."""
    for position, column in enumerate(table.columns):
        if _needs_text(column):
            name = table.field(position).name
            table = table.set_column(position, name, column.cast(pa.large_string()))
    # Without this mapping, the types that pandas stored in a file would undo the casts above.
    text_types = {pa.large_string(): pd.api.types.pandas_dtype("str")}
    return grid_from_frame(table.to_pandas(types_mapper=text_types.get), source)


def _needs_text(column: pa.ChunkedArray) -> bool:
    """Whether Arrow should turn the column into text before pandas sees it."""
    if pa.types.is_dictionary(column.type):  # Arrow expands text faster than pandas does.
        return bool(column.type.value_type in (pa.string(), pa.large_string()))
    if pa.types.is_date(column.type):  # Python has no date past the year 9999.
        return True
    if pa.types.is_integer(column.type) and 0 < column.null_count < len(column):
        ends = compute.min_max(column).as_py()  # With gaps, pandas makes integers floats.
        return bool(max(-ends["min"], ends["max"]) >= LARGEST_EXACT_INTEGER)
    return False


def read_parquet(path: Path) -> Grid:
    """Read a Parquet file, after checking its size. Binary columns are text."""
    metadata = parquet.read_metadata(path)
    limits.check_table_size(metadata.num_rows, metadata.num_columns, path)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    limits.BYTES.check(sum(group.total_byte_size for group in groups), path)
    # Parquet stores a repeated text once. Read as a dictionary, it can be measured unexpanded.
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    with parquet.ParquetFile(path, metadata=metadata, read_dictionary=texts) as file:
        table = file.read(use_pandas_metadata=True)
    limits.BYTES.check(sum(map(_expanded_bytes, table.columns)), path)
    return grid_from_arrow(table, path)


def _expanded_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return int(column.nbytes)
    lengths = (
        compute.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks
    )
    return sum(compute.sum(length).as_py() or 0 for length in lengths)
