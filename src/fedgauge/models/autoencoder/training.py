"""Training OFA's autoencoder at one site."""

import torch
from torch import Tensor
from torch.nn import functional

from fedgauge.estimators.risk.profile import ENCODER_LAYERS, LEAK
from fedgauge.models.hardware import seeded
from fedgauge.records import Arrays, FloatArray

_BATCH = 64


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
    optimiser = torch.optim.Adam(weights.values(), lr=0.001, fused=True)
    rows, total = torch.tensor(scaled, dtype=torch.float32), 0.0
    with seeded(seed, threads=1):
        for _ in range(epochs):
            total = 0.0
            for batch in rows[torch.randperm(len(rows))].split(_BATCH):  # type: ignore[no-untyped-call]
                loss = functional.mse_loss(reconstruct(weights, batch), batch)
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                total += loss.item() * len(batch)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}, total / len(rows)
