"""Finding a column that seems to group a table's rows into patients.

A patient's rows are alike. So are the rows that share an age, but those are no more alike than the
rows of the next age up. A column therefore seems to name patients if the rows that share a value
are much more alike than the rows of neighbouring values. That holds in any language.

The limits are judgements. They were set so that no real table in docs/data.md raises a question
unless it has several rows for a patient.
"""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from fedgauge.inputs.tables.cells import LARGEST_EXACT_INTEGER, name_key, numbers
from fedgauge.inputs.tables.table import Table
from fedgauge.records import FloatArray, IntArray

_ID_NAME = re.compile(
    r"id|(.*_)?(mrn|usubjid|subjid|pseudonym)"
    r"|(patient|pat|pt|person|subject|participant)_?(id|no|nr|num|number|key|code)?"
)

_MIN_GROUPS = 8  # a column with fewer values is a ward's or a surgeon's
_ALIKE = 0.3  # the share of a column's variation that must vanish within the groups
_FIXED = 0.7  # the same, for the outcome, if the groups are few and large
_SHARE_OF_COLUMNS = 0.25  # so many of the other columns must be alike, and at least two
_SURE = 4.0  # standard errors
_MOST_COLUMNS = 40
_FEWEST_PAIRS = 10  # fewer do not show their own standard error
_MOST_PAIRS = 2000


@dataclass(frozen=True)
class Grouping:
    """A `column` that seems to name patients, and the columns that are `alike` within each."""

    column: str
    alike: list[str]


def is_named_like_an_id(name: str) -> bool:
    """Whether a column's name suggests that it holds the patients' ids."""
    return _ID_NAME.fullmatch(name_key(name)) is not None


def columns_among(table: Table, names: Iterable[str]) -> list[str]:
    """Those of `names` that the table has, as it spells them, and each once."""
    return list(dict.fromkeys(filter(None, map(table.find, names))))


def suspected_grouping(
    table: Table, outcomes: Collection[str], scores: Collection[str], others: Iterable[str] = ()
) -> Grouping | None:
    """Find the column that most looks as though it groups rows into patients, if any does.

    Parameters
    ----------
    outcomes, scores : collection of str
        The columns that have these roles. They are evidence, and so cannot be the patient.
    others : iterable of str
        Further columns that cannot be the patient, because they have another role.
    """
    rng = np.random.default_rng(0)
    n = len(table)
    # So many rows hold several hundred pairs, even if each patient has only two rows.
    sample = table.cells.iloc[rng.choice(n, min(n, 5000 + 30 * math.isqrt(n)), replace=False)]
    outcomes, scores, others = (columns_among(table, names) for names in (outcomes, scores, others))
    unused = [name for name in sample if name not in {*outcomes, *scores, *others}]
    traits = cache(lambda: _Traits(sample, [*outcomes, *scores, *unused][:_MOST_COLUMNS], rng))

    found = []
    for name in unused:
        keys = _keys(sample[name])
        counts = np.bincount(keys[keys >= 0])
        pairs = int(counts @ (counts - 1))
        if len(counts) < _MIN_GROUPS or not pairs:
            continue
        n_groups = counts.sum() * (counts.sum() - 1) / pairs  # if they were of equal size
        if n_groups < _MIN_GROUPS and not is_named_like_an_id(name):
            continue
        likeness = traits().likeness(keys)
        likeness.pop(name, None)
        of_others = [column for column in likeness if column not in (*outcomes, *scores)]
        alike = [column for column in outcomes if likeness.get(column, 0) >= _FIXED]
        if n_groups >= math.sqrt(n) / 2:
            alike = [column for column in (*outcomes, *scores) if likeness.get(column, 0) >= _ALIKE]
            others_alike = [column for column in of_others if likeness[column] >= _ALIKE]
            if len(others_alike) >= max(2, _SHARE_OF_COLUMNS * len(of_others)):
                alike += others_alike
        if alike or is_named_like_an_id(name):
            found.append((is_named_like_an_id(name), len(counts), Grouping(name, alike)))
    return max(found, key=lambda entry: entry[:2])[2] if found else None


def _ranks(cells: pd.Series) -> tuple[IntArray, FloatArray | None]:
    """Number the different values in order, with -1 where missing. Also return them, if numbers."""
    codes, distinct = pd.factorize(cells, sort=True)
    if not len(distinct):
        return codes, None
    values, is_text = numbers(pd.Series(distinct))
    if is_text.mean() > 0.1 or (np.abs(values) > LARGEST_EXACT_INTEGER).any():
        return np.where(np.append(distinct == "", True)[codes], -1, codes), None
    ranks, values = pd.factorize(values, sort=True)
    return np.append(ranks, -1)[codes], values


def _keys(cells: pd.Series) -> IntArray:
    """The `_ranks` of a column that could hold ids. A number with a fraction is no id."""
    if cells.dtype == np.float64 and (np.modf(cells.to_numpy())[0] > 0).any():  # saves a sort
        return np.full(len(cells), -1)
    ranks, values = _ranks(cells)
    return ranks if values is None or not (values % 1).any() else np.full(len(cells), -1)


class _Traits:
    """Some columns of a sample of rows, in which to measure how alike two rows are."""

    def __init__(self, sample: pd.DataFrame, names: list[str], rng: np.random.Generator) -> None:
        self.rng = rng
        self.names = names
        read = [_ranks(sample[name]) for name in names]
        self.is_text = np.array([values is None for _, values in read], dtype=bool)
        ranks = pd.DataFrame({place: codes for place, (codes, _) in enumerate(read)}, sample.index)
        self.values = ranks.where(ranks >= 0).rank().to_numpy()
        first, second = rng.integers(len(sample), size=(2, 2 * _MOST_PAIRS))
        self.usual = _column_means(self._distances(first, second))

    def _distances(self, first: IntArray, second: IntArray) -> FloatArray:
        squares = (self.values[first] - self.values[second]) ** 2
        return np.where(self.is_text, np.sign(squares), squares)

    def likeness(self, keys: IntArray) -> dict[str, float]:
        """For each column that varies, how much of its variation vanishes among equal `keys`.

        It is 0 where chance could explain that.
        """
        order = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
        ordered = keys[order]
        places = np.flatnonzero(ordered[:-1] == ordered[1:])
        places = self.rng.permutation(places)[:_MOST_PAIRS]
        key = ordered[places]
        next_key = np.where(key < ordered[-1], key + 1, key - 1)
        start, end = np.searchsorted(ordered, [next_key, next_key + 1])
        of_next_key = self.rng.integers(start, end)

        within = self._distances(order[places], order[places + 1])
        between = self._distances(order[places], order[of_next_key])
        excess = between - within
        mean = _column_means(excess)
        count = np.count_nonzero(~np.isnan(excess), axis=0)
        error = np.sqrt(_column_means((excess - mean) ** 2) / np.maximum(count - 1, 1))
        is_sure = (mean > _SURE * error) & (count >= _FEWEST_PAIRS)
        # Neighbouring groups can be further apart than two random rows are.
        gain = np.minimum(mean, self.usual - _column_means(within))
        return {
            self.names[place]: gain[place] / self.usual[place] if is_sure[place] else 0
            for place in np.flatnonzero(self.usual > 0).tolist()
        }


def _column_means(values: FloatArray) -> FloatArray:
    """The mean of each column's known values, or NaN if it has none."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(count, count, np.nan))
