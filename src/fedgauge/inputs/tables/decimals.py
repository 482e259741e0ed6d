"""Numbers written with a decimal comma, or with a mark between the thousands."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from fedgauge.inputs.tables.cells import MISSING, holds, name_key, tidy


def _number_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    bound = r"([<>≤≥]=? ?)?"
    whole_part = rf"(\d*|[1-9]\d{{0,2}}([{thousands_mark} '’]\d{{3}})+)"
    return re.compile(rf"{bound}[+−-]?{whole_part}([{decimal_mark}]\d*)?([eE][+-]?\d+)?")


# Both are keyed by the decimal mark.
_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ". '’")}


def with_decimal_points(
    cells: pd.DataFrame, text: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Respell numbers with a decimal point and no thousands marks.

    "1,234" can be read in two ways. The other numbers in its column decide, and failing those,
    the numbers in the rest of the table.

    Parameters
    ----------
    cells : DataFrame
    text : collection of str
        The keys of the names of columns that must stay as they are written.

    Returns
    -------
    cells : DataFrame
    faults : dict
        A message for each column whose decimal mark nothing decides.
    """
    names = [name for name in cells if name_key(name) not in text and cells[name].dtype == "str"]
    if not any(holds(cells[name], b",") for name in names):
        return cells, {}
    numerals = {name: _numerals(cells[name]) for name in names}
    column_marks = {name: _certain_marks(numerals[name].values()) for name in names}
    table_marks = set().union(*column_marks.values())
    cells = cells.copy(deep=False)
    faults = {}
    for name in names:
        marks = column_marks[name] or table_marks
        if len(marks) == 1:
            cells[name] = _respell(cells[name], numerals[name], decimal_mark=min(marks))
        elif unclear := [numeral for numeral in numerals[name].values() if "," in numeral]:
            faults[name] = (
                f'in column "{name}", "{unclear[0]}" could have a decimal comma or a thousands '
                "mark. Export numbers with a decimal point and no thousands marks."
            )
    return cells, faults


def _numerals(column: pd.Series) -> dict[str, str]:
    """Map each cell that is a number to its tidy text. Empty unless most cells are numbers."""
    tidied = {cell: tidy(cell) for cell in column.dropna().unique()}
    filled = {cell: text for cell, text in tidied.items() if text.casefold() not in MISSING}
    numerals = {cell: text for cell, text in filled.items() if _possible_marks(text)}
    return numerals if 2 * len(numerals) > len(filled) else {}


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]


def _certain_marks(numerals: Iterable[str]) -> set[str]:
    """The decimal marks of those numerals that can be read in only one way."""
    return {marks[0] for marks in map(_possible_marks, numerals) if len(marks) == 1}


def _respell(column: pd.Series, numerals: dict[str, str], decimal_mark: str) -> pd.Series:
    changes = {}
    for cell, text in numerals.items():
        plain = text.translate(_TO_PLAIN[decimal_mark])
        if plain != text:
            changes[cell] = plain
    return column.map(changes).fillna(column).astype("str") if changes else column
