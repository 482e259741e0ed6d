"""Training OFA's autoencoder at one site."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from fedgauge.models.autoencoder.encoder import ENCODER_LAYERS, LEAK
from fedgauge.models.hardware import seeded
from fedgauge.records import Arrays, FloatArray, Json

_BATCH = 64
_ADAM: Json = {"lr": 0.001, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


def reconstruct(weights: dict[str, Tensor], values: Tensor) -> Tensor:
    for layer in range(2 * ENCODER_LAYERS):
        if layer % ENCODER_LAYERS:  # the input and the latent code pass as they are
            values = functional.leaky_relu(values, LEAK)
        values = functional.linear(values, weights[f"{layer}.weight"], weights[f"{layer}.bias"])
    return values.sigmoid()


def train_autoencoder(
    start: Arrays, scaled: FloatArray, epochs: int, seed: int
) -> tuple[Arrays, float]:
    """Adam on the mean squared error. Returns the weights and the last epoch's loss."""
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in start.items()}
    tensors = list(weights.values())
    means, squares = ([torch.zeros_like(tensor) for tensor in tensors] for _ in range(2))
    steps = [torch.zeros(()) for _ in tensors]
    rows, total = torch.tensor(scaled, dtype=torch.float32), 0.0
    with seeded(seed, threads=1):
        for _ in range(epochs):
            total = 0.0
            for batch in rows[torch.randperm(len(rows))].split(_BATCH):  # type: ignore[no-untyped-call]
                loss = functional.mse_loss(reconstruct(weights, batch), batch)
                gradients = list(torch.autograd.grad(loss, tensors))
                with torch.no_grad():  # torch's Adam class would import its compiler, for seconds
                    adam(tensors, gradients, means, squares, [], steps, **_ADAM)
                total += loss.item() * len(batch)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}, total / len(rows)
