"""Leaving out the rows that an export has besides its patients.

A row is left out only if none of its cells holds data. Any other suspect row is a question for the
user, since the name or the values of one column must not decide which rows count.
"""

import re

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.cells import categories, cell_key, name_key
from fedgauge.records import IntArray

_ROW_COUNT = (
    r"\(?(\d[\d,.]*) (?:row|record)(?:s|\(s\))?(?: affected| selected| returned| in set.*)?\)?"
)
_RULE = r"[-=+|,; \t]*(?:--|==)[-=+|,; \t]*"
# A line that is blank, or that an SQL client adds. Its one group is the footer's count of rows.
FILLER = re.compile(
    rf"(?i)[\s\x1a]*(?:|{_RULE}|{_ROW_COUNT}\.?|(?:completion time|elapsed): .*)\s*"
)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?")
_NUMERAL = re.compile(r"[-+.,\de%]+")
_REPEATED_FORM_COLUMNS = ("redcap_repeat_instrument", "repeat_instrument")


def refuse_second_table(cells: pd.DataFrame, source: str, unit: str) -> None:
    """Refuse a row that repeats the header in another order, since its columns would be mixed."""
    header = list(cells.columns)
    if len(header) < 2 or any(dtype != "str" for dtype in cells.dtypes):
        return
    is_candidate = cells[header[0]].isin(header)
    if not is_candidate.any():
        return
    candidates = cells[is_candidate]
    names = set(header)
    for line, row in zip(candidates.index, candidates.to_numpy().tolist(), strict=True):
        if set(row) == names and row != header:
            raise InputError(
                f"{source}: holds several tables: {unit} {line} is a header with the columns in "
                "another order. Put them in one order, or give each table a file of its own."
            )


def drop_filler(cells: pd.DataFrame, source: str) -> tuple[pd.DataFrame, Account]:
    """Drop blank rows, rules, repeated headers and an SQL client's footer."""
    rows = _filler_rows(cells)
    if not len(rows):
        return cells, ()
    _check_footer_count(cells, rows, source)
    why = "blank, a repeated header, or an SQL client's footer or rule"
    return cells.drop(index=cells.index[rows]), left_out("blank_rows", rows, "rows", why)


def _filler_rows(cells: pd.DataFrame) -> IntArray:
    """Narrow the candidates column by column, so that a clean table costs one column's work."""
    rows = np.arange(len(cells))
    several_columns = cells.shape[1] > 1
    for name in cells.columns[::-1]:
        column = cells[name] if len(rows) == len(cells) else cells[name].iloc[rows]
        is_filler = column.isna()
        if column.dtype == "str":
            text = column.str.strip()
            is_filler |= text.isin(["", name] if several_columns else [""])
            if name == cells.columns[0]:
                is_filler |= text.str.fullmatch(FILLER.pattern)
            else:
                is_filler |= text.str.startswith("--")
            is_dash = text == "-"
            if several_columns and is_dash.any() and "-" not in categories(cells[name])[1]:
                is_filler |= is_dash
        rows = rows[is_filler.to_numpy()]
        if not len(rows):
            break
    return rows


def _check_footer_count(cells: pd.DataFrame, filler_rows: IntArray, source: str) -> None:
    first_cells = cells.iloc[filler_rows, :1].astype("str").stack().dropna().unique()
    counts = [match[1] for match in map(FILLER.fullmatch, first_cells) if match and match[1]]
    stated = sum(int(re.sub(r"\D", "", count)) for count in counts)
    found = len(cells) - len(filler_rows)
    if stated > found:
        raise InputError(
            f"{source}: its footer counts {stated:,} rows, but it has {found:,}. "
            "Export it again, or remove the footer if the others were taken out on purpose."
        )


def refuse_totals(cells: pd.DataFrame, source: str, unit: str) -> None:
    """Refuse a last row whose only word is "total" or the like, unless that word is a category."""
    keys = {name: cell_key(cell) for name, cell in cells.iloc[-1].items()}
    words = {name: key for name, key in keys.items() if key and not _NUMERAL.fullmatch(key)}
    if len(words) != 1:
        return
    ((name, word),) = words.items()
    if _TOTAL.fullmatch(word) and word not in categories(cells[name].iloc[:-1])[1]:
        raise PrivateInputError(
            f'{source}: {unit} {cells.index[-1]} has "{cells[name].iloc[-1]}" in column "{name}", '
            "so it may sum up the rows above it. Remove any rows of totals or means. If it is a "
            "patient, move it up.",
            public="its last row may be a row of totals",
        )


def refuse_repeated_forms(cells: pd.DataFrame, source: str, unit: str) -> None:
    """Refuse the extra rows that REDCap gives a patient, one for each repeat of a form."""
    for name in cells.columns:
        if name_key(name) in _REPEATED_FORM_COLUMNS:
            is_repeat = categories(cells[name])[0] >= 0
            if is_repeat.any() and not is_repeat.all():
                raise InputError(
                    f'{source}: column "{name}" marks {is_repeat.sum():,} rows as repeats of a '
                    f"REDCap form ({unit} {cells.index[is_repeat.argmax()]}). Export the table "
                    "without the repeating forms, or remove those rows. If every row should "
                    "count, remove the column."
                )
