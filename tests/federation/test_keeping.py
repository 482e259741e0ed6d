"""Someone else's Flower app, with Flower's own strategies."""

import numpy as np
import pytest
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.server import strategy as legacy
from flwr.serverapp.strategy import FedAdam, FedAvg, FedProx
from scipy import special

import fedgauge
from fedgauge.federation.runtime.local import LocalGrid
from fedgauge.store.checkpoints import CheckpointFolder
from tests import making

X = making.digit_arrays()["images"].reshape(-1, 64) / 255
Y = making.digit_arrays()["labels"]
CLIENTS, ROUNDS = 3, 4
app = ClientApp()


def predict(arrays, data):
    weight, bias = arrays.to_numpy_ndarrays()
    return data @ weight + bias


def train_locally(start_weight, start_bias, client, mu):
    """Ten steps of softmax regression, with FedProx's proximal term."""
    x, y = X[client:1200:CLIENTS], Y[client:1200:CLIENTS]
    weight, bias = start_weight, start_bias
    for _ in range(10):
        error = (special.softmax(x @ weight + bias, axis=1) - np.eye(10)[y]) / len(x)
        weight = weight - x.T @ error - mu * (weight - start_weight)
        bias = bias - error.sum(axis=0) - mu * (bias - start_bias)
    return weight, bias


@app.train()
def train(message, context):
    client = context.node_config["partition-id"]
    mu = message.content["config"].get("proximal-mu", 0)
    weight, bias = train_locally(*message.content["arrays"].to_numpy_ndarrays(), client, mu)
    arrays = ArrayRecord({"weight": Array(weight), "bias": Array(bias)})
    metrics = MetricRecord({"num-examples": 400, "partition-id": client})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


def run(strategy):
    """Return the global model before the first round and after each. Node ids run backwards."""
    grid = LocalGrid({9 - client: {"partition-id": client} for client in range(CLIENTS)}, app=app)
    start = ArrayRecord({"weight": Array(np.zeros((64, 10))), "bias": Array(np.zeros(10))})
    models = []
    strategy.start(grid, start, ROUNDS, evaluate_fn=lambda _, arrays: models.append(arrays))
    return models


@pytest.mark.parametrize(
    ("strategy", "options"), [(FedAvg, {}), (FedProx, {"proximal_mu": 0.1}), (FedAdam, {})]
)
def test_checkpoints_are_those_of_the_unwrapped_strategy(tmp_path, strategy, options):
    unwrapped = run(strategy(fraction_evaluate=0.0, **options))
    inner = strategy(fraction_evaluate=0.0, **options)
    run(fedgauge.KeepCheckpoints(inner, tmp_path, client_key="partition-id"))

    expected = {}
    for number in range(1, ROUNDS + 1):
        expected[f"round-{number:04d}-global"] = unwrapped[number].to_numpy_ndarrays()
        for client in range(CLIENTS):
            expected[f"round-{number:04d}-client-{client:03d}"] = train_locally(
                *unwrapped[number - 1].to_numpy_ndarrays(), client, options.get("proximal_mu", 0)
            )
    saved = CheckpointFolder(tmp_path)
    assert set(saved) == set(expected)
    for name, (weight, bias) in expected.items():
        np.testing.assert_allclose(saved[name]["weight"], weight, atol=1e-9)
        np.testing.assert_allclose(saved[name]["bias"], bias, atol=1e-9)


class OwnLegacyStrategy(legacy.FedAvg):
    pass


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (legacy.FedAvg(), r"legacy strategy .* Use flwr\.serverapp\.strategy\.FedAvg,"),
        (legacy.FedProx(proximal_mu=0.1), r"Use flwr\.serverapp\.strategy\.FedProx,"),
        (OwnLegacyStrategy(), r"Use a subclass of flwr\.serverapp\.strategy\.Strategy"),
        (FedAvg, "the class FedAvg, but needs an instance"),
        ("FedAvg", "type str, but needs a strategy"),
    ],
)
def test_anything_but_a_message_api_strategy_is_refused_at_once(tmp_path, strategy, message):
    with pytest.raises(fedgauge.InputError, match=message):
        fedgauge.KeepCheckpoints(strategy, tmp_path / "kept")


@pytest.mark.parametrize("make", [FedAvg, lambda **how: FedProx(proximal_mu=0.1, **how), FedAdam])
def test_fedagree_in_five_lines(tmp_path, make):
    inner = make(fraction_evaluate=0.0)
    final = run(fedgauge.KeepCheckpoints(inner, tmp_path / "kept", client_key="partition-id"))[-1]
    data = {
        "id_data": X[1200:1500],
        "id_labels": Y[1200:1500],
        "ood_data": X[1500:],
        "ood_labels": Y[1500:],
    }
    fedgauge.write_predictions(tmp_path / "p.npz", tmp_path / "kept", predict, **data)
    results = fedgauge.estimate(tmp_path / "p.npz")

    np.testing.assert_allclose(
        predict(final, X), predict(run(make(fraction_evaluate=0.0))[-1], X), atol=1e-9
    )
    assert list(results.model.unique()) == ["0", "1", "2", "global"]
    full = making.pick(results, "full", "accuracy")
    assert full.truth == (predict(final, X[1500:]).argmax(axis=1) == Y[1500:]).mean()
    assert full.estimate == pytest.approx(full.truth, abs=0.15)
    with pytest.raises(fedgauge.InputError, match="holds checkpoints already"):
        fedgauge.KeepCheckpoints(FedAvg(), tmp_path / "kept")
