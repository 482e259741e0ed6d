"""Which patients to label, and whether some labels are those of a draw.

The draw is the first patients in an order that a hash of each id decides. So it is random, yet the
same on every machine, and after any sorting or correction of the file. A larger draw extends it.
"""

import hashlib
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from fedgauge.errors import InputError
from fedgauge.estimators.combined import are_complete
from fedgauge.inputs.cases.base import Cases
from fedgauge.records import BoolArray, IntArray

# Which of a cohort's cases have a label: none, a random sample, nearly all, or some other part.
LabelStatus: TypeAlias = Literal["none", "audit", "all", "not_random"]

_MAX_SKIPPED = 0.1  # the share of drawn patients that may prove impossible to label


def _draw_keys(ids: Iterable[str]) -> NDArray[np.uint64]:
    """The salt decides which patients users have already labelled, so it must never change."""
    keys = [
        hashlib.blake2b(name.encode(), digest_size=8, person=b"fedgauge draw 1").digest()
        for name in ids
    ]
    return np.frombuffer(b"".join(keys), dtype=">u8")


def _places_in_draw(ids: pd.Series) -> IntArray:
    """For each row, its id's place in the order of the draw, from 0."""
    codes, distinct = ids.astype("str").factorize()
    places = np.empty(len(distinct), dtype=np.intp)
    places[np.argsort(_draw_keys(distinct), kind="stable")] = np.arange(len(distinct))
    return np.asarray(places[codes])


def draw(cases: Cases, n: int, parts: list[IntArray]) -> IntArray:
    """Draw `n` ids from each of `parts`, which are arrays of rows. Returns all those ids' rows."""
    if n < 1:
        raise InputError(f"The number of cases to label is {n}. Give 1 or more.")
    empty = np.flatnonzero(cases.ids == "")
    if len(empty):
        raise InputError(
            f'{cases.name}: column "{cases.id_name}" is empty in {len(empty)} rows '
            f"({cases.table.where(int(empty[0]))}), so labels cannot be matched to them. Give "
            "every row its patient's id."
        )
    drawn = []
    for rows in parts:
        places = _places_in_draw(cases.ids.iloc[rows])
        order = np.argsort(places, kind="stable")
        drawn.append(rows[order[places[order] < n]])
    return np.concatenate(drawn)


def label_status(
    ids: pd.Series, labels: IntArray, ids_in_sheet: pd.Series | None
) -> tuple[LabelStatus, int]:
    """Find out which of some cases have a label.

    Parameters
    ----------
    ids : pandas.Series of shape (n_cases,)
    labels : ndarray of shape (n_cases,)
        -1 where unknown.
    ids_in_sheet : pandas.Series of shape (n_cases,), or None
        If the labels are from a sheet, each id as it is spelt there, or "" if it is not listed.

    Returns
    -------
    status : str
    lacking : int
        The number of cases, or of drawn patients, that should have a label and have none.
    """
    known = labels >= 0
    if not known.any():
        return "none", 0
    if are_complete(labels):
        return "all", int((~known).sum())
    places = _places_in_draw(ids)
    reached = int(places[known].max()) + 1
    skipped = reached - len(np.unique(places[known]))
    if ids_in_sheet is None:
        # A column that is mostly filled in would pass for a draw with gaps, whoever is missing.
        allowed = 0 if known.mean() > 1 - 2 * _MAX_SKIPPED else _MAX_SKIPPED * reached
        return ("audit", skipped) if skipped <= allowed else ("not_random", 0)
    if skipped <= _MAX_SKIPPED * reached:
        return "audit", skipped
    was_drawn = _was_drawn_as_spelt(ids_in_sheet, known, int(places.max()) + 1)
    is_respelt = (ids_in_sheet.to_numpy() != ids.astype("str").to_numpy())[known].any()
    return ("audit" if was_drawn and is_respelt else "not_random"), 0


def _was_drawn_as_spelt(ids_in_sheet: pd.Series, known: BoolArray, n_ids: int) -> bool:
    """Whether a sheet was drawn from an export that spelt the ids as the sheet does.

    The other ids' earlier spelling is unknown. But the keys of the first m of n ids must be about
    as small as the m-th smallest of n uniform numbers, which those of chosen ids would not be.
    """
    keys = _draw_keys(ids_in_sheet[known].unique())
    drawn = min(len(keys) / (1 - _MAX_SKIPPED), n_ids)
    largest_expected = special.betaincinv(drawn, n_ids - drawn + 1, 0.999)
    by_chance = largest_expected ** len(keys)
    return bool(keys.max() / 2.0**64 <= largest_expected and by_chance < 0.01)
