"""Trees hold only what prediction needs, and each leaf rests on enough patients."""

import json

import numpy as np
import pytest
import xgboost

from fedgauge.disclosure.trees import holds_node_statistics
from fedgauge.models.trees import forest
from fedgauge.models.trees.boosting import TreeTrainer, train_centrally
from fedgauge.parameters.groups import Boosting
from fedgauge.patients import Patients


def booster_of(model):
    return xgboost.Booster(model_file=bytearray(model))


def test_stripping_changes_no_prediction_and_keeps_the_gain():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 4)).astype(np.float32)
    labels = features[:, 0] + features[:, 1] / 2 + rng.normal(size=500) > 0
    features[rng.random(features.shape) < 0.1] = np.nan
    original = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(features, labels), 8)
    whole = bytes(original.save_raw("json"))
    assert holds_node_statistics(whole)

    sent = forest.without_node_statistics(whole)
    released = forest.for_prediction(sent)
    for model in (sent, released, forest.for_prediction(whole)):
        assert not holds_node_statistics(model)
        np.testing.assert_array_equal(
            forest.margins(model, features), forest.margins(whole, features)
        )
    assert json.loads(released)["learner"]["attributes"] == {}

    gain = np.array(list(original.get_score(importance_type="total_gain").values()))
    for model in (whole, sent, forest.join([sent, whole], [0.3, 0.7])):
        assert forest.importance(model, 4)[1] == pytest.approx(gain / gain.sum(), rel=0.06)


@pytest.mark.parametrize("loss", ["bce", "weighted_bce", "focal_bce"])
@pytest.mark.parametrize("seed", range(3))
def test_each_leaf_has_min_cell_of_the_patients_that_its_tree_used(seed, loss):
    rng = np.random.default_rng(seed)
    visits = np.r_[40, rng.integers(1, 4, 150)] if seed else np.ones(200, dtype=int)
    patient = np.repeat(np.arange(len(visits)), visits)
    features = rng.normal(size=(len(visits), 3)).astype(np.float32)[patient]
    features[patient == 0, 0] = 9
    labels = np.r_[1, rng.integers(2, size=len(visits) - 1)][patient]
    settings = Boosting(max_depth=6, min_child_weight=0, loss=loss)

    smallest = {}
    for min_cell in (1, 10):
        trainer = TreeTrainer(features, labels, settings, min_cell, Patients.of(patient))
        model = trainer.grow(np.zeros(len(labels), dtype=np.float32), seed)
        leaves = booster_of(model).predict(xgboost.DMatrix(features), pred_leaf=True)
        smallest[min_cell] = min(
            len(set(patient[drawn & (leaf_of_row == leaf)]))
            for leaf_of_row, drawn in zip(leaves.T, trainer.samples(seed), strict=True)
            for leaf in set(leaf_of_row)
        )
        assert not holds_node_statistics(model)
    assert smallest[1] < 10 <= smallest[10]


def test_a_tree_depends_only_on_the_rows_that_were_drawn_for_it():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 3)).astype(np.float32)
    labels = (features[:, 0] + rng.normal(size=300) > 0).astype(int)
    settings = Boosting(trees_per_round=1)
    margin = np.zeros(300, dtype=np.float32)
    trainer = TreeTrainer(features, labels, settings, 10)
    (drawn,) = trainer.samples(7)
    assert drawn.sum() == 210
    others_flipped = TreeTrainer(features, np.where(drawn, labels, 1 - labels), settings, 10)
    assert others_flipped.grow(margin, 7) == trainer.grow(margin, 7)


@pytest.mark.parametrize("levels", [(1 / 3, 2 / 3), (250_001, 250_002), (1e-7 / 3, 2e-7 / 3)])
def test_trees_split_fine_values_and_hold_no_long_one(levels):
    labels = np.arange(200) % 2
    features = np.array(levels, dtype=np.float32)[labels][:, None]
    model = train_centrally(features, labels, Boosting(rounds=2), 0, 10)
    assert ((forest.margins(model, features) > 0) == labels).all()
    assert not np.isin(np.float32(forest.trees_of(model)[0]["split_conditions"][0]), features)
