"""The correlations between predictors within a site, for the data checks. They use no label."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.estimators.bins import rounded
from fedgauge.records import FloatArray, Floats, Record
from fedgauge.scores import Covariates

_MOST_ROWS = 10_000  # a larger table is thinned, for speed


def _thinned(values: FloatArray) -> FloatArray:
    return values[:: len(values) // _MOST_ROWS + 1]


def rank_correlations(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute Spearman's correlation of each pair of inputs, on the rows where both are observed.

    Each input is ranked once, over all its observed values.

    Parameters
    ----------
    values : ndarray of shape (n_patients, n_inputs)
        NaN where missing.

    Returns
    -------
    correlations, n_complete : ndarray of shape (n_inputs, n_inputs)
        The correlations, and the number of rows behind each (at least 1).
    """
    ranks = pd.DataFrame(_thinned(values)).rank()
    observed = ranks.notna().to_numpy(dtype=float)
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    n_complete = np.maximum(observed.T @ observed, 1)
    # Element (i, j) of these sums is for input i, over the rows where input j is also observed.
    sums = centred.T @ observed
    sums_of_squares = np.maximum((centred**2).T @ observed - sums**2 / n_complete, 1e-6)
    cross_products = centred.T @ centred - sums * sums.T / n_complete
    return cross_products / np.sqrt(sums_of_squares * sums_of_squares.T), n_complete


def spreads(covariates: Covariates) -> FloatArray:
    """Return the standard deviation of each input's observed values, on the [0, 1] scale."""
    scaled = covariates.unit_scale(_thinned(covariates.values))
    return np.asarray(pd.DataFrame(scaled).std().fillna(0))


@declares(
    "The predictors' spreads, and their correlations, rounded to what min_cell patients could "
    "change.",
    no_small_cell("n"),
)
class Relations(Record):
    """The correlation structure of the predictors, at one site or averaged over sites.

    Attributes
    ----------
    n : int
        The number of rows.
    correlations : ndarray of shape (n_inputs, n_inputs)
        Spearman's correlations, rounded.
    spreads : ndarray of shape (n_inputs,)
        The standard deviations on the [0, 1] scale, rounded.
    """

    n: int
    correlations: Floats
    spreads: Floats

    @classmethod
    def of(cls, covariates: Covariates, min_cell: int) -> Self:
        """Summarise one site, coarsely enough that the result may leave it.

        Each correlation is rounded to the step by which `min_cell` patients could move it. An input
        is reported as zeros if fewer than `min_cell` patients differ from its most frequent value.
        """
        values = covariates.values
        correlations, n_complete = rank_correlations(values)
        n_observed = np.maximum(np.isfinite(values).sum(axis=0), 1)
        n_differing = n_observed - np.array([_count_of_mode(column) for column in values.T])
        reportable = n_differing >= min_cell

        # One patient moves a correlation most when the inputs are nearly constant. To measure
        # that, each input is treated as binary: its most frequent value, or any other.
        minority = np.clip(n_differing / n_observed, 1e-9, 0.5)
        binary_sd = np.sqrt(minority * (1 - minority))
        step = np.maximum(min_cell / (n_complete * np.outer(binary_sd, binary_sd)), 0.01)
        coarse = np.clip(np.rint(correlations / step) * step, -1, 1).round(2)
        return cls(
            n=len(values),
            correlations=coarse * np.outer(reportable, reportable),
            spreads=rounded(spreads(covariates), 2) * reportable,
        )

    @classmethod
    def pooled(cls, sites: Sequence[Self]) -> Self:
        """Average the sites' summaries, weighted by their sizes."""
        sizes = [site.n for site in sites]
        correlations = np.average([site.correlations for site in sites], axis=0, weights=sizes)
        deviations = np.average([site.spreads for site in sites], axis=0, weights=sizes)
        return cls(n=sum(sizes), correlations=correlations.round(2), spreads=rounded(deviations, 2))


def _count_of_mode(values: FloatArray) -> int:
    """Count the occurrences of the most frequent observed value. It is 1 if none is observed."""
    _, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return int(counts.max(initial=1))
