"""The design that an audit sheet records, and whether some labels are those that it asks for."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.records import BoolArray, FloatArray, IntArray

_MAX_DELETED = 0.1  # a sheet that lacks more of its lines than this has been picked by hand
_MAX_GROWTH = 0.1  # the share by which an export may have grown or shrunk since the draw
_SURE = 4.0  # standard errors


@dataclass(frozen=True)
class Drawn:
    """How some rows stand in an audit. Each array has the shape (n_rows,).

    Attributes
    ----------
    is_as_designed : bool
        False if other rows were labelled, many lines were deleted, or the export has changed.
    skipped : ndarray of bool
        The rows that the labelling reached, and that have no label.
    inclusion : ndarray or None
        Each row's probability of being drawn, if these were unequal.
    """

    is_as_designed: bool
    skipped: BoolArray
    inclusion: FloatArray | None


@dataclass(frozen=True)
class Design:
    """How the cases that a sheet lists were drawn.

    Attributes
    ----------
    lines : DataFrame
        The fields of `draw_codes` for each drawn case, by its row in the export.
    names : ndarray of shape (n_cases,)
        For each of the export's cases, a number that is equal for equal ids.
    is_shared : ndarray of shape (n_cases,)
        Whether a case's label is from a line that names only the patient, who has several rows.
    is_answered : ndarray of shape (n_cases,)
        Whether anything was written for a case, if only that its label cannot be told.
    """

    lines: pd.DataFrame
    names: IntArray
    is_shared: BoolArray
    is_answered: BoolArray

    def check(self, rows: IntArray, labelled: BoolArray, is_scored: BoolArray) -> Drawn:
        """Check the `labelled` among some `rows` against the design. Only scored rows are drawn."""
        inclusion = pd.Series(np.nan, rows)
        answered = rows[labelled | self.is_answered[rows]]
        reached = deleted = population = variance = 0.0
        for _, lines in self.lines.groupby("part"):
            # Labelling may stop anywhere, and the lines up to there are a draw of their own.
            last = lines.place[lines.index.isin(answered)].max()
            if math.isnan(last):
                continue
            lines = lines[lines.place <= last]
            chance = _chance(lines, last)
            here = lines.index.isin(rows[is_scored])
            inclusion.loc[lines.index[here]] = chance[here]

            counts = (1 / chance).groupby(lines.place).first()
            share = min(counts[lines.place[here].unique()].sum() / counts.sum(), 1)
            reached += last * share
            deleted += (last - len(counts)) * share
            size = lines.population.max()
            population += size * share
            variance += size**2 * share * (1 - share) * (counts @ counts) / counts.sum() ** 2

        is_reached = inclusion.notna().to_numpy()
        n_patients = len(np.unique(self.names[rows[is_scored]]))
        tolerance = _MAX_GROWTH * n_patients + _SURE * math.sqrt(variance)
        is_as_designed = bool(
            is_reached[labelled & is_scored].all()
            and deleted <= _MAX_DELETED * reached
            and abs(population - n_patients) <= tolerance
        )
        # Nothing says whose lines were deleted, so rows that were not reached stand in for them.
        skipped = is_reached & ~labelled
        others = np.flatnonzero(is_scored & ~is_reached & ~labelled)
        stand_ins = others[:: max(len(others) // max(round(deleted), 1), 1)][: round(deleted)]
        skipped[stand_ins] = True
        if inclusion.nunique() <= 1:
            return Drawn(is_as_designed, skipped, None)
        inclusion.iloc[stand_ins] = inclusion.median()
        # A case that was added to the sheet by hand stands for itself alone.
        return Drawn(is_as_designed, skipped, inclusion.fillna(1).to_numpy())


def _chance(lines: pd.DataFrame, last: float) -> pd.Series:
    """The probability of each line's being among the first `last` patients of its draw."""
    if lines.weight.nunique() == 1:
        return last / lines.population
    limit = (lines.number / lines.weight).max() * (last + 1) / last
    return (lines.weight * limit).clip(upper=1)
