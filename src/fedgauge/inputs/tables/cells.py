"""The meaning of a table's cells, however they are spelt: missing, a number or a category."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from fedgauge.records import BoolArray, FloatArray, IntArray

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", ".", "-", "–", "—", "?"]
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+(\.\d*)?", re.ASCII)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_TRUTH = {"true": "1", "false": "0"}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d{{4}}-(0\d|1[0-2])"
    rf"|(\d\d?[- ]?)?{_MONTH}[-., ]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
    r"|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d)([t ]\d.*)?"
)


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).split())


def name_key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[ _-]+", "_", tidy(name).casefold())


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that 2 comes before 10."""
    return sorted(names, key=lambda n: (re.sub(r"\d+", lambda m: m[0].zfill(20), n), n))


def cell_key(cell: object) -> str | None:
    """One spelling for all that mean the same: " Male" and "male"; 1, "1.0" and true."""
    text = tidy(str(cell)).casefold()
    if text in MISSING:
        return None
    number = _number(_TRUTH.get(text, text))
    if number is None:
        return text.removesuffix(".")
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else repr(number)


def _number(text: str) -> float | None:
    text = text.replace("−", "-").removeprefix("'")
    if _GROUPED.fullmatch(text):
        text = re.sub("[ '’]", "", text)
    number = float(text) if _NUMBER.fullmatch(text) else np.inf
    return number if abs(number) < 1e38 else None


def is_date(key: str) -> bool:
    return _DATE.fullmatch(key) is not None


def categories(column: pd.Series) -> tuple[IntArray, list[str]]:
    """Each cell's place in the list of the column's keys; -1 where it is missing."""
    codes, distinct = pd.factorize(column)
    keys = [cell_key(value) for value in distinct]
    known = sorted({key for key in keys if key is not None})
    place: dict[str | None, int] = {key: index for index, key in enumerate(known)}
    return np.array([place.get(key, -1) for key in (*keys, None)])[codes], known


def numbers(column: pd.Series) -> tuple[FloatArray, BoolArray]:
    """The column as numbers, NaN where there is none, and which cells hold something else."""
    try:
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = pa.chunked_array(pa.array(column)).cast(pa.float64()).to_numpy()
        if not (np.abs(values) >= 1e38).any():
            return values, np.zeros(len(column), dtype=bool)
    except (pa.ArrowException, TypeError):
        pass
    codes, keys = categories(column)
    parsed = [_number(key) for key in keys]
    values = np.array([*parsed, None], dtype=np.float64)[codes]
    return values, np.isnan(values) & (codes >= 0)
