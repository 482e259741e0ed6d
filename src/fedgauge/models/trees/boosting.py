"""Growing trees at one site, with the OFA paper's three losses."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from fedgauge.models.trees import forest
from fedgauge.models.trees.splits import with_round_splits
from fedgauge.parameters import Boosting
from fedgauge.records import FloatArray, IntArray, derive_seed

_MIN_HESSIAN = 1e-6  # XGBoost needs a positive hessian, and focal loss is not convex everywhere
_MULTITHREAD_CELLS = 500_000  # on smaller tables, more threads only slow XGBoost down
# While a leaf has too few patients, min_child_weight grows by this factor, to at least this value.
_LEAF_WEIGHT_GROWTH = 1.6
_FIRST_LEAF_WEIGHT = 0.1


def focal_gradients(
    margin: FloatArray, labels: FloatArray, gamma: float
) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and hessian of the focal loss with respect to each row's margin.

    The loss is −(1 − p)^γ log p, where p is the predicted probability of the row's true class.
    """
    sign = 2 * labels.astype(np.float64) - 1
    p = special.expit(sign * margin)
    log_p = special.log_expit(sign * margin)
    q = 1 - p
    inner = gamma * p * log_p - q
    curvature = p * q**gamma * (q * (gamma * log_p + gamma + 1) - gamma * inner)
    return sign * q**gamma * inner, np.maximum(curvature, _MIN_HESSIAN)


def positive_weight(labels: IntArray, settings: Boosting) -> float:
    """Return the weight of a positive row in the loss, where a negative row weighs 1."""
    if settings.loss == "weighted_bce":
        return settings.alpha
    if settings.loss == "bce" and settings.scale_pos_weight is not None:
        return settings.scale_pos_weight * float((labels == 0).sum() / (labels == 1).sum())
    return 1.0


class TreeTrainer:
    """Grows trees on one site's training rows, which it bins once for all rounds.

    Parameters
    ----------
    features : ndarray of shape (n_rows, n_inputs)
        The encoded predictors, with NaN where a value is missing.
    labels : ndarray of shape (n_rows,)
        The outcomes, 0 or 1.
    settings : Boosting
        The hyperparameters.
    min_cell : int
        The fewest rows that a leaf may have.
    """

    def __init__(
        self, features: FloatArray, labels: IntArray, settings: Boosting, min_cell: int = 1
    ) -> None:
        import xgboost

        self.inputs = forest.with_missing(features, settings.missing)
        self.labels = labels
        self.settings = settings
        self.min_cell = min_cell
        self._threads = 0 if features.size > _MULTITHREAD_CELLS else 1  # 0 means all cores
        self._matrix = xgboost.QuantileDMatrix(self.inputs, label=labels, nthread=self._threads)

    def grow(self, margin: FloatArray, seed: int) -> bytes:
        """Grow one round's trees from each row's current log odds, and return them as JSON.

        The trees have no base score. A leaf's value reveals a sum over its patients, so each leaf
        must have `min_cell` of them. XGBoost can bound only a leaf's weight, not its number of
        rows, so the trees are grown again with a higher bound until that holds.
        """
        self._matrix.set_base_margin(margin)
        min_child_weight = self.settings.min_child_weight
        booster = self._train(seed, min_child_weight)
        while self._smallest_leaf(booster) < min(self.min_cell, len(self.labels)):
            min_child_weight = max(_LEAF_WEIGHT_GROWTH * min_child_weight, _FIRST_LEAF_WEIGHT)
            booster = self._train(seed, min_child_weight)
        booster.set_param({"nthread": 0})
        return with_round_splits(bytes(booster.save_raw("json")), self.inputs)

    def _train(self, seed: int, min_child_weight: float) -> Any:
        import xgboost

        settings = self.settings
        parameters = {
            "objective": "binary:logistic",
            "base_score": 0.5,  # a margin of zero
            "max_depth": settings.max_depth,
            "learning_rate": settings.learning_rate,
            "subsample": settings.subsample,
            "reg_lambda": settings.reg_lambda,
            "min_child_weight": min_child_weight,
            "scale_pos_weight": positive_weight(self.labels, settings),
            "seed": seed,
            "nthread": self._threads,
        }
        focal = partial(self._focal, gamma=settings.gamma) if settings.loss == "focal_bce" else None
        return xgboost.train(parameters, self._matrix, settings.trees_per_round, obj=focal)

    def _smallest_leaf(self, booster: Any) -> float:
        """Return the fewest rows in any leaf, or infinity if every leaf is certainly large enough.

        A row's hessian is at most its class weight, so a leaf with a large sum needs no counting.
        """
        trees = forest.trees_of(bytes(booster.save_raw("json")))
        max_row_weight = max(positive_weight(self.labels, self.settings), 1)
        if min(min(tree["sum_hessian"]) for tree in trees) >= self.min_cell * max_row_weight:
            return math.inf
        leaves = booster.predict(self._matrix, pred_leaf=True).reshape(len(self.labels), -1)
        return float(min(np.unique(tree, return_counts=True)[1].min() for tree in leaves.T))

    def margins(self, trees: bytes) -> FloatArray:
        """Return the log odds that these trees add for each training row."""
        return forest.margins(trees, self.inputs)

    @staticmethod
    def _focal(margin: FloatArray, matrix: Any, gamma: float) -> tuple[FloatArray, FloatArray]:
        return focal_gradients(margin, matrix.get_label(), gamma)


def base_margin(base_score: float, n: int) -> FloatArray:
    """Return the log odds of the probability `base_score`, repeated for `n` rows."""
    return np.full(n, special.logit(base_score), dtype=np.float32)


def train_centrally(
    features: FloatArray, labels: IntArray, settings: Boosting, seed: int, min_cell: int = 1
) -> bytes:
    """Train on rows that are all in one place, and return the forest as XGBoost's JSON.

    The rounds and settings are those of federated training, so the result is a baseline for it.
    The arguments are those of `TreeTrainer`, and a seed.
    """
    trainer = TreeTrainer(features, labels, settings, min_cell)
    base_score = float(labels.mean())
    margin = base_margin(base_score, len(labels))
    rounds = []
    for number in range(1, settings.rounds + 1):
        rounds.append(trainer.grow(margin, derive_seed(seed, number)))
        margin = margin + trainer.margins(rounds[-1])
    return forest.join(rounds, [1.0] * len(rounds), base_score)
