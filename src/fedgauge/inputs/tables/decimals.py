"""Numbers written with a decimal comma, or with a mark between the thousands.

Only text is looked at. A number that came with its type is never respelt.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from fedgauge.inputs.tables.cells import MISSING, holds, name_key, tidy
from fedgauge.records import IntArray


def _number_pattern(decimal_mark: str, thousands_mark: str) -> str:
    bound = r"([<>≤≥]=? ?)?"
    whole_part = rf"(\d*|[1-9]\d{{0,2}}([{thousands_mark} '’]\d{{3}})+)"
    return rf"{bound}[+−-]?{whole_part}([{decimal_mark}]\d*)?([eE][+-]?\d+)?"


# Both are keyed by the decimal mark.
_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {".": {",": ""}, ",": {"[. '’]": "", ",": "."}}


def with_decimal_points(
    cells: pd.DataFrame, text: Collection[str], typed_cells: Mapping[str, IntArray]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Respell numbers with a decimal point and no thousands marks.

    "1,234" can be read in two ways. The other numbers in its column decide, and failing those,
    the numbers in the rest of the table.

    Parameters
    ----------
    cells : DataFrame
    text : collection of str
        The keys of the names of columns that must stay as they are written.
    typed_cells : mapping
        For a column in which text was mixed with other values, the index of those others. They
        stay as they are, and no other column decides how its text is read.

    Returns
    -------
    cells : DataFrame
    faults : dict
        A message for each column whose decimal mark nothing decides.
    """
    columns = {str(name): column for name, column in cells.items()}
    written = {
        name: column.mask(column.index.isin(typed_cells[name])) if name in typed_cells else column
        for name, column in columns.items()
        if column.dtype == "str" and name_key(name) not in text
    }
    found = {name: _Numerals.of(column) for name, column in written.items() if holds(column, b",")}
    if not any(numerals.with_comma for numerals in found.values()):
        return cells, {}
    found |= {name: _Numerals.of(column) for name, column in written.items() if name not in found}
    table_marks = set().union(*(numerals.certain_marks for numerals in found.values()))
    faults = {}
    for name, numerals in found.items():
        is_mixed = len(typed_cells.get(name, ())) > 0
        marks = numerals.certain_marks or (set() if is_mixed else table_marks)
        if len(marks) == 1 and len(numerals.tidied):
            columns[name] = numerals.respelt(written[name], min(marks)).fillna(columns[name])
        elif numerals.with_comma:
            faults[name] = (
                f'in column "{name}", "{numerals.with_comma}" could have a decimal comma or a '
                "thousands mark. Export numbers with a decimal point and no thousands marks."
            )
    return pd.DataFrame(columns, copy=False), faults


def has_comma_in_numbers(column: pd.Series) -> bool:
    """Return whether a column could change how `with_decimal_points` reads the others."""
    return column.dtype == "str" and holds(column, b",") and bool(_Numerals.of(column).with_comma)


@dataclass(frozen=True)
class _Numerals:
    """The different numbers in a column of text. It has none unless most of its cells are numbers.

    Attributes
    ----------
    tidied : Series
        Each number's tidy text, indexed by the cell as it is written.
    certain_marks : set of str
        The decimal marks of those numbers that can be read in only one way.
    with_comma : str
        The first number that has a comma, or nothing.
    """

    tidied: pd.Series
    certain_marks: set[str]
    with_comma: str

    @classmethod
    def of(cls, column: pd.Series) -> "_Numerals":
        distinct = column.dropna().unique()
        tidied = pd.Series(distinct, distinct).str.strip()
        is_untidy = tidied.str.contains("[^ -~]|  ").to_numpy()
        if is_untidy.any():
            tidied[is_untidy] = tidied[is_untidy].map(tidy).to_numpy()
        tidied = tidied[~tidied.str.lower().isin(MISSING).to_numpy()]
        point, comma = (tidied.str.fullmatch(_PATTERNS[mark]).to_numpy() for mark in ".,")
        if 2 * (point | comma).sum() <= len(tidied):
            return cls(tidied.iloc[:0], set(), "")
        only = {".": point & ~comma, ",": comma & ~point}
        tidied = tidied[point | comma]
        with_comma = next(iter(tidied[tidied.str.contains(",").to_numpy()]), "")
        return cls(tidied, {mark for mark in only if only[mark].any()}, with_comma)

    def respelt(self, column: pd.Series, decimal_mark: str) -> pd.Series:
        """The column's cells that `decimal_mark` changes, in plain form. The others are missing."""
        plain = self.tidied
        for pattern, replacement in _TO_PLAIN[decimal_mark].items():
            plain = plain.str.replace(pattern, replacement, regex=True)
        changed = plain[(plain != self.tidied).to_numpy()]
        codes, distinct = column.factorize()
        return pd.Series(changed.reindex(distinct).array.take(codes, allow_fill=True), column.index)
