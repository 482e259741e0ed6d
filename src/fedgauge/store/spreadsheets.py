"""CSV in which users' text stays text when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

from fedgauge.store.files import write_bytes

# Text that only looks escaped is escaped too, so that reading undoes writing exactly.
_FORMULA = re.compile(r"'*\s*([=@\t\r]|[+-](?!\d+(\.\d+)?\Z))")


def escape(text: str) -> str:
    """Put an apostrophe before `text` if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Remove the apostrophe that `escape` added to `text`, if any."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV text, with numbers at full precision and text escaped."""
    safe = table.copy(deep=False)
    for index, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(index, column.map(_escape_if_text))
    header = [escape(str(name)) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _escape_if_text(cell: object) -> object:
    return escape(cell) if isinstance(cell, str) else cell


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` to `path` atomically, as `to_csv` formats it."""
    write_bytes(path, to_csv(table).encode())


def read_csv(path: Path, text: list[str]) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns in `text` stay text, even "NA" and "007"."""
    missing_markers = {name: [""] for name in pd.read_csv(path, nrows=0) if name not in text}
    return pd.read_csv(
        path,
        converters=dict.fromkeys(text, unescape),
        na_values=missing_markers,
        keep_default_na=False,
        float_precision="round_trip",
    )
