"""Giving an audit sheet of formats 1 to 3 the record of its draw that today's sheets have.

A uniform draw had no codes, and any other had only each patient's number and weight. Neither said
which periods it was drawn from, so it is taken to be from those that it is now used with.
"""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from fedgauge.records import FloatArray
from fedgauge.store.draw_codes import FIELDS, number_and_weight

_OLD_CODE = re.compile(r"d([0-9a-f]{12})([0-9a-f]{2})")
_MAX_ABSENT = 0.1  # the share of a draw's patients whose lines may have been deleted
_SURE = 4.0  # standard errors
_LONGEST_ID = 20


def recorded_draw(
    ids: pd.Series,
    written: pd.Series,
    codes: pd.Series,
    numbers_of: Callable[[Iterable[str]], FloatArray],
) -> pd.DataFrame:
    """Work out the `FIELDS` of an old sheet's lines for one period, or for a whole export.

    Parameters
    ----------
    ids : pandas.Series
        The id of each of the export's cases, by its row.
    written, codes : pandas.Series
        For the cases that the sheet lists, by row: the id as it is spelt there, and any code.
    numbers_of : callable
        The numbers that order a draw, from the ids.

    Returns
    -------
    DataFrame
        By row, with a ``part`` of 0. It leaves out the lines that are not of a draw.
    """
    n_patients = ids.nunique()
    matches = {row: _OLD_CODE.fullmatch(code.lower()) for row, code in codes.items()}
    coded = {row: number_and_weight(*match.groups()) for row, match in matches.items() if match}
    if coded:
        lines = pd.DataFrame(list(coded.values()), index=list(coded), columns=["number", "weight"])
        is_as_drawn = _are_of_ids(lines.number.to_numpy(), ids[lines.index], numbers_of)
        return _in_order(lines[is_as_drawn], n_patients)

    numbers = pd.Series(numbers_of(ids), ids.index)
    places = numbers.rank(method="dense")[written.index]
    listed = np.unique(places)
    is_draw_so_far = np.arange(1, len(listed) + 1) >= (1 - _MAX_ABSENT) * listed
    last = listed[is_draw_so_far].max(initial=0)
    if last < listed.max(initial=0) and (written != ids[written.index]).any():
        # The export has been respelt since the draw, so the other patients' numbers are lost.
        as_spelt = pd.DataFrame({"number": numbers_of(written), "weight": 1.0}, written.index)
        return _in_order(as_spelt, n_patients)
    fields = {"number": numbers[written.index], "weight": 1.0, "part": 0, "place": places}
    return pd.DataFrame(fields | {"population": n_patients})[places <= last]


def _are_of_ids(
    numbers: FloatArray, ids: pd.Series, numbers_of: Callable[[Iterable[str]], FloatArray]
) -> np.ndarray:
    """An id may have lost or gained leading zeros, or a decimal point, since the draw."""
    bare = ids.str.removesuffix(".0").str.lstrip("0")
    spellings = [ids, bare + ".0", *(bare.str.zfill(n) for n in range(1, _LONGEST_ID))]
    return np.any([numbers_of(spelling) == numbers for spelling in spellings], axis=0)


def _in_order(lines: pd.DataFrame, n_patients: int) -> pd.DataFrame:
    """The lines must stand for about as many patients as the export has."""
    keys = lines.number / lines.weight
    weights = lines.weight[~keys.duplicated()].to_numpy()
    limit = keys.max() * (len(weights) + 1) / max(len(weights), 1)
    counts = 1 / np.minimum(weights * limit, 1)
    tolerance = _SURE * math.sqrt(counts @ (counts - 1)) + _MAX_ABSENT * n_patients
    if abs(counts.sum() - n_patients) > tolerance:
        return pd.DataFrame(columns=FIELDS, dtype=float)
    return lines.assign(part=0, place=keys.rank(method="dense"), population=n_patients)
