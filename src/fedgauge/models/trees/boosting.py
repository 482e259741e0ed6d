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


def focal_gradients(
    margin: FloatArray, labels: FloatArray, gamma: float
) -> tuple[FloatArray, FloatArray]:
    """First and second derivatives of −(1 − p)^γ log p, where p is the true class's probability."""
    sign = 2 * labels.astype(np.float64) - 1
    p, log_p = special.expit(sign * margin), special.log_expit(sign * margin)
    q = 1 - p
    inner = gamma * p * log_p - q
    curvature = p * q**gamma * (q * (gamma * log_p + gamma + 1) - gamma * inner)
    return sign * q**gamma * inner, np.maximum(curvature, 1e-6)  # the loss is not convex everywhere


def positive_weight(labels: IntArray, settings: Boosting) -> float:
    if settings.loss == "weighted_bce":
        return settings.alpha
    if settings.loss == "bce" and settings.scale_pos_weight is not None:
        return settings.scale_pos_weight * float((labels == 0).sum() / (labels == 1).sum())
    return 1.0


class TreeTrainer:
    """A site's training rows, ready for XGBoost."""

    def __init__(
        self, features: FloatArray, labels: IntArray, settings: Boosting, min_cell: int = 1
    ) -> None:
        import xgboost

        self.inputs = forest.with_missing(features, settings.missing)
        self.labels, self.settings, self.min_cell = labels, settings, min_cell
        self._threads = 0 if features.size > 500_000 else 1  # threads only slow small tables down
        self._matrix = xgboost.QuantileDMatrix(self.inputs, label=labels, nthread=self._threads)

    def grow(self, margin: FloatArray, seed: int) -> bytes:
        """One round's trees, which go on from `margin`. They carry no base score.

        A leaf's value is a sum over its patients. XGBoost bounds a leaf's weight and not their
        number, so that bound is raised until each has `min_cell`.
        """
        self._matrix.set_base_margin(margin)
        least_weight = self.settings.min_child_weight
        booster = self._train(seed, least_weight)
        while self._smallest_leaf(booster) < min(self.min_cell, len(self.labels)):
            least_weight = max(1.6 * least_weight, 0.1)
            booster = self._train(seed, least_weight)
        booster.set_param({"nthread": 0})
        return with_round_splits(bytes(booster.save_raw("json")), self.inputs)

    def _train(self, seed: int, least_weight: float) -> Any:
        import xgboost

        settings = self.settings
        parameters = settings.model_dump(
            include={"max_depth", "learning_rate", "subsample", "reg_lambda"}
        )
        parameters |= {"objective": "binary:logistic", "base_score": 0.5, "seed": seed}
        parameters |= {"min_child_weight": least_weight, "nthread": self._threads}
        parameters["scale_pos_weight"] = positive_weight(self.labels, settings)
        focal = partial(self._focal, gamma=settings.gamma) if settings.loss == "focal_bce" else None
        return xgboost.train(parameters, self._matrix, settings.trees_per_round, obj=focal)

    def _smallest_leaf(self, booster: Any) -> float:
        """In patients. None weighs over 1 before class weights, so heavy leaves need no count."""
        trees = forest.trees_of(bytes(booster.save_raw("json")))
        heaviest = max(positive_weight(self.labels, self.settings), 1)
        if min(min(tree["sum_hessian"]) for tree in trees) >= self.min_cell * heaviest:
            return math.inf
        leaves = booster.predict(self._matrix, pred_leaf=True).reshape(len(self.labels), -1)
        return float(min(np.unique(tree, return_counts=True)[1].min() for tree in leaves.T))

    def margins(self, trees: bytes) -> FloatArray:
        return forest.margins(trees, self.inputs)

    @staticmethod
    def _focal(margin: FloatArray, matrix: Any, gamma: float) -> tuple[FloatArray, FloatArray]:
        return focal_gradients(margin, matrix.get_label(), gamma)


def base_margin(base_score: float, n: int) -> FloatArray:
    return np.full(n, special.logit(base_score), dtype=np.float32)


def train_centrally(
    features: FloatArray, labels: IntArray, settings: Boosting, seed: int, min_cell: int = 1
) -> bytes:
    """The model that these rows give in one place, under the same settings."""
    trainer, base_score = TreeTrainer(features, labels, settings, min_cell), float(labels.mean())
    margin, rounds = base_margin(base_score, len(labels)), []
    for number in range(1, settings.rounds + 1):
        rounds.append(trainer.grow(margin, derive_seed(seed, number)))
        margin = margin + trainer.margins(rounds[-1])
    return forest.join(rounds, [1.0] * len(rounds), base_score)
