"""Joining, checking and running forests. A forest is an XGBoost model as JSON, held in bytes."""

import copy
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fedgauge.records import FloatArray, Json

if TYPE_CHECKING:
    import xgboost

EXTRA_VALUE = -1e30
"""Replaces a missing value if `missing` is "extra_value". It lies below every real value."""


def _model(document: Json) -> Json:
    model: Json = document["learner"]["gradient_booster"]["model"]
    return model


def trees_in(document: Json) -> list[Json]:
    """Return the trees of a parsed forest. Changing one changes the document."""
    return list(_model(document)["trees"])


def trees_of(forest: bytes) -> list[Json]:
    """Parse a forest, and return its trees."""
    return trees_in(json.loads(forest))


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
    joined = documents[0]
    model = _model(joined)
    model["trees"] = [tree | {"id": number} for number, tree in enumerate(trees)]
    model["tree_info"] = [0] * len(trees)
    model["iteration_indptr"] = list(range(len(trees) + 1))
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    joined["learner"]["learner_model_param"]["base_score"] = f"[{base_score:.9E}]"
    return json.dumps(joined, separators=(",", ":")).encode()


def _scaled(tree: Json, weight: float) -> Json:
    if weight == 1:
        return tree
    scaled = copy.copy(tree)
    leaf = np.array(tree["left_children"]) == -1  # a leaf keeps its value in `split_conditions`
    scaled["split_conditions"] = (np.where(leaf, weight, 1) * tree["split_conditions"]).tolist()
    scaled["base_weights"] = [weight * value for value in tree["base_weights"]]
    scaled["loss_changes"] = [weight * value for value in tree["loss_changes"]]
    return scaled


def problem_with(forest: bytes, trees: int, inputs: int) -> str | None:
    """Return why a site's forest cannot be used, or None if it can.

    It must load in XGBoost, hold only finite values, and have `trees` trees on `inputs` columns.
    """
    try:
        found = trees_of(forest)
        values = np.concatenate([tree["split_conditions"] for tree in found]).astype(float)
        widths = {int(tree["tree_param"]["num_feature"]) for tree in found}
        if not np.isfinite(values).all():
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
    splits = np.zeros(inputs)
    gain = np.zeros(inputs)
    for tree in trees_of(forest):
        is_split = np.array(tree["left_children"]) != -1
        used = np.array(tree["split_indices"])[is_split]
        splits += np.bincount(used, minlength=inputs)
        gain += np.bincount(used, np.array(tree["loss_changes"])[is_split], inputs)
    return splits / (splits.sum() or 1), gain / (gain.sum() or 1)
