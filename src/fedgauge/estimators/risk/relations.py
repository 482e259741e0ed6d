"""How predictors vary with one another within a site. It uses no label."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.estimators.bins import rounded
from fedgauge.records import FloatArray, Floats, Record
from fedgauge.scores import Covariates

_MOST_ROWS = 10_000


def rank_correlations(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Spearman's correlation of each two inputs, and the number of rows that have both."""
    ranks = pd.DataFrame(values[:: len(values) // _MOST_ROWS + 1]).rank()
    seen = ranks.notna().to_numpy(dtype=float)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    both = np.maximum(seen.T @ seen, 1)
    sums = centred.T @ seen
    squares = np.maximum((centred**2).T @ seen - sums**2 / both, 1e-6)
    return (centred.T @ centred - sums * sums.T / both) / np.sqrt(squares * squares.T), both


def spreads(covariates: Covariates) -> FloatArray:
    """Each input's standard deviation on the unit scale, where it is filled."""
    some = covariates.values[:: len(covariates.values) // _MOST_ROWS + 1]
    return np.asarray(pd.DataFrame(covariates.unit_scale(some)).std().fillna(0))


class Relations(Record):
    n: int
    correlations: Floats
    spreads: Floats

    @classmethod
    def of(cls, covariates: Covariates, min_cell: int) -> Self:
        """A correlation is rounded to the step by which `min_cell` patients would move it."""
        values = covariates.values
        correlations, both = rank_correlations(values)
        filled = np.maximum(np.isfinite(values).sum(axis=0), 1)
        commonest = [np.unique(v[np.isfinite(v)], return_counts=True)[1] for v in values.T]
        others = filled - np.array([counts.max(initial=1) for counts in commonest])
        share, told = np.clip(others / filled, 1e-9, 0.5), others >= min_cell
        deviation = np.sqrt(share * (1 - share))
        step = np.maximum(min_cell / (both * np.outer(deviation, deviation)), 0.01)
        stepped = np.clip(np.rint(correlations / step) * step, -1, 1).round(2)
        return cls(
            n=len(values),
            correlations=stepped * np.outer(told, told),
            spreads=rounded(spreads(covariates), 2) * told,
        )

    @classmethod
    def pooled(cls, sites: Sequence[Self]) -> Self:
        sizes = [site.n for site in sites]
        return cls(
            n=sum(sizes),
            correlations=np.average([s.correlations for s in sites], 0, sizes).round(2),
            spreads=rounded(np.average([s.spreads for s in sites], 0, sizes), 2),
        )
