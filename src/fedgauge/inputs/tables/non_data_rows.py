"""Leaving out the rows that an export has besides its patients.

Each `drop_` function takes a table's cells, and returns the remaining cells and an account.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.tables.cells import PLUS, categories, cell_key, name_key, numbers
from fedgauge.records import BoolArray, FloatArray, IntArray

_ROW_COUNT = (
    r"\(?(\d[\d,.]*) (?:row|record)(?:s|\(s\))?(?: affected| selected| returned| in set.*)?\)?"
)
_RULE = r"[-=+|,; \t]*(?:--|==)[-=+|,; \t]*"
# A line that is blank, or that an SQL client adds. Its one group is the footer's count of rows.
FILLER = re.compile(
    rf"(?i)[\s\x1a]*(?:|{_RULE}|{_ROW_COUNT}\.?|(?:completion time|elapsed): .*)\s*"
)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?")
_UNIT = re.compile(r"[(\[].*[)\]]|years?|days?|hours?|%|kg|cm|mmhg|bpm|°c|[a-zμ]+/[a-zμ0-9]+")
_REPEATED_FORM_COLUMNS = ("redcap_repeat_instrument", "repeat_instrument")

_MOST_TOTAL_ROWS = 4
# A value that this share of the rows have, such as 0, says nothing about whether a row is a total.
_COMMON_SHARE = 0.2


def _drop(cells: pd.DataFrame, rows: IntArray, code: str, why: str) -> tuple[pd.DataFrame, Account]:
    if not len(rows):
        return cells, ()
    return cells.drop(index=cells.index[rows]), left_out(code, rows, "rows", why)


def refuse_second_table(cells: pd.DataFrame, source: str, unit: str) -> None:
    """Refuse a row that repeats the header in another order, since its columns would be mixed."""
    header = list(cells.columns)
    if len(header) < 2 or any(dtype != "str" for dtype in cells.dtypes):
        return
    candidates = cells[cells[header[0]].isin(header)]
    reordered = candidates.isin(header).all(axis=1) & (candidates != header).any(axis=1)
    for line, row in candidates[reordered].iterrows():
        if row.is_unique:
            raise InputError(
                f"{source}: holds several tables: {unit} {line} is a header with the columns in "
                "another order. Put them in one order, or give each table a file of its own."
            )


def drop_filler(cells: pd.DataFrame, source: str) -> tuple[pd.DataFrame, Account]:
    """Drop blank rows, rules, repeated headers and an SQL client's footer."""
    rows = _filler_rows(cells)
    if len(rows):
        _check_footer_count(cells, rows, source)
    return _drop(
        cells, rows, "blank_rows", "blank, a repeated header, or an SQL client's footer or rule"
    )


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


def drop_units(cells: pd.DataFrame) -> tuple[pd.DataFrame, Account]:
    """Drop the first row if it holds only units, none of which the second row repeats."""
    if len(cells) < 3:
        return cells, ()
    first = set(_row_keys(cells, 0))
    all_units = all(_UNIT.fullmatch(key) and not PLUS.fullmatch(key) for key in first)
    if not first or not all_units or first & set(_row_keys(cells, 1)):
        return cells, ()
    return _drop(cells, np.array([0]), "unit_rows", "units, under the header")


def _row_keys(cells: pd.DataFrame, row: int) -> list[str]:
    return [key for key in map(cell_key, cells.iloc[row]) if key]


def drop_totals(cells: pd.DataFrame) -> tuple[pd.DataFrame, Account]:
    """Drop last rows that are called totals, if their numbers are sums or means of those above."""
    start = len(cells)
    while start > max(2, len(cells) - _MOST_TOTAL_ROWS) and _is_called_total(cells, start - 1):
        start -= 1
    if start == len(cells):
        return cells, ()
    votes = []
    for name in cells.columns:
        values = numbers(cells[name])[0]
        above = values[:start][~np.isnan(values[:start])]
        votes.append([_vote_for_total(value, above) for value in values[start:]])
    is_total = (np.nansum(votes, axis=0) > 0) | np.isnan(votes).all(axis=0)
    rows = np.arange(start, len(cells))[is_total]
    return _drop(cells, rows, "total_rows", "totals of the rows above")


def _is_called_total(cells: pd.DataFrame, row: int) -> bool:
    words = [key for key in _row_keys(cells, row) if not re.fullmatch(r"[-+.,\de%]+", key)]
    return len(words) == 1 and _TOTAL.fullmatch(words[0]) is not None


def _vote_for_total(value: float, above: FloatArray) -> float:
    """1 if a value summarises those above it, -1 if not, 0 if it is common, and NaN if empty."""
    if np.isnan(value) or not len(above):
        return np.nan
    if (above == value).mean() > _COMMON_SHARE:
        return 0
    decimals = len(f"{value:.6g}".partition(".")[2])
    is_rounded_mean = abs(above.mean() - value) <= 0.51 * 10.0**-decimals
    is_sum = np.isclose(above.sum(), value, rtol=0.01)
    is_far_above_all = value > 3 * above.max()  # The sum of rows of which some were deleted.
    return 1 if is_rounded_mean or is_sum or is_far_above_all else -1


def drop_repeated_forms(
    cells: pd.DataFrame, needed: Collection[str], source: str
) -> tuple[pd.DataFrame, Account]:
    """Drop the extra row that REDCap gives a patient for each repeat of a form.

    It is an error if one of the `needed` columns belongs to such a form.
    """
    names = {name_key(name): name for name in cells.columns}
    form_column = next((names[key] for key in _REPEATED_FORM_COLUMNS if key in names), None)
    if form_column is None:
        return cells, ()
    is_repeat = _is_filled(cells[form_column])
    if is_repeat.all():
        return cells, ()
    for name in [names[key] for key in map(name_key, needed) if key in names]:
        filled = _is_filled(cells[name])
        if filled[is_repeat].any() and not filled.all():
            raise InputError(
                f'{source}: column "{name}" is in a repeating REDCap form, so patients have '
                "several rows. Export one row for each patient, with the value for the model."
            )
    why = "repeats of a REDCap form, which hold no predictor and are not patients"
    return _drop(cells, np.flatnonzero(is_repeat), "repeat_rows", why)


def _is_filled(column: pd.Series) -> BoolArray:
    values, is_text = numbers(column)
    return ~np.isnan(values) | is_text
