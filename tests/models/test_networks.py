import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from fedgauge import InputError
from fedgauge.estimators.risk.profile import latent
from fedgauge.federation.fedavg import FedAvg
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models import hardware
from fedgauge.models.autoencoder import training as autoencoder
from fedgauge.models.autoencoder import weights as encoder
from fedgauge.models.networks import runner
from fedgauge.models.networks.architectures import NETWORKS
from fedgauge.models.networks.blueprints import build_network
from fedgauge.models.networks.classifier import Classifier
from fedgauge.models.networks.weights import (
    initial_weights,
    load_weights,
    weights_of,
)
from fedgauge.parameters.groups import Network
from tests import making


def schema(classes=10, channels=1):
    size = {"height": 8, "width": 8, "channels": channels, "original": (8, 8, channels)}
    return ImageSchema(
        class_names=list(map(str, range(classes))),
        mean=[0.3] * channels,
        std=[0.4] * channels,
        contrast=0,
        **size,
    )


def linear(classes, channels):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64 * channels, classes))


def trained(seed=0, **settings):
    arrays, network = making.digit_arrays(), Network(**settings)
    start = initial_weights(network.network, schema(), 0, None)
    weights, _ = Classifier(schema(), network).train(
        start, ArrayImages(arrays["images"]), np.arange(256), arrays["labels"][:256], seed
    )
    return start, weights


@pytest.mark.parametrize(
    ("name", "classes", "count"),
    [
        ("resnet18_imagenet", 1000, 11_689_512),
        ("resnet18", 10, 11_173_962),
        ("slim_resnet18", 10, 1_094_750),
    ],
)
def test_networks_have_their_published_sizes(name, classes, count):
    network = NETWORKS[name](classes, 3)
    assert sum(p.numel() for p in network.parameters()) == count
    assert network.eval()(torch.zeros(1, 3, 16, 16)).shape == (1, classes)


@pytest.mark.parametrize(("momentum", "decay", "mu"), [(0.9, 0, 0), (0, 0.1, 0), (0.5, 0.1, 8)])
def test_training_is_that_of_a_plain_loop(momentum, decay, mu):
    start, weights = trained(
        batch_size=256, local_epochs=3, momentum=momentum, weight_decay=decay, proximal_mu=mu
    )
    network, arrays = build_network("small", schema()), making.digit_arrays()
    load_weights(network, start)
    inputs = (torch.tensor(arrays["images"][:256]).permute(0, 3, 1, 2) / 255 - 0.3) / 0.4
    optimiser = torch.optim.SGD(network.parameters(), 0.02, momentum, weight_decay=decay)
    for _ in range(3):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            network(inputs), torch.tensor(arrays["labels"][:256])
        )
        moves = (p - torch.tensor(start[name]) for name, p in network.named_parameters())
        (loss + mu / 2 * sum(move.square().sum() for move in moves)).backward()
        optimiser.step()
    for name, tensor in network.state_dict().items():
        np.testing.assert_allclose(weights[name], tensor, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "classes", "cases", "checkpoints"),
    [
        ("small", 2, 1, 1),
        ("small", 1000, 67, 3),
        ("slim_resnet18", 3, 301, 5),
        ("resnet18_imagenet", 7, 9, 1),
        ("tests.models.test_networks:linear", 2, 259, 2),
    ],
)
def test_logits_are_those_of_a_plain_pass(name, classes, cases, checkpoints, monkeypatch):
    """Folded BatchNorm, blocks of images and groups of checkpoints change nothing."""
    monkeypatch.setattr(runner, "_HELD_BYTES", 8000)
    rng, own = np.random.default_rng(cases), schema(classes)
    images = rng.integers(256, size=(cases + 5, 8, 8, 1), dtype=np.uint8)
    rows = rng.permutation(len(images))[:cases]
    inputs = (torch.tensor(images).permute(0, 3, 1, 2) / 255 - 0.3) / 0.4
    network, kept, plain = build_network(name, own), [], []
    for seed in range(checkpoints):
        load_weights(network, initial_weights(name, own, seed, None))
        with torch.no_grad():
            network.train()(inputs)  # so that BatchNorm's statistics are not the identity
            plain.append(network.eval()(inputs[rows]))
        kept.append(weights_of(network))
    tuned = Classifier(own, Network(network=name, device="cpu")).outputs(
        range(checkpoints), kept.__getitem__, ArrayImages(images), rows
    )
    np.testing.assert_allclose(list(tuned), plain, atol=1e-4)


@pytest.mark.parametrize(
    ("precision", "gpu", "chosen"),
    [
        (None, True, "cuda, bfloat16"),
        (None, False, "cpu, float32"),
        ("float32", True, "cuda, float32"),
        ("auto", False, "cpu, bfloat16"),
    ],
)
def test_a_gpu_gets_mixed_precision_unless_told_otherwise(precision, gpu, chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda emulated: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    assert str(hardware.choose_hardware(Network(precision=precision))) == chosen


def test_fedavg_weighs_sites_and_keeps_batchnorms_types():
    start, one = trained(0)
    _, other = trained(1, batch_size=16)
    merged = FedAvg().merge(start, [one, other], [0.25, 0.75])
    assert {name: (a.dtype, a.shape) for name, a in merged.items()} == {
        name: (a.dtype, a.shape) for name, a in start.items()
    }
    assert merged["1.num_batches_tracked"] == 14
    np.testing.assert_allclose(
        merged["0.weight"], 0.25 * one["0.weight"] + 0.75 * other["0.weight"], atol=1e-7
    )


def test_fedprox_stays_nearer_the_global_model():
    moved = [
        np.linalg.norm(w["0.weight"] - s["0.weight"])
        for s, w in (trained(), trained(proximal_mu=5.0))
    ]
    assert moved[1] < 0.7 * moved[0]


def test_mixed_precision_returns_float32_weights_near_the_plain_ones():
    plain, mixed = (
        trained(precision=name, batch_size=256)[1]["0.weight"] for name in ("float32", "bfloat16")
    )
    assert mixed.dtype == np.float32
    assert 0 < np.abs(plain - mixed).max() < 0.01


def test_a_users_network_by_import_path():
    assert trained(network="tests.models.test_networks:linear")[1]["1.weight"].shape == (10, 64)
    for name, message in (
        ("resnet81", 'Did you mean "resnet18"'),
        ("nowhere:net", "cannot be imported"),
    ):
        with pytest.raises(InputError, match=message):
            build_network(name, schema())


def test_initial_weights_load_but_for_the_head(tmp_path):
    given = NETWORKS["small"](1000, 3).state_dict()
    save_file(given, tmp_path / "start.safetensors")
    weights = initial_weights("small", schema(), 0, str(tmp_path / "start.safetensors"))
    np.testing.assert_allclose(weights["0.weight"], given["0.weight"].sum(1, keepdim=True))
    np.testing.assert_array_equal(weights["4.weight"], given["4.weight"])
    with pytest.raises(InputError, match="do not fit"):
        initial_weights("slim_resnet18", schema(), 0, str(tmp_path / "start.safetensors"))
    with pytest.raises(InputError, match="no such file"):
        initial_weights("small", schema(), 0, "weights/start.safetensors")


@pytest.mark.long
def test_imagenet_weights_from_hugging_face():
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = initial_weights("resnet18_imagenet", schema(1000, 3), 0, "timm/resnet18.a1_in1k")
    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    assert weights.keys() == published.keys()
    assert all((weights[name] == array).all() for name, array in published.items())


def test_the_autoencoder_is_trained_as_by_torchs_adam():
    rows = torch.tensor(np.random.default_rng(0).random((33, 5), dtype=np.float32))
    start = encoder.initial_autoencoder(5, 6, seed=0)
    plain = {name: torch.tensor(array, requires_grad=True) for name, array in start.items()}
    optimiser = torch.optim.Adam(plain.values())
    for _ in range(4):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(autoencoder.reconstruct(plain, rows), rows).backward()
        optimiser.step()
    for name, array in autoencoder.train_autoencoder(start, rows.numpy(), 4, seed=0)[0].items():
        np.testing.assert_allclose(array, plain[name].detach(), atol=1e-5)


def test_the_autoencoder_learns_and_numpy_encodes_as_torch_does():
    rows = np.random.default_rng(0).random((300, 1)).repeat(5, axis=1).astype(np.float32)
    start = encoder.initial_autoencoder(5, 6, seed=0)
    weights, loss = autoencoder.train_autoencoder(start, rows, epochs=25, seed=0)
    assert loss < rows.var() / 4
    layers = [torch.nn.Linear(5, 16), torch.nn.Linear(16, 32), torch.nn.Linear(32, 6)]
    torch.nn.Sequential(*layers).load_state_dict(
        {k: torch.tensor(v) for k, v in encoder.encoder_of(weights).items()}
    )
    plain = torch.nn.Sequential(
        layers[0], torch.nn.LeakyReLU(), layers[1], torch.nn.LeakyReLU(), layers[2]
    )
    np.testing.assert_allclose(latent(weights, rows), plain(torch.tensor(rows)).detach(), atol=1e-5)
