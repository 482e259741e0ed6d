"""The meaning of a table's cells, however they are spelt: missing, a number or a category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from fedgauge.records import BoolArray, FloatArray, IntArray

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", ".", "-", "–", "—", "?"]
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+(\.\d*)?", re.ASCII)
_WHOLE = re.compile(r"'?[+−-]?(0|[1-9]\d{0,14})(\.0*)?", re.ASCII)
BOUND = re.compile(r"\A([<>]=?|[≤≥]) ?")
PLUS = re.compile(r"\(?(1?\++|\+/?-|±)\)?")
_DASHES = {"–": "-", "—": "-", "−": "-"}
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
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


def spellings(sites: Iterable[Iterable[str]], key: Callable[[str], object]) -> dict[str, str]:
    """For each name, the first with the same key, unless some site tells the two apart."""
    names = [list(site) for site in sites]
    apart = {k for site in names for k, n in Counter(map(key, site)).items() if n > 1}
    first: dict[object, str] = {}
    return {n: n if key(n) in apart else first.setdefault(key(n), n) for s in names for n in s}


def written_key(cell: object) -> str:
    """A cell as it is written, but for case, spacing and the length of a dash."""
    text = tidy(str(cell)).casefold()
    return _DASHES.get(text, text)


def cell_key(cell: object) -> str | None:
    """One spelling for all that mean the same: " Male" and "male"; 1, "1.0" and true."""
    if (text := written_key(cell)) in MISSING:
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


def holds(column: pd.Series, *characters: bytes) -> bool:
    """Whether a column of text may hold one of these. It is far quicker than a search by cell."""
    buffers = (chunk.buffers()[2] for chunk in pa.chunked_array(pa.array(column)).chunks)
    return any(any(map(text.to_pybytes().__contains__, characters)) for text in buffers if text)


def categories(column: pd.Series, known: Collection[str] = ()) -> tuple[IntArray, list[str]]:
    """Each cell's place in the list of the column's keys; -1 where it is missing.

    A dash beside a plus is a result. Codes such as 007 and 250.00 stay as written, unless
    all are plain whole numbers. The `known` keys of a model decide instead, where they are given.
    """
    codes, distinct = pd.factorize(column)
    written, keys = [written_key(cell) for cell in distinct], [cell_key(cell) for cell in distinct]
    if "-" in known or (not known and any(map(PLUS.fullmatch, written))):
        keys = ["-" if text == "-" else key for text, key in zip(written, keys, strict=True)]
    numeric = {i: text for i, text in enumerate(written) if _number(text) is not None}
    as_codes = column.dtype == "str" and not all(map(_WHOLE.fullmatch, numeric.values()))
    coded = any(key != "-" and key != cell_key(key) for key in known)
    if coded or (as_codes and not known):
        lost = {cell_key(key): key for key in sorted(set(known) - set(written))}  # 007 saved as 7
        for i, text in numeric.items():
            keys[i] = text if text in known else lost.get(keys[i], text)
    found = sorted({key for key in keys if key is not None})
    place: dict[str | None, int] = {key: index for index, key in enumerate(found)}
    return np.array([place.get(key, -1) for key in (*keys, None)])[codes], found


def numbers(column: pd.Series, measured: bool = False) -> tuple[FloatArray, BoolArray]:
    """The column as numbers, NaN where there is none, and which cells hold something else.

    "<0.01" is its limit if the column is `measured` or looks so. Among a few grades it is text.
    """
    try:
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = pa.chunked_array(pa.array(column)).cast(pa.float64()).to_numpy()
        if not (np.abs(values) >= 1e38).any():
            return values, np.zeros(len(column), dtype=bool)
    except (pa.ArrowException, TypeError):
        pass
    codes, distinct = pd.factorize(column)
    keys = [cell_key(cell) for cell in distinct]
    plain = {_number(key or "") for key in keys}
    bounds = measured or len(plain) > 12 or any(number % 1 for number in plain if number)
    parsed = [_number(BOUND.sub("", key or "") if bounds else key or "") for key in keys]
    values = np.array([*parsed, None], dtype=np.float64)[codes]
    signs = not measured and any(PLUS.fullmatch(key or "") for key in keys)
    filled = categories(column)[0] >= 0 if signs else np.array([*map(bool, keys), False])[codes]
    return values, np.isnan(values) & filled
