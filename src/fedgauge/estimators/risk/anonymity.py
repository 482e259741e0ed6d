"""Predictors as they may enter a sum that leaves a site: no term of it rests on few patients.

References
----------
Hundepool and others (2012), Statistical Disclosure Control: recoding, top-coding, microaggregation.
"""

import numpy as np

from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import Covariates


def without_rare_values(covariates: Covariates, min_cell: int) -> FloatArray:
    """The predictors on the unit scale, with no level or tail of fewer than `min_cell` patients.

    A rare category becomes the commonest, and numbers are cut off `min_cell` from either end.
    """
    scaled, usual = covariates.scaled(), covariates.unit_scale(covariates.fill)
    for column in np.unique(covariates.column):
        inputs = np.flatnonzero(covariates.column == column)
        block = scaled[:, inputs]
        if len(block) < 2 * min_cell:
            block = usual[inputs]
        elif len(inputs) == 1:
            ends = [min_cell - 1, len(block) - min_cell]
            block = np.clip(block, *np.partition(block[:, 0], ends)[ends])
        else:
            whole = block.max(axis=1) == 1
            level = np.where(whole, block.argmax(axis=1), len(inputs) + block.any(axis=1))
            counts = np.bincount(level)
            commonest = block[np.argmax(level == counts.argmax())]
            block[counts[level] < min_cell] = (
                commonest if counts.max() >= min_cell else usual[inputs]
            )
        scaled[:, inputs] = block
    return scaled


def microaggregated(rows: FloatArray, scale: FloatArray, min_cell: int) -> FloatArray:
    """Each row replaced by the mean of a group of `min_cell` or more like ones.

    Any sum over these rows, and any difference of such sums, is then a sum over whole groups.
    """
    means = np.empty_like(rows)
    waiting: list[IntArray] = [np.arange(len(rows))]
    while waiting:
        group = waiting.pop()
        means[group] = rows[group].mean(axis=0)
        if (parts := len(group) // min_cell) > 1:
            centred = (rows[group] - means[group]) / scale
            order = group[np.argsort(centred @ _widest_direction(centred), kind="stable")]
            waiting += np.split(order, [len(group) * (parts // 2) // parts])
    return means


def _widest_direction(centred: FloatArray) -> FloatArray:
    """Near the first principal axis, by a few power iterations."""
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(8):
        direction = centred @ direction @ centred
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)
