"""Someone else's Flower app, with Flower's own strategies."""

import numpy as np
import pytest
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAdam, FedAvg, FedProx
from scipy import special

import fedgauge
from fedgauge.federation.runtime.local import LocalGrid
from tests import making

X, Y = making.digit_arrays()["images"].reshape(-1, 64) / 255, making.digit_arrays()["labels"]
app = ClientApp()


def predict(arrays, data):
    weight, bias = arrays.to_numpy_ndarrays()
    return data @ weight + bias


@app.train()
def train(message, context):
    part = context.node_config["partition-id"]
    (weight, bias), x, y = (
        message.content["arrays"].to_numpy_ndarrays(),
        X[part:1200:3],
        Y[part:1200:3],
    )
    for _ in range(10):
        error = (special.softmax(x @ weight + bias, axis=1) - np.eye(10)[y]) / len(x)
        weight, bias = weight - x.T @ error, bias - error.sum(axis=0)
    arrays = ArrayRecord({"weight": Array(weight), "bias": Array(bias)})
    return Message(
        RecordDict(
            {
                "arrays": arrays,
                "metrics": MetricRecord({"num-examples": len(x), "partition-id": part}),
            }
        ),
        reply_to=message,
    )


def run(strategy):
    grid = LocalGrid({9 - part: {"partition-id": part} for part in range(3)}, app=app)
    start = ArrayRecord({"weight": Array(np.zeros((64, 10))), "bias": Array(np.zeros(10))})
    return strategy.start(grid, start, num_rounds=4).arrays


@pytest.mark.parametrize("make", [FedAvg, lambda **how: FedProx(proximal_mu=0.1, **how), FedAdam])
def test_fedagree_in_five_lines(tmp_path, make):
    final = run(
        fedgauge.KeepCheckpoints(
            make(fraction_evaluate=0.0), tmp_path / "kept", client_key="partition-id"
        )
    )
    data = {
        "id_data": X[1200:1500],
        "id_labels": Y[1200:1500],
        "ood_data": X[1500:],
        "ood_labels": Y[1500:],
    }
    fedgauge.write_predictions(tmp_path / "p.npz", tmp_path / "kept", predict, **data)
    results = fedgauge.estimate(tmp_path / "p.npz")

    np.testing.assert_allclose(
        predict(final, X), predict(run(make(fraction_evaluate=0.0)), X), atol=1e-9
    )
    assert list(results.model.unique()) == ["0", "1", "2", "global"]
    full = making.pick(results, "full", "accuracy")
    assert full.truth == (predict(final, X[1500:]).argmax(axis=1) == Y[1500:]).mean()
    assert full.estimate == pytest.approx(full.truth, abs=0.15)
    with pytest.raises(fedgauge.InputError, match="holds checkpoints already"):
        fedgauge.KeepCheckpoints(FedAvg(), tmp_path / "kept")
