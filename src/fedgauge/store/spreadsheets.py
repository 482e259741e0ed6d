"""CSV in which users' text stays text when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

from fedgauge.store.files import write_bytes

# Text that only looks escaped is escaped too, so that reading undoes writing exactly.
_FORMULA = re.compile(r"'*\s*([=@\t\r]|[+-](?!\d+(\.\d+)?\Z))")


def escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(table: pd.DataFrame) -> str:
    """Full precision, and an apostrophe before any text that would run as a formula."""
    safe = table.copy(deep=False)
    for index, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(index, column.map(lambda v: escape(v) if isinstance(v, str) else v))
    header = [escape(str(name)) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, to_csv(table).encode())


def read_csv(path: Path, text: list[str]) -> pd.DataFrame:
    """Read back what `write_csv` wrote. A site called NA or 007 keeps its name."""
    numbers = {name: [""] for name in pd.read_csv(path, nrows=0) if name not in text}
    as_text = dict.fromkeys(text, unescape)
    return pd.read_csv(
        path,
        converters=as_text,
        na_values=numbers,
        keep_default_na=False,
        float_precision="round_trip",
    )
