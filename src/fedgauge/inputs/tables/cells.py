"""The meaning of a table's cells, however they are spelt: missing, a number or a category.

A *key* is the one spelling that stands for all the spellings of a value or of a name.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from fedgauge.records import BoolArray, FloatArray, IntArray

# What a spreadsheet writes for a formula that failed: in English, German, French and Spanish.
ERROR_CELLS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    | {"#nv", "#wert!", "#bezug!", "#zahl!"}
    | {"#valeur!", "#nom?", "#nombre!", "#nul!"}
    | {"#n/d", "#¡div/0!", "#¡valor!", "#¡ref!", "#¿nombre?", "#¡num!"}
)
MISSING = ERROR_CELLS | {"", "na", "n/a", "nan", "<na>", "null", "\\n", ".", "-", "–", "—", "?"}

# The start of a result beyond a limit of detection, such as "<0.01".
BOUND = re.compile(r"\A([<>]=?|[≤≥]) ?")
# A positive result of a test, such as "+", "++" or "(+/-)". Beside one, a dash is a result too.
PLUS = re.compile(r"\(?(1?\++|\+/?-|±)\)?")

# A column with at most this many different numbers may hold grades, not measurements.
MOST_GRADES = 12
LARGEST_EXACT_INTEGER = 2**53  # in a float64
_LARGEST_NUMBER = 1e38  # Models take float32, which ends at 3.4e38.

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+(\.\d*)?", re.ASCII)
_PLAIN_INTEGER = re.compile(r"'?[+−-]?(0|[1-9]\d{0,14})(\.0*)?", re.ASCII)
_DASHES = {"–": "-", "—": "-", "−": "-"}
# Padding, marks of byte order and of direction, zero-width spaces, and a terminal's colour codes.
_INVISIBLE = re.compile(r"[\x00\ufeff\u200b\u200e\u200f]|\x1b\[[0-9;]*m")
_BOOLEANS = {"true": "1", "false": "0"}
# How databases export false and true: PostgreSQL and R, and then MySQL's BIT. Letters may be
# categories, as F is for female, so they count only where the caller expects 0 and 1.
_LETTER_FLAGS = [("f", "t"), ("F", "T")]
_BIT_FLAGS = [("\0", "\1"), ("\\0", "\1"), ("b'0'", "b'1'"), ("0x00", "0x01")]
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""(
        \d{{4}}[-/.]\d\d?[-/.]\d\d?                # 2024-01-31
        | \d\d?[-/.]\d\d?[-/.]\d{{2,4}}            # 31.01.2024
        | \d{{4}}-(0\d|1[0-2])                     # 2024-01
        | (\d\d?[- ]?)?{_MONTH}[-., ]*\d{{2,4}}    # 31-jan-24
        | {_MONTH}[ ]\d\d?,?[ ]\d{{4}}             # january 31, 2024
        | (19|20)\d\d(0[1-9]|1[0-2])[0-3]\d        # 20240131
    )([t :]\d.*)?                                  # the time of day
    """,
    re.VERBOSE,
)


def tidy(text: str) -> str:
    """Return text without invisible characters, repeated spaces or Unicode's variant forms."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split())


def as_seen(text: str) -> str:
    """Return a name or an id in the one form that stands for all those that look the same.

    Invisible characters are removed, and an accent is joined to its letter (macOS separates them).
    """
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """Return the key of a column's name: "Blood Pressure" and "blood_pressure" share one.

    The minus sign of a number stays, so "score_-1" and "score_1" differ.
    """
    return re.sub(r"(?:[ _]|(?<![ _])-|-(?!\d))+", "_", tidy(name).casefold())


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that "site 2" comes before "site 10"."""

    def padded(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name

    return sorted(names, key=padded)


def spellings(sites: Iterable[Iterable[str]], key: Callable[[str], object]) -> dict[str, str]:
    """Choose one spelling for names that several sites write differently.

    Parameters
    ----------
    sites : iterable of iterables of str
        The names that each site uses.
    key : callable
        Gives equal results for two spellings of one name.

    Returns
    -------
    dict
        Maps each name to the first name with the same key. If one site uses two names with the
        same key, it means different things by them, and all names with that key stay as they are.
    """
    names_by_site = [list(names) for names in sites]
    distinguished = set()
    for names in names_by_site:
        distinguished |= {shared for shared, n in Counter(map(key, names)).items() if n > 1}
    first_spelling: dict[object, str] = {}
    chosen = {}
    for names in names_by_site:
        for name in names:
            if key(name) in distinguished:
                chosen[name] = name
            else:
                chosen[name] = first_spelling.setdefault(key(name), name)
    return chosen


def written_key(cell: object) -> str:
    """Return a cell's text, ignoring only its case, its spacing and the length of a lone dash."""
    text = tidy(str(cell)).casefold()
    return _DASHES.get(text, text)


def cell_key(cell: object) -> str | None:
    """Return a cell's key, or None if the cell is missing.

    " Male" and "male" share a key, and so do 1, "1.0" and true.
    """
    text = written_key(cell)
    if text in MISSING:
        return None
    number = _parse_number(_BOOLEANS.get(text, text))
    if number is None:
        return text.removesuffix(".")
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else repr(number)


def _parse_number(text: str) -> float | None:
    text = text.replace("−", "-").removeprefix("'")
    if _GROUPED_NUMBER.fullmatch(text):
        text = re.sub("[ '’]", "", text)
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text)
    return number if abs(number) < _LARGEST_NUMBER else None


def is_date(key: str) -> bool:
    """Return whether a cell's key has the shape of a date."""
    return _DATE.fullmatch(key) is not None


def holds(column: pd.Series, *characters: bytes) -> bool:
    """Return whether a column of text may hold any of these UTF-8 characters.

    This searches Arrow's buffers, which is far quicker than a search of each cell. A buffer can
    be shared with other rows, so True means only that a closer look is needed.
    """
    for chunk in pa.chunked_array(pa.array(column)).chunks:
        buffer = chunk.buffers()[2]
        text = buffer.to_pybytes() if buffer else b""
        # A search for one byte is much the quickest.
        if any(character[:1] in text for character in characters):
            return True
    return False


def categories(column: pd.Series, known: Collection[str] = ()) -> tuple[IntArray, list[str]]:
    """Read a column as categories.

    A dash is missing, except in a column that has a plus. Codes such as 007 and 250.00 stay as
    they are written, unless every number in the column is a plain integer.

    Parameters
    ----------
    column : Series
    known : collection of str
        The keys that a model knows. If given, they decide both questions instead of the column.

    Returns
    -------
    codes : ndarray of shape (n_rows,)
        Each cell's position in `keys`, or -1 where the cell is missing.
    keys : list of str
        The column's different keys, sorted.
    """
    expects_flag = bool({"0", "1"} & set(known)) and not {"f", "t"} & set(known)
    codes, distinct = _distinct(column, expects_flag)
    written = [written_key(cell) for cell in distinct]
    keys = [cell_key(cell) for cell in distinct]

    if set(known) == {"f", "t"}:  # The model learnt a Boolean from PostgreSQL's export.
        keys = [{"0": "f", "1": "t"}.get(key or "", key) for key in keys]

    dash_is_a_result = "-" in known if known else any(map(PLUS.fullmatch, written))
    if dash_is_a_result:
        keys = ["-" if text == "-" else key for text, key in zip(written, keys, strict=True)]

    numerals = {i: text for i, text in enumerate(written) if _parse_number(text) is not None}
    if known:
        numerals_are_codes = any(key != "-" and key != cell_key(key) for key in known)
    else:
        all_plain = all(map(_PLAIN_INTEGER.fullmatch, numerals.values()))
        numerals_are_codes = column.dtype == "str" and not all_plain
    if numerals_are_codes:
        # A spreadsheet may have saved the known code 007 as 7.
        respelt_codes = {cell_key(key): key for key in sorted(set(known) - set(written))}
        for i, text in numerals.items():
            keys[i] = text if text in known else respelt_codes.get(keys[i], text)

    sorted_keys = sorted({key for key in keys if key is not None})
    positions: dict[str | None, int] = {key: i for i, key in enumerate(sorted_keys)}
    # pandas gives an empty cell the code -1, which picks the last entry.
    lookup = np.array([positions.get(key, -1) for key in keys] + [-1])
    return lookup[codes], sorted_keys


def numbers(column: pd.Series, measured: bool = False) -> tuple[FloatArray, BoolArray]:
    """Read a column as numbers.

    Parameters
    ----------
    column : Series
    measured : bool
        Whether the column is known to hold measurements. Among measurements, "<0.01" is read as
        0.01. Among a few grades, it is text. If False, the column's own values decide.

    Returns
    -------
    values : ndarray of shape (n_rows,)
        NaN where a cell is missing or holds text.
    is_text : ndarray of shape (n_rows,)
        Which cells are neither a number nor missing.
    """
    plain_values = _plain_numbers(column)
    if plain_values is not None:
        return plain_values, np.zeros(len(column), dtype=bool)

    if column.dtype.kind in "Mm":  # A date or a duration has no unit in which to be a number.
        return np.full(len(column), np.nan), column.notna().to_numpy()

    codes, distinct = _distinct(column, expects_flag=measured)
    keys = [cell_key(cell) or "" for cell in distinct]
    parsed = [_parse_number(key) for key in keys]
    has_fractions = any(number % 1 for number in parsed if number)
    if measured or len(set(parsed)) > MOST_GRADES or has_fractions:
        parsed = [_parse_number(BOUND.sub("", key)) for key in keys]
    if has_fractions:  # TRUE is 1 in a column of flags, but not among risks
        parsed = [
            None if written_key(c) in _BOOLEANS else n
            for c, n in zip(distinct, parsed, strict=True)
        ]
    values = np.array([*parsed, None], dtype=np.float64)[codes]

    if not measured and any(map(PLUS.fullmatch, keys)):
        filled = categories(column)[0] >= 0
    else:
        filled = np.array([*map(bool, keys), False])[codes]
    return values, np.isnan(values) & filled


def _distinct(column: pd.Series, expects_flag: bool) -> tuple[IntArray, list[object]]:
    """Each cell's position among the column's different values, or -1; and those values."""
    codes, found = pd.factorize(column)
    if found.dtype.kind in "Mm":
        found = found.astype("str")  # A day without a time is then written as 2024-01-31.
    elif _is_single_precision(found):
        found = pd.Index(_widened(found))
    distinct: list[object] = found.tolist()
    if found.dtype != "str" or len(distinct) > MOST_GRADES:
        return codes, distinct
    trimmed = [str(cell).strip() for cell in distinct]
    filled = {cell for cell in trimmed if cell == "\0" or written_key(cell) not in MISSING}
    for false, true in _BIT_FLAGS + (_LETTER_FLAGS if expects_flag else []):
        if filled <= {false, true} and filled != {"F"}:
            return codes, [{false: "0", true: "1"}.get(cell, cell) for cell in trimmed]
    return codes, distinct


def _is_single_precision(values: pd.Series | pd.Index) -> bool:
    return values.dtype in (np.float32, pd.Float32Dtype())


def _plain_numbers(column: pd.Series) -> FloatArray | None:
    """The fast path, for a column in which every cell is empty or an ordinary number."""
    try:
        if _is_single_precision(column):
            values = _widened(column)
        elif pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = _parsed(pa.array(column))
    except (pa.ArrowException, TypeError):
        return None
    ends = [end.reduce(values, initial=0) for end in (np.fmin, np.fmax)]
    return None if max(np.abs(ends)) >= _LARGEST_NUMBER else values


def _widened(values: pd.Series | pd.Index) -> FloatArray:
    """Widened directly, a float32 of 0.7 is 0.699999988, and so falls below a threshold of 0.7."""
    return _parsed(pa.array(values).cast(pa.large_string()))


def _parsed(text: pa.Array | pa.ChunkedArray) -> FloatArray:
    return np.asarray(pa.chunked_array(text).cast(pa.float64()).to_numpy())
