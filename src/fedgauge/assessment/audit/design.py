"""The design that an audit sheet records, and whether some labels are those that it asks for."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.records import BoolArray, FloatArray, IntArray

MAX_SKIPPED = 0.1
"""The share of drawn patients that may prove impossible to label."""

_MAX_GROWTH = 0.1  # the share by which an export may have grown or shrunk since the draw
_SURE = 4.0  # standard errors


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
    """

    lines: pd.DataFrame
    names: IntArray
    is_shared: BoolArray

    def check(self, rows: IntArray, labelled: BoolArray) -> tuple[int | None, FloatArray | None]:
        """Check the `labelled` among some `rows` against the design.

        Returns
        -------
        skipped : int or None
            The number of drawn patients who have no label. It is None if the labels are not those
            of the draw: if others were labelled, too many were skipped, or the rows have changed.
        inclusion : ndarray of shape (n_rows,) or None
            Each row's probability of being drawn, if these were unequal.
        """
        inclusion = pd.Series(np.nan, rows)
        labelled_rows = rows[labelled]
        reached = skipped = population = variance = 0.0
        for _, lines in self.lines.groupby("part"):
            with_label = lines.place[lines.index.isin(labelled_rows)]
            if with_label.empty:
                continue
            # Labelling may stop anywhere, and the lines up to there are a draw of their own.
            last = with_label.max()
            lines = lines[lines.place <= last]
            chance = _chance(lines, last)
            here = lines.index.isin(rows)
            inclusion.loc[lines.index[here]] = chance[here]

            counts = (1 / chance).groupby(lines.place).first()
            places_here = lines.place[here].unique()
            share = min(counts[places_here].sum() / counts.sum(), 1)
            deleted = (last - len(counts)) * share
            reached += len(places_here) + deleted
            skipped += len(places_here) + deleted - with_label.nunique()
            size = lines.population.max()
            population += size * share
            variance += size**2 * share * (1 - share) * (counts @ counts) / counts.sum() ** 2

        n_patients = len(np.unique(self.names[rows]))
        tolerance = _MAX_GROWTH * n_patients + _SURE * math.sqrt(variance)
        is_draw = (
            inclusion.loc[labelled_rows].notna().all()
            and skipped <= MAX_SKIPPED * reached
            and abs(population - n_patients) <= tolerance
        )
        # A case that was added to the sheet by hand stands for itself alone.
        unequal = inclusion.fillna(1).to_numpy() if inclusion.nunique() > 1 else None
        return (round(skipped) if is_draw else None), unequal


def _chance(lines: pd.DataFrame, last: float) -> pd.Series:
    """The probability of each line's being among the first `last` patients of its draw."""
    if lines.weight.nunique() == 1:
        return last / lines.population
    limit = (lines.number / lines.weight).max() * (last + 1) / last
    return (lines.weight * limit).clip(upper=1)
