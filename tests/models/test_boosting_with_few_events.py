"""Trees at a site with few events, or none. The data are simulated."""

import numpy as np
import pytest
import xgboost

from fedgauge.models.trees import boosting, forest
from fedgauge.parameters.groups import Boosting


def site(n, events):
    features = np.random.default_rng(0).normal(size=(n, 3)).round(2).astype(np.float32)
    labels = np.zeros(n, dtype=int)
    labels[np.argsort(-features[:, 0])[:events]] = 1
    return features, labels


def test_a_site_with_two_events_splits_and_its_leaves_keep_min_cell():
    features, labels = site(120, 2)
    trainer = boosting.TreeTrainer(features, labels, Boosting(), min_cell=10)
    trees = trainer.grow(boosting.base_margin(0.02, 120), seed=0)
    margins = trainer.margins(trees)
    assert margins[labels == 1].min() > np.median(margins) + 0.1
    booster = xgboost.Booster(model_file=bytearray(trees))
    leaves = booster.predict(xgboost.DMatrix(features), pred_leaf=True)
    for leaf_of_row, is_drawn in zip(leaves.T, trainer.samples(0), strict=True):
        assert np.unique(leaf_of_row[is_drawn], return_counts=True)[1].min() >= 10


def test_a_site_with_many_events_grows_the_trees_of_plain_xgboost():
    features, labels = site(200, 60)
    trainer = boosting.TreeTrainer(features, labels, Boosting(subsample=1))
    margins = trainer.margins(trainer.grow(np.zeros(200, np.float32), seed=0))
    settings = {"max_depth": 3, "eta": 0.1, "lambda": 10, "min_child_weight": 1, "base_score": 0.5}
    matrix = xgboost.DMatrix(features, labels)
    plain = xgboost.train(settings | {"objective": "binary:logistic", "nthread": 1}, matrix, 5)
    assert margins == pytest.approx(plain.predict(matrix, output_margin=True), abs=1e-5)


@pytest.mark.parametrize("events", [0, 120])
@pytest.mark.parametrize("changed", [{}, {"scale_pos_weight": 1}, {"loss": "focal_bce"}])
def test_rows_of_one_outcome_give_finite_margins(events, changed):
    features, labels = site(120, events)
    model = boosting.train_centrally(features, labels, Boosting(rounds=2, **changed), 0, 10)
    margins = forest.margins(model, features)
    assert np.isfinite(margins).all() and ((margins > 0) == labels).all()
