import numpy as np
import pytest
import xgboost
from scipy import special

from fedgauge.federation.ehr.bagging import whole_forest
from fedgauge.inputs.splits import Split
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters.groups import Boosting
from fedgauge.store.checkpoints import checkpoint_name
from tests import making
from tools.studies import layout_of, run_stage


def xgboost_margins(model, features):
    return xgboost.Booster(model_file=bytearray(model)).predict(
        xgboost.DMatrix(features), output_margin=True
    )


def test_the_global_margin_is_the_weighted_mean_of_the_sites(ehr_run):
    layout, prepared = layout_of(ehr_run.study, "ehr"), ehr_run.content("data_prep")
    features = layout.sites["D"].prepared()[0]["features"]
    sizes = [row["training"] for row in prepared["splits"] if row["training"]]
    margin = np.full(len(features), special.logit(prepared["base_score"]))
    rounds = {}
    for number in range(1, 5):
        sites = [
            margin
            + xgboost_margins(
                layout.checkpoints[checkpoint_name(number, k)]["trees"].tobytes(), features
            )
            for k in range(3)
        ]
        rounds |= layout.checkpoints[checkpoint_name(number, -1)]
        model = whole_forest(rounds, prepared["base_score"])
        margin = xgboost_margins(model, features)
        np.testing.assert_allclose(margin, np.average(sites, axis=0, weights=sizes), atol=1e-5)
        assert len(forest.trees_of(model)) == number * 3 * 5


@pytest.mark.parametrize(
    ("settings", "weight"),
    [
        ({}, 1),
        ({"scale_pos_weight": 2}, None),
        ({"loss": "weighted_bce", "alpha": 3}, 3),
        ({"loss": "focal_bce", "gamma": 0}, 1),
    ],
)
def test_federating_one_site_equals_plain_xgboost_there(tmp_path, settings, weight):
    ehr = {"rounds": 3, "subsample": 1} | settings
    study = making.table_study(
        tmp_path, making.patients({"A": 600, "B": 50}), federation=["A"], ehr=ehr, min_cell=1
    )
    making.prepare(study, "ehr")
    run_stage("federated_training", "ehr", study)
    store = layout_of(study, "ehr").sites["A"]
    arrays = store.prepared()[0]
    features, labels = (
        arrays[key][arrays["split"] == Split.TRAINING] for key in ("features", "labels")
    )
    parameters = {
        "objective": "binary:logistic",
        "base_score": labels.mean(),
        "max_depth": 3,
        "eta": 0.1,
        "lambda": 10,
    }
    parameters["scale_pos_weight"] = weight or 2 * (1 - labels.mean()) / labels.mean()
    alone = xgboost.train(parameters, xgboost.DMatrix(features, labels), 15)
    np.testing.assert_allclose(
        store.cache["global"],
        alone.inplace_predict(arrays["features"], predict_type="margin"),
        atol=1e-5,
    )


def test_the_local_only_model_is_that_of_a_federation_of_one(tmp_path):
    run = making.run_table(tmp_path, making.patients({"A": 600, "B": 50}), federation=["A"])
    aucs = {row["model"]: row["auc"] for row in run.rows("performance") if row["rows"] == "test"}
    assert aucs["local"] == aucs["global"]


@pytest.mark.parametrize("gamma", [0.0, 1.0, 2.5])
def test_focal_derivatives_match_torch(gamma):
    import torch

    margin, labels = (
        torch.linspace(-3, 3, 40, dtype=torch.float64, requires_grad=True),
        np.arange(40) % 2,
    )
    p = torch.sigmoid(margin * torch.tensor(2 * labels - 1))
    (first,) = torch.autograd.grad(-((1 - p) ** gamma * p.log()).sum(), margin, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), margin)
    expected = [first.detach(), second.clamp(min=1e-6)]
    np.testing.assert_allclose(
        boosting.focal_gradients(margin.detach().numpy(), labels, gamma), expected, atol=1e-9
    )


@pytest.mark.parametrize("missing", ["native", "extra_value"])
def test_being_missing_can_be_learnt_and_importance_matches_xgboost(missing):
    rng = np.random.default_rng(0)
    labels, features = rng.integers(2, size=400), rng.random((400, 3), dtype=np.float32)
    features[labels == 1, 0] = np.nan
    model = boosting.train_centrally(features, labels, Boosting(rounds=2, missing=missing), seed=0)
    assert ((forest.margins(model, features, missing) > 0) == labels).all()
    counts = xgboost.Booster(model_file=bytearray(model)).get_score(importance_type="weight")
    assert forest.importance(model, 3)[0] == pytest.approx(
        [counts.get(f"f{i}", 0) / sum(counts.values()) for i in range(3)]
    )
