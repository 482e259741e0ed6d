"""Moving a tree's split points off patients' own values, so that no training row changes side."""

import json
import math

import numpy as np

from fedgauge.estimators.bins import rounded
from fedgauge.models.trees.forest import trees_in
from fedgauge.records import FloatArray

_COMMON_DIGITS = 4  # a value as short as this is no one's own
_BEYOND_ALL = 1e38


def with_round_splits(forest: bytes, inputs: FloatArray) -> bytes:
    """XGBoost splits at a value that it saw. A longer one becomes a round number just under it.

    Parameters
    ----------
    inputs : ndarray of shape (n_rows, n_inputs)
        The rows that the trees were grown on.
    """
    document = json.loads(forest)
    for tree in trees_in(document):
        for node in np.flatnonzero(np.array(tree["left_children"]) != -1):
            point, column = np.float32(tree["split_conditions"][node]), tree["split_indices"][node]
            if np.float32(rounded(point, _COMMON_DIGITS)) != point:
                tree["split_conditions"][node] = _between_rows(inputs[:, column], point)
    return json.dumps(document, separators=(",", ":")).encode()


def _between_rows(values: FloatArray, point: np.float32) -> float:
    below = float(np.where(values < point, values, -np.inf).max())
    above = float(np.where(values >= point, values, np.inf).min())
    if math.isinf(below) or math.isinf(above):  # it parts only the missing values from the rest
        return -_BEYOND_ALL if math.isinf(below) else _BEYOND_ALL
    shortest = (float(rounded((below + above) / 2, digits)) for digits in range(1, 10))
    return next((t for t in shortest if below < float(np.float32(t)) < above), above)
