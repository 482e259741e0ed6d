"""Disclosure control for predictors, so that no sum that leaves a site describes a few patients.

References
----------
Hundepool and others (2012), Statistical Disclosure Control: recoding, top-coding, microaggregation.
"""

import numpy as np

from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Covariates

_POWER_ITERATIONS = 8  # the direction of a split need only be roughly right


def without_rare_values(covariates: Covariates, min_cell: int) -> FloatArray:
    """Scale the predictors to [0, 1], and remove values that few patients have.

    A numeric column is top- and bottom-coded at its `min_cell`-th value from each end. A category
    with fewer than `min_cell` patients is recoded as the most frequent one. If the site is too
    small for that, every patient gets the federation's typical value.

    Returns
    -------
    ndarray of shape (n_patients, n_inputs)
    """
    scaled = covariates.scaled()
    typical = covariates.unit_scale(covariates.fill)
    for column in np.unique(covariates.column):
        inputs = np.flatnonzero(covariates.column == column)
        if len(scaled) < 2 * min_cell:
            scaled[:, inputs] = typical[inputs]
        elif len(inputs) == 1:
            scaled[:, inputs[0]] = _top_and_bottom_coded(scaled[:, inputs[0]], min_cell)
        else:
            scaled[:, inputs] = _recoded(scaled[:, inputs], typical[inputs], min_cell)
    return scaled


def _top_and_bottom_coded(values: FloatArray, min_cell: int) -> FloatArray:
    ranks = [min_cell - 1, len(values) - min_cell]
    low, high = np.partition(values, ranks)[ranks]
    return np.asarray(np.clip(values, low, high))


def _recoded(one_hot: FloatArray, typical: FloatArray, min_cell: int) -> FloatArray:
    """Replace the rows of rare categories in one column's one-hot encoding."""
    # Rows without a 1 form two more levels: all zeros, and the fractions that fill a missing value.
    has_category = one_hot.max(axis=1) == 1
    other_level = one_hot.shape[1] + one_hot.any(axis=1)
    level = np.where(has_category, one_hot.argmax(axis=1), other_level)
    counts = np.bincount(level)
    if counts.max() >= min_cell:
        replacement = one_hot[np.argmax(level == counts.argmax())]
    else:
        replacement = typical
    is_rare = counts[level] < min_cell
    return np.where(is_rare[:, None], replacement, one_hot)


def microaggregated(rows: FloatArray, scale: FloatArray, min_cell: int) -> FloatArray:
    """Replace each row by the mean of a group of at least `min_cell` similar rows.

    A weighted sum of the results, or a difference of such sums, then shows only the groups' means.
    The groups come from splitting the rows repeatedly along their first principal component.

    Parameters
    ----------
    rows : ndarray of shape (n_patients, n_terms)
    scale : ndarray of shape (n_terms,)
        Each column is divided by its scale when similarity is measured.

    Returns
    -------
    ndarray of shape (n_patients, n_terms)
    """
    means = np.empty_like(rows)
    to_split: list[IntArray] = [np.arange(len(rows))]
    while to_split:
        group = to_split.pop()
        means[group] = rows[group].mean(axis=0)
        n_cells = len(group) // min_cell
        if n_cells > 1:
            centred = (rows[group] - means[group]) / scale
            ordered = group[np.argsort(centred @ _principal_axis(centred), kind="stable")]
            cut = len(group) * (n_cells // 2) // n_cells  # each half has room for whole cells
            to_split += [ordered[:cut], ordered[cut:]]
    return means


def _principal_axis(centred: FloatArray) -> FloatArray:
    """Approximate the first principal axis by power iteration, from the most distant row."""
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(_POWER_ITERATIONS):
        direction = centred @ direction @ centred
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)
