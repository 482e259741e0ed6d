"""Growing trees at one site, with the OFA paper's three losses."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from fedgauge.estimators.bins import rounded
from fedgauge.models.trees import forest
from fedgauge.parameters import Boosting
from fedgauge.records import FloatArray, IntArray, derive_seed


def training_inputs(features: FloatArray) -> FloatArray:
    """XGBoost splits at values that it saw, so round them: trees must not carry a patient's own."""
    inputs = np.empty(features.shape, dtype=np.float32)
    for start in range(0, len(features), 1024):  # in blocks that stay in cache
        inputs[start : start + 1024] = rounded(features[start : start + 1024], digits=4)
    return inputs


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

    def __init__(self, features: FloatArray, labels: IntArray, settings: Boosting) -> None:
        import xgboost

        self.inputs = forest.with_missing(training_inputs(features), settings.missing)
        self.labels, self.settings = labels, settings
        self._threads = 0 if features.size > 500_000 else 1  # threads only slow small tables down
        self._matrix = xgboost.QuantileDMatrix(self.inputs, label=labels, nthread=self._threads)

    def grow(self, margin: FloatArray, seed: int) -> bytes:
        """One round's trees, which go on from `margin`. They carry no base score."""
        import xgboost

        settings = self.settings
        self._matrix.set_base_margin(margin)
        parameters = {
            "objective": "binary:logistic",
            "base_score": 0.5,
            "max_depth": settings.max_depth,
            "learning_rate": settings.learning_rate,
            "subsample": settings.subsample,
            "reg_lambda": settings.reg_lambda,
            "min_child_weight": settings.min_child_weight,
            "scale_pos_weight": positive_weight(self.labels, settings),
            "seed": seed,
            "nthread": self._threads,
        }
        focal = partial(self._focal, gamma=settings.gamma) if settings.loss == "focal_bce" else None
        booster = xgboost.train(parameters, self._matrix, settings.trees_per_round, obj=focal)
        booster.set_param({"nthread": 0})
        return bytes(booster.save_raw("json"))

    def margins(self, trees: bytes) -> FloatArray:
        return forest.margins(trees, self.inputs)

    @staticmethod
    def _focal(margin: FloatArray, matrix: Any, gamma: float) -> tuple[FloatArray, FloatArray]:
        return focal_gradients(margin, matrix.get_label(), gamma)


def base_margin(base_score: float, n: int) -> FloatArray:
    return np.full(n, special.logit(base_score), dtype=np.float32)


def train_centrally(features: FloatArray, labels: IntArray, settings: Boosting, seed: int) -> bytes:
    """The model that these rows give in one place, under the same settings."""
    trainer, base_score = TreeTrainer(features, labels, settings), float(labels.mean())
    margin, rounds = base_margin(base_score, len(labels)), []
    for number in range(1, settings.rounds + 1):
        rounds.append(trainer.grow(margin, derive_seed(seed, number)))
        margin = margin + trainer.margins(rounds[-1])
    return forest.join(rounds, [1.0] * len(rounds), base_score)
