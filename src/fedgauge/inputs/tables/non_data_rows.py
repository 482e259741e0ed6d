"""Rows that a spreadsheet has besides its patients: blank ones, repeated headers, units, totals."""

import logging
import re

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.cells import cell_key

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?")
_UNIT = re.compile(r"[(\[].*[)\]]|years?|days?|hours?|%|kg|cm|mmhg|bpm|°c|[a-zμ]+/[a-zμ0-9]+")


def blank_rows(cells: pd.DataFrame) -> np.ndarray:
    """Rows whose every cell is empty or a dash, or repeats its column's name."""
    blank = np.arange(len(cells))
    for name in cells.columns:
        column = cells[name] if len(blank) == len(cells) else cells[name].iloc[blank]
        unfilled = column.isna()
        if column.dtype == "str":
            unfilled |= column.str.strip().isin(["", "-", name] if cells.shape[1] > 1 else [""])
        blank = blank[unfilled.to_numpy()]
        if not len(blank):
            break
    return blank


def without_units_and_totals(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Drop a first row of units and a last row of totals, and say so."""
    if len(cells) < 3:
        return cells
    first, last = ([key for key in map(cell_key, cells.iloc[row]) if key] for row in (0, -1))
    if (
        first
        and all(map(_UNIT.fullmatch, first))
        and not set(first) & set(map(cell_key, cells.iloc[1]))
    ):
        logger.warning("%s: its first row holds units, and is left out", source)
        cells = cells.iloc[1:]
    words = [key for key in last if not re.fullmatch(r"[-+.,\de]+", key)]
    if len(words) == 1 and _TOTAL.fullmatch(words[0]) and _is_new(cells, words[0]):
        logger.warning("%s: its last row holds totals, and is left out", source)
        cells = cells.iloc[:-1]
    return cells


def _is_new(cells: pd.DataFrame, word: str) -> bool:
    """A resection may be "total" too, but then other patients' are as well."""
    name = next(name for name in cells.columns if cell_key(cells[name].iloc[-1]) == word)
    return word not in map(cell_key, cells[name].iloc[:-1].dropna().unique())
