"""Rounding a tree's split points, so that they do not reveal any patient's exact value."""

import json
import math

import numpy as np

from fedgauge.estimators.bins import rounded
from fedgauge.models.trees.forest import trees_in
from fedgauge.records import FloatArray

_COMMON_DIGITS = 4  # a value with so few significant digits is taken not to identify anyone
_BEYOND_ALL = 1e38  # close to the largest float32


def with_round_splits(forest: bytes, inputs: FloatArray) -> bytes:
    """Replace each long split point by a round number that divides the rows in the same way.

    XGBoost splits at a value that occurs in the data, which may be one patient's.

    Parameters
    ----------
    forest : bytes
        The trees, as XGBoost's JSON.
    inputs : ndarray of shape (n_rows, n_inputs)
        The rows that the trees were grown on.

    Returns
    -------
    bytes
        A forest that gives the same predictions on those rows.
    """
    document = json.loads(forest)
    for tree in trees_in(document):
        for node in np.flatnonzero(np.array(tree["left_children"]) != -1):
            point = np.float32(tree["split_conditions"][node])
            column = tree["split_indices"][node]
            if np.float32(rounded(point, _COMMON_DIGITS)) != point:
                tree["split_conditions"][node] = _between_rows(inputs[:, column], point)
    return json.dumps(document, separators=(",", ":")).encode()


def _between_rows(values: FloatArray, point: np.float32) -> float:
    """Return the shortest rounding of the midpoint between the values on each side of `point`."""
    below = float(np.where(values < point, values, -np.inf).max())
    above = float(np.where(values >= point, values, np.inf).min())
    if math.isinf(below) or math.isinf(above):  # the split separates only the missing values
        return -_BEYOND_ALL if math.isinf(below) else _BEYOND_ALL
    for digits in range(1, 10):  # nine digits identify any float32
        candidate = float(rounded((below + above) / 2, digits))
        if below < float(np.float32(candidate)) < above:
            return candidate
    return above
