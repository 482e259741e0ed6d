"""Reading a column of a model's scores."""

import numpy as np
import pandas as pd

from fedgauge.errors import PrivateInputError
from fedgauge.inputs.account import Account, counted, reinterpreted
from fedgauge.inputs.tables.cells import BOUND, ERROR_CELLS, holds, numbers, written_key
from fedgauge.inputs.tables.table import Table
from fedgauge.records import BoolArray, FloatArray

# How far outside 0 to 1 rounding can put a probability. The float16 after 1 is 1.00098.
ROUNDING_TOLERANCE = 1e-3
# Rounding here makes 12.3% exactly the number that 0.123 is, which matters at a threshold.
_DECIMALS = 12


def read_scores(
    table: Table,
    column: str,
    *,
    probability: bool | None = None,
    in_percent: bool = False,
    allow_text: bool = False,
) -> tuple[FloatArray, Account]:
    """Read a column of scores.

    "12%" is 0.12. An error cell such as #DIV/0! is a missing value. A probability that rounding
    has put just outside 0 to 1 is moved to the nearer end. Values further outside are returned
    as they are, for the caller to judge.

    Parameters
    ----------
    table : Table
    column : str
        The column's name.
    probability : bool, optional
        Whether the scores are probabilities, if a release says so. By default they are taken for
        probabilities if all lie between 0 and 1, apart from rounding.
    in_percent : bool
        Whether a number without a sign of percent is a percentage too.
    allow_text : bool
        Whether text is counted and read as missing. By default it is an error.

    Returns
    -------
    scores : ndarray of shape (n_rows,)
        NaN where a row has no score. Pass them to `Table.with_column` before encoding the table.
    account : Account
        The values that were not taken as they stood.
    """
    cells = table.codes(column, "the model's score; name it with --score-column")
    is_percentage = _percentages(cells)
    plain = cells
    if is_percentage.any():
        stripped = cells.str.replace("%", "").str.replace(",", ".").str.strip()
        plain = cells.mask(is_percentage, stripped)
    scores, is_text = numbers(plain, measured=True)

    if is_text.any() and not allow_text:
        raise PrivateInputError(
            f'{table.source}: column "{column}" holds {_first(table, cells, is_text)}. A score is '
            "a number or a percentage. Correct or empty such cells."
        )
    is_percentage = is_percentage & ~np.isnan(scores)
    is_bare = ~is_percentage & ((scores > 0) | (scores < 0))
    if is_percentage.any() and is_bare.any() and not in_percent:
        raise PrivateInputError(
            f'{table.source}: column "{column}" holds both {_first(table, cells, is_percentage)} '
            f"and {_first(table, cells, is_bare)}, which may or may not be a percentage. Write all "
            "the scores in one way."
        )
    if is_percentage.any() or in_percent:
        scores = np.round(scores / 100, _DECIMALS)

    is_outside = (scores < 0) | (scores > 1)
    outside = scores[is_outside]
    is_near = np.maximum(outside - 1, -outside) <= ROUNDING_TOLERANCE
    is_rounded = np.zeros(len(scores), dtype=bool)
    is_rounded[is_outside] = is_near & (is_near.all() if probability is None else probability)
    if is_rounded.any():
        scores = np.where(is_rounded, np.clip(scores, 0, 1), scores)

    is_error, is_bound = _errors_and_bounds(cells)
    account: Account = ()
    for code, found, meaning in [
        ("percentages", is_percentage, "Read as percentages"),
        ("rounded", is_rounded, "Read as 0 or 1, being a rounding error beyond"),
        ("error_cells", is_error, "Read as missing, being a spreadsheet's errors"),
        ("at_limit", is_bound & ~is_text, "Read as the limit that they are beyond"),
        ("text_scores", is_text, "Read as missing, being text"),
    ]:
        if found.any():
            count = int(found.sum())
            example = _first(table, cells, found)
            text = f'{meaning}: {counted(count, "values")} in "{column}", such as {example}.'
            account += reinterpreted(code, text, count, [column])
    return scores, account


def _percentages(cells: pd.Series) -> BoolArray:
    if cells.dtype != "str" or not holds(cells, b"%"):
        return np.zeros(len(cells), dtype=bool)
    return np.asarray(cells.str.strip().str.fullmatch("[^%]+%|%[^%]+"), dtype=bool)


def _errors_and_bounds(cells: pd.Series) -> tuple[BoolArray, BoolArray]:
    """Which cells are a spreadsheet's errors, and which are written like "<0.01"."""
    if cells.dtype != "str" or not holds(cells, b"#", b"<", b">", "≤".encode(), "≥".encode()):
        nowhere = np.zeros(len(cells), dtype=bool)
        return nowhere, nowhere
    keys = {cell: written_key(cell) for cell in cells.dropna().unique()}
    errors = [cell for cell, key in keys.items() if key in ERROR_CELLS]
    bounds = [cell for cell, key in keys.items() if BOUND.match(key) and key != "<na>"]
    return cells.isin(errors).to_numpy(), cells.isin(bounds).to_numpy()


def _first(table: Table, cells: pd.Series, found: BoolArray) -> str:
    """Quote the first of the `found` cells, with its line."""
    row = int(found.argmax())
    return f'"{cells.iloc[row]}" ({table.where(row)})'
