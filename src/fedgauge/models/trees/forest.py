"""Joining, checking and running forests. A forest is an XGBoost model as JSON, held in bytes."""

import copy
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fedgauge.disclosure.trees import NODE_STATISTICS
from fedgauge.estimators.bins import rounded
from fedgauge.records import FloatArray, Json

if TYPE_CHECKING:
    import xgboost

EXTRA_VALUE = -1e30
"""Replaces a missing value if `missing` is "extra_value". It lies below every real value."""

_GAIN = "gain"  # the attribute of a forest that holds each input's total gain
_GAIN_DIGITS = 2


def _model(document: Json) -> Json:
    model: Json = document["learner"]["gradient_booster"]["model"]
    return model


def trees_in(document: Json) -> list[Json]:
    """Return the trees of a parsed forest. Changing one changes the document."""
    return list(_model(document)["trees"])


def trees_of(forest: bytes) -> list[Json]:
    """Parse a forest, and return its trees."""
    return trees_in(json.loads(forest))


def without_node_statistics(forest: bytes) -> bytes:
    """Return a forest that predicts the same, with zeros for the statistics of each node.

    XGBoost needs those fields to be there. For `importance`, each input's total gain is kept,
    rounded.
    """
    document = json.loads(forest)
    _set_gain(document, rounded(_gain(document), _GAIN_DIGITS))
    _zero_node_statistics(document)
    return _as_bytes(document)


def for_prediction(forest: bytes) -> bytes:
    """Return a forest that predicts the same, and holds nothing else, for a release."""
    document = json.loads(forest)
    document["learner"]["attributes"] = {}
    _zero_node_statistics(document)
    return _as_bytes(document)


def _zero_node_statistics(document: Json) -> None:
    for tree in trees_in(document):
        for field in NODE_STATISTICS:
            tree[field] = [0.0] * len(tree[field])


def _gain(document: Json) -> FloatArray:
    """Each input's total gain: that of the forest's attribute, and any that its nodes hold."""
    learner = document["learner"]
    inputs = int(learner["learner_model_param"]["num_feature"])
    gain = np.zeros(inputs)
    gain += np.array(json.loads(learner["attributes"].get(_GAIN, "0")), dtype=float)
    for tree in trees_in(document):
        is_split = np.array(tree["left_children"]) != -1
        gain += np.bincount(tree["split_indices"], is_split * tree["loss_changes"], inputs)
    return gain


def _set_gain(document: Json, gain: FloatArray) -> None:
    document["learner"]["attributes"] = {_GAIN: json.dumps(gain.tolist())}


def _as_bytes(document: Json) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def join(forests: Sequence[bytes], weights: Sequence[float], base_score: float = 0.5) -> bytes:
    """Return one forest whose margin is the weighted sum of the forests' margins.

    Parameters
    ----------
    forests : sequence of bytes
        The forests to join. All of their trees are kept, but not their base scores.
    weights : sequence of float
        One weight for each forest.
    base_score : float
        The joined forest's base probability. The default adds nothing to the margin.
    """
    documents = [json.loads(forest) for forest in forests]
    trees = [
        _scaled(tree, weight)
        for document, weight in zip(documents, weights, strict=True)
        for tree in _model(document)["trees"]
    ]
    gain = np.asarray(weights) @ np.array([_gain(document) for document in documents])
    joined = documents[0]
    _set_gain(joined, gain)
    model = _model(joined)
    model["trees"] = [tree | {"id": number} for number, tree in enumerate(trees)]
    model["tree_info"] = [0] * len(trees)
    model["iteration_indptr"] = list(range(len(trees) + 1))
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    joined["learner"]["learner_model_param"]["base_score"] = f"[{base_score:.9E}]"
    _zero_node_statistics(joined)
    return _as_bytes(joined)


def _scaled(tree: Json, weight: float) -> Json:
    if weight == 1:
        return tree
    scaled = copy.copy(tree)
    leaf = np.array(tree["left_children"]) == -1  # a leaf keeps its value in `split_conditions`
    scaled["split_conditions"] = (np.where(leaf, weight, 1) * tree["split_conditions"]).tolist()
    return scaled


def problem_with(forest: bytes, trees: int, inputs: int) -> str | None:
    """Return why a site's forest cannot be used, or None if it can.

    It must load in XGBoost, hold only finite values, and have `trees` trees on `inputs` columns.
    """
    try:
        document = json.loads(forest)
        found = trees_in(document)
        values = np.concatenate([tree["split_conditions"] for tree in found]).astype(float)
        widths = {int(tree["tree_param"]["num_feature"]) for tree in found}
        if not (np.isfinite(values).all() and np.isfinite(_gain(document)).all()):
            return "its trees hold NaN or infinite values"
        if len(found) != trees or widths != {inputs}:
            return f"it sent {len(found)} trees on {widths} inputs, not {trees} on {inputs}"
        _booster(forest)
    except (ValueError, KeyError, TypeError):
        return "its trees are unreadable"
    return None


@lru_cache(maxsize=2)
def _booster(forest: bytes) -> "xgboost.Booster":
    import xgboost  # slow to import, and many callers only read or join the JSON

    return xgboost.Booster(model_file=bytearray(forest))


def with_missing(features: FloatArray, missing: str) -> FloatArray:
    """Return the features with NaN encoded as the parameter `ehr.missing` asks."""
    return np.nan_to_num(features, nan=EXTRA_VALUE) if missing == "extra_value" else features


def margins(forest: bytes, features: FloatArray, missing: str = "native") -> FloatArray:
    """Return the forest's uncalibrated log odds for each row. `missing` is as in training."""
    inputs = with_missing(features, missing)
    return np.asarray(_booster(forest).inplace_predict(inputs, predict_type="margin"))


def importance(forest: bytes, inputs: int) -> tuple[FloatArray, FloatArray]:
    """Return two importances for each of the forest's `inputs` columns.

    The first is the column's proportion of all splits (XGBoost's "weight"), and the second its
    proportion of the total gain.
    """
    document = json.loads(forest)
    splits = np.zeros(inputs)
    gain = _gain(document)
    for tree in trees_in(document):
        is_split = np.array(tree["left_children"]) != -1
        used = np.array(tree["split_indices"])[is_split]
        splits += np.bincount(used, minlength=inputs)
    return splits / (splits.sum() or 1), gain / (gain.sum() or 1)
