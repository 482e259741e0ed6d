"""Growing trees at one site, with the OFA paper's three losses."""

from typing import Any

import numpy as np
from scipy import special

from fedgauge.disclosure.cells import cases_per_cell, patients_in
from fedgauge.models.trees import forest
from fedgauge.models.trees.splits import with_round_splits
from fedgauge.parameters.groups import Boosting
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray, derive_seed

_MIN_HESSIAN = 1e-6  # XGBoost needs a positive hessian, and focal loss is not convex everywhere
_MULTITHREAD_CELLS = 500_000  # on smaller tables, more threads only slow XGBoost down
# While a leaf has too few patients, min_child_weight grows by this factor, to at least this value.
_LEAF_WEIGHT_GROWTH = 1.6
_FIRST_LEAF_WEIGHT = 0.1
# min_child_weight and reg_lambda are sums of hessians. They apply in full to a tree whose rows have
# this sum, which is about their number of events, and shrink in proportion below it. It is a
# judgement: by default, no leaf then needs more than a tenth of its tree's sum.
_FULL_HESSIAN = 10.0


def focal_gradients(
    margin: FloatArray, labels: IntArray, gamma: float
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
        negatives, positives = np.bincount(labels, minlength=2).clip(min=1)
        return settings.scale_pos_weight * float(negatives / positives)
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
        The fewest patients that a leaf's value may rest on.
    patients : Patients, optional
        The patient of each row. By default each row is a patient.
    """

    def __init__(
        self,
        features: FloatArray,
        labels: IntArray,
        settings: Boosting,
        min_cell: int = 1,
        patients: Patients | None = None,
    ) -> None:
        import xgboost

        self.inputs = forest.with_missing(features, settings.missing)
        self.labels = labels
        self.settings = settings
        self.patients = patients or Patients(len(labels))
        self.min_cell = min(min_cell, self.patients.count)
        weights = np.where(labels == 1, positive_weight(labels, settings), 1)
        self._weights = weights.astype(np.float32)
        self._threads = 0 if features.size > _MULTITHREAD_CELLS else 1  # 0 means all cores
        self._matrix = xgboost.QuantileDMatrix(self.inputs, label=labels, nthread=self._threads)

    def grow(self, margin: FloatArray, seed: int) -> bytes:
        """Grow one round's trees from each row's current log odds, and return them as JSON.

        The trees have no base score, and no statistics of their nodes. A leaf's value reveals a sum
        over its patients, so each leaf must have `min_cell` of those that its tree was grown on.
        XGBoost can bound only a leaf's weight, so the trees are grown again with a higher bound
        until that holds.

        With few events, the usual regularisation would allow no split at all, so it is scaled down.
        """
        self._matrix.set_base_margin(margin)
        samples = self.samples(seed)
        hessian = self.settings.subsample * float(self._weights @ self._gradients(margin)[1])
        scale = min(hessian / _FULL_HESSIAN, 1.0)
        min_child_weight = scale * self.settings.min_child_weight
        reg_lambda = scale * self.settings.reg_lambda
        booster = self._train(samples, min_child_weight, reg_lambda)
        while self._has_small_leaf(booster, samples):
            min_child_weight = max(_LEAF_WEIGHT_GROWTH * min_child_weight, _FIRST_LEAF_WEIGHT)
            booster = self._train(samples, min_child_weight, reg_lambda)
        booster.set_param({"nthread": 0})
        trees = forest.without_node_statistics(bytes(booster.save_raw("json")))
        return with_round_splits(trees, self.inputs)

    def samples(self, seed: int) -> list[BoolArray]:
        """Draw the rows that each of a round's trees is grown on: all those of some patients.

        XGBoost's own `subsample` draws rows, and does not say which.
        """
        rng = np.random.default_rng(seed)
        patients = self.patients
        n_drawn = max(round(self.settings.subsample * patients.count), self.min_cell)
        samples = []
        for _ in range(self.settings.trees_per_round):
            is_drawn = np.zeros(patients.count, dtype=bool)
            is_drawn[rng.choice(patients.count, n_drawn, replace=False, shuffle=False)] = True
            samples.append(is_drawn if patients.numbers is None else is_drawn[patients.numbers])
        return samples

    def _train(self, samples: list[BoolArray], min_child_weight: float, reg_lambda: float) -> Any:
        import xgboost

        settings = self.settings
        parameters = {
            "objective": "binary:logistic",
            "base_score": 0.5,  # a margin of zero
            "max_depth": settings.max_depth,
            "learning_rate": settings.learning_rate,
            "reg_lambda": reg_lambda,
            "min_child_weight": min_child_weight,
            "nthread": self._threads,
        }
        remaining = iter(samples)

        def objective(margin: FloatArray, matrix: Any) -> tuple[FloatArray, FloatArray]:
            """XGBoost calls this once for each tree. A row of zero weight has no effect on it."""
            gradient, hessian = self._gradients(margin)
            weights = self._weights * next(remaining)
            return weights * gradient, weights * hessian

        return xgboost.train(parameters, self._matrix, len(samples), obj=objective)

    def _gradients(self, margin: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self.settings.loss == "focal_bce":
            return focal_gradients(margin, self.labels, self.settings.gamma)
        risk = special.expit(margin)
        gradient = np.subtract(risk, self.labels, dtype=np.float32)
        return gradient, np.maximum(risk * (1 - risk), _MIN_HESSIAN)

    def _has_small_leaf(self, booster: Any, samples: list[BoolArray]) -> bool:
        """Whether a leaf has fewer than `min_cell` of the patients that its tree was grown on."""
        trees = forest.trees_of(bytes(booster.save_raw("json")))
        if self.settings.loss != "focal_bce":
            # A row's hessian is at most a quarter of its weight, so a heavy leaf needs no counting.
            most_weight = cases_per_cell(self.patients, self.min_cell) * self._weights.max() / 4
            if min(min(tree["sum_hessian"]) for tree in trees) >= most_weight:
                return False
        leaves = booster.predict(self._matrix, pred_leaf=True).reshape(len(self.labels), -1)
        for tree, leaf_of_row, is_drawn in zip(trees, leaves.T, samples, strict=True):
            is_leaf = np.array(tree["left_children"]) == -1
            sizes = patients_in(np.where(is_drawn, leaf_of_row, -1), self.patients, len(is_leaf))
            if sizes[is_leaf].min() < self.min_cell:
                return True
        return False

    def margins(self, trees: bytes) -> FloatArray:
        """Return the log odds that these trees add for each training row."""
        return forest.margins(trees, self.inputs)


def base_margin(base_score: float, n: int) -> FloatArray:
    """Return the log odds of the probability `base_score`, repeated for `n` rows."""
    return np.full(n, special.logit(base_score), dtype=np.float32)


def train_centrally(
    features: FloatArray,
    labels: IntArray,
    settings: Boosting,
    seed: int,
    min_cell: int = 1,
    patients: Patients | None = None,
) -> bytes:
    """Train on rows that are all in one place, and return the forest as XGBoost's JSON.

    The rounds and settings are those of federated training, so the result is a baseline for it.
    The arguments are those of `TreeTrainer`, and a seed.
    """
    trainer = TreeTrainer(features, labels, settings, min_cell, patients)
    half_a_row = 0.5 / len(labels)  # keeps the log odds finite where all rows have one outcome
    base_score = float(np.clip(labels.mean(), half_a_row, 1 - half_a_row))
    margin = base_margin(base_score, len(labels))
    rounds = []
    for number in range(1, settings.rounds + 1):
        rounds.append(trainer.grow(margin, derive_seed(seed, number)))
        margin = margin + trainer.margins(rounds[-1])
    return forest.join(rounds, [1.0] * len(rounds), base_score)
