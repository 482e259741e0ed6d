"""Rows that an export has besides its patients, and leaving them out."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.account import left_out
from fedgauge.inputs.tables.cells import PLUS, categories, cell_key, name_key, numbers
from fedgauge.messages import Message
from fedgauge.records import BoolArray

_COUNT = r"\(?(\d[\d,.]*) (?:row|record)(?:s|\(s\))?(?: affected| selected| returned| in set.*)?\)?"
_RULE = r"[-=+|,; \t]*(?:--|==)[-=+|,; \t]*"
FILLER = re.compile(rf"(?i)[\s\x1a]*(?:|{_RULE}|{_COUNT}\.?|(?:completion time|elapsed): .*)\s*")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?")
_UNIT = re.compile(r"[(\[].*[)\]]|years?|days?|hours?|%|kg|cm|mmhg|bpm|°c|[a-zμ]+/[a-zμ0-9]+")
_REPEAT_FORM = ("redcap_repeat_instrument", "repeat_instrument")
_REASONS = {
    "blank_rows": "blank, a repeated header, or an SQL client's footer or rule",
    "unit_rows": "units, under the header",
    "repeat_rows": "repeats of a REDCap form, which hold no predictor and are not patients",
    "total_rows": "totals of the rows above",
}


def without(
    cells: pd.DataFrame, rows: np.ndarray, code: str, account: list[Message]
) -> pd.DataFrame:
    """Leave out these rows, and enter them in the account."""
    account += left_out(code, rows, "rows", _REASONS[code])
    return cells.drop(index=cells.index[rows]) if len(rows) else cells


def filler_rows(cells: pd.DataFrame, source: str) -> np.ndarray:
    """Blank rows, rules, repeated headers and an SQL client's footer, whose count must be right."""
    rows = np.arange(len(cells))
    for name in cells.columns[::-1]:
        column = cells[name] if len(rows) == len(cells) else cells[name].iloc[rows]
        unfilled = column.isna()
        if column.dtype == "str":
            text = column.str.strip()
            unfilled |= text.isin(["", name] if cells.shape[1] > 1 else [""])
            first = name == cells.columns[0]
            unfilled |= text.str.fullmatch(FILLER.pattern) if first else text.str.startswith("--")
            if (dash := text == "-").any() and cells.shape[1] > 1:
                unfilled |= dash & ("-" not in categories(cells[name])[1])
        if not len(rows := rows[unfilled.to_numpy()]):
            return rows
    footers = cells.iloc[rows, :1].astype("str").stack().dropna().unique()
    stated = sum(int(re.sub(r"\D", "", m[1])) for m in map(FILLER.fullmatch, footers) if m and m[1])
    if stated > len(cells) - len(rows):
        raise InputError(
            f"{source}: its footer counts {stated:,} rows, but it has {len(cells) - len(rows):,}. "
            "Export it again, or remove the footer if the others were taken out on purpose."
        )
    return rows


def unit_rows(cells: pd.DataFrame) -> np.ndarray:
    if len(cells) < 3:
        return np.arange(0)
    first, second = ({key for key in map(cell_key, cells.iloc[row]) if key} for row in (0, 1))
    units = all(_UNIT.fullmatch(key) and not PLUS.fullmatch(key) for key in first)
    return np.arange(bool(first) and units and not first & second)


def total_rows(cells: pd.DataFrame) -> np.ndarray:
    """Last rows that are called totals, and whose numbers are sums or means of those above."""
    end = len(cells)
    while end > max(2, len(cells) - 4):
        keys = filter(None, map(cell_key, cells.iloc[end - 1]))
        words = [key for key in keys if not re.fullmatch(r"[-+.,\de%]+", key)]
        if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
            break
        end -= 1
    rows = np.arange(end, len(cells))
    if not len(rows):
        return rows
    votes = np.array([_votes(numbers(cells[name])[0], end) for name in cells.columns])
    return rows[(np.nansum(votes, axis=0) > 0) | np.isnan(votes).all(axis=0)]


def _votes(values: np.ndarray, end: int) -> list[float]:
    """For each value from `end`: 1 if it sums up those above, -1 if not, 0 if it is common."""
    above = values[:end][~np.isnan(values[:end])]

    def vote(value: float) -> float:
        if np.isnan(value) or not len(above):
            return np.nan
        if (above == value).mean() > 0.2:
            return 0
        mean = abs(above.mean() - value) <= 0.51 * 10.0 ** -len(f"{value:.6g}".partition(".")[2])
        return 1 if mean or np.isclose(above.sum(), value, 0.01) or value > 3 * above.max() else -1

    return [vote(value) for value in values[end:]]


def repeat_form_rows(cells: pd.DataFrame, needed: Collection[str], source: str) -> np.ndarray:
    """REDCap gives a patient one row, and another for each repeat of a form."""
    names = {name_key(name): name for name in cells.columns}
    form = next((names[key] for key in _REPEAT_FORM if key in names), None)
    if form is None or (repeats := _filled(cells[form])).all():
        return np.arange(0)
    for name in (names[key] for key in map(name_key, needed) if key in names):
        if (filled := _filled(cells[name]))[repeats].any() and not filled.all():
            raise InputError(
                f'{source}: column "{name}" is in a repeating REDCap form, so patients have '
                "several rows. Export one row for each patient, with the value for the model."
            )
    return np.flatnonzero(repeats)


def _filled(column: pd.Series) -> BoolArray:
    values, text = numbers(column)
    return ~np.isnan(values) | text
