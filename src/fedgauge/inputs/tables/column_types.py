"""The types that a table's columns have, and how other libraries' types map to them.

A column holds numbers, Booleans, dates, durations or text. No value changes on the way.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fedgauge.inputs.tables.cells import LARGEST_EXACT_INTEGER

# The first that fits decides, since a bool is an int and NumPy's duration is one too.
_KINDS: dict[str, Any] = {
    "text": str,
    "boolean": bool | np.bool_,
    "duration": timedelta | np.timedelta64,
    "integer": Integral,
    "float": float | np.floating,
    "decimal": Decimal,
    "date": date | np.datetime64,
    "collection": list | tuple | set | dict | np.ndarray,
}
_BITS = {b"\0": False, b"\1": True}  # as MySQL gives BIT(1)


class CollectionsError(TypeError):
    """A column holds lists or records, and so has no single value in each cell."""


def typed(column: pd.Series) -> pd.Series:
    """Return a column as numbers, Booleans, dates, durations or text.

    If its values are of several kinds, or of none of these, they stay Python objects. Raises
    `CollectionsError` if they are lists or records.
    """
    if isinstance(column.dtype, pd.ArrowDtype):
        column = _from_arrow(pa.chunked_array(pa.array(column)))
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind == "f":
        column = column.astype(column.cat.categories.dtype)
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype):
        return column.astype("str")
    if isinstance(dtype, pd.DatetimeTZDtype):  # pandas cannot give the local time of a far-off day.
        return column.where(column.dt.tz_convert(None).dt.year.between(2, 9998))
    if dtype == np.float16:  # pandas cannot sort or count these.
        return column.astype(np.float32)
    if dtype.kind in "biufMm":
        return column

    objects = column.astype(object)
    values = objects.where(objects.notna(), None).tolist()
    kinds = _kinds_among(values)
    if "collection" in kinds:
        raise CollectionsError
    if kinds == {"other"} and all(v is None or _is_bit(v) for v in values):
        values = [None if value is None else _BITS[bytes(value)] for value in values]
    return from_values(values)


def from_values(values: Sequence[Any]) -> pd.Series:
    """Make a column of Python's values, with None for a missing one. See `typed`."""
    kinds = _kinds_among(values)
    try:
        array = _as_arrow(values, kinds)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # A value does not fit.
        array = None
    return pd.Series(values, dtype=object) if array is None else _from_arrow(array)


def as_text(objects: pd.Series) -> pd.Series:
    """Write Python objects as text. Bytes are read as UTF-8, and any that are not are escaped."""

    def written(value: object) -> str:
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value).decode("utf-8", "backslashreplace")
        return str(value)

    return objects.map(written, na_action="ignore").astype("str")


def _kinds_among(values: Sequence[Any]) -> set[str]:
    return {
        next((name for name, classes in _KINDS.items() if issubclass(found, classes)), "other")
        for found in set(map(type, values)) - {type(None)}
    }


def _is_bit(value: object) -> bool:
    return isinstance(value, bytes | bytearray | memoryview) and bytes(value) in _BITS


def _as_arrow(values: Sequence[Any], kinds: set[str]) -> pa.Array | None:
    """The values in the one type that holds them all, or None if there is no such type."""
    if kinds <= {"text"}:
        return pa.array(values, pa.large_string())
    if kinds in ({"boolean"}, {"integer"}, {"float"}, {"duration"}):
        return pa.array(values, from_pandas=True)
    if kinds <= {"integer", "float", "decimal"}:
        floats = np.array(values, dtype=np.float64)
        if "float" not in kinds and all(v is None or v == int(v) for v in _finite(values)):
            return pa.array([None if v is None else int(v) for v in _finite(values)])
        large = np.flatnonzero(np.abs(floats) >= LARGEST_EXACT_INTEGER).tolist()
        is_exact = all(values[row] == float(floats[row]) for row in large)
        return pa.array(floats) if is_exact else None
    if kinds == {"date"} and len({getattr(v, "tzinfo", None) for v in values if v}) <= 1:
        if any(isinstance(value, datetime) for value in values):  # Arrow would drop their times.
            values = [pd.Timestamp(v) if type(v) is date else v for v in values]
        return pa.array(values)
    return None


def _finite(values: Sequence[Any]) -> list[Any]:
    """A database's NUMERIC can be NaN, which is a missing value."""
    return [None if value != value else value for value in values]


def _from_arrow(array: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(array.type):
        is_text = array.type.value_type == pa.string()
        array = array.cast(pa.large_string() if is_text else array.type.value_type)
    kind = array.type
    if pa.types.is_nested(getattr(kind, "storage_type", kind)):
        raise CollectionsError
    if pa.types.is_decimal(kind):
        array = _decimals(array)
    elif pa.types.is_date(kind):
        array = array.cast(pa.timestamp("ms"))
    elif pa.types.is_time(kind):  # Python's times have no nanoseconds.
        array = array.cast(pa.large_string())

    # With gaps, pandas would make floats of integers, and objects of Booleans.
    with_gaps = {
        pa.bool_(): pd.BooleanDtype(),
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
    }
    if array.null_count and pa.types.is_integer(array.type) and array.type not in with_gaps:
        array = array.cast(pa.int64())
    return pd.Series(array.to_pandas(types_mapper=with_gaps.get if array.null_count else None))


def _decimals(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers become integers, or their digits if they are too long. Others become floats."""
    digits = array.cast(pa.large_string())
    whole = compute.replace_substring_regex(digits, r"\.0*$", "")
    if compute.all(compute.match_substring_regex(whole, r"^-?\d+$")).as_py():
        try:
            return whole.cast(pa.int64())
        except pa.ArrowInvalid:
            return whole
    return digits.cast(pa.float64())  # Arrow's direct cast can miss the nearest float.
