"""Training OFA's autoencoder at one site."""

import torch
from torch import Tensor
from torch.nn import functional

from fedgauge.estimators.risk.profile import ENCODER_LAYERS, LEAK
from fedgauge.models.hardware import seeded
from fedgauge.records import Arrays, FloatArray

_BATCH_SIZE = 64
_LEARNING_RATE = 0.001  # Adam's default


def reconstruct(weights: dict[str, Tensor], values: Tensor) -> Tensor:
    """Encode and decode rows of values in [0, 1], and return the reconstructed rows."""
    for layer in range(2 * ENCODER_LAYERS):
        if layer % ENCODER_LAYERS:  # no activation on the input or on the latent code
            values = functional.leaky_relu(values, LEAK)
        values = functional.linear(values, weights[f"{layer}.weight"], weights[f"{layer}.bias"])
    return values.sigmoid()


def train_autoencoder(
    start: Arrays, scaled: FloatArray, epochs: int, seed: int
) -> tuple[Arrays, float]:
    """Minimise the mean squared reconstruction error with Adam.

    Parameters
    ----------
    start : dict of ndarray
        The weights to start from.
    scaled : ndarray of shape (n_rows, n_inputs)
        The training rows, scaled to [0, 1].
    epochs, seed : int
        The number of passes over the rows, and the seed of their order.

    Returns
    -------
    weights : dict of ndarray
    loss : float
        The mean loss in the last epoch.
    """
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in start.items()}
    optimiser = torch.optim.Adam(weights.values(), lr=_LEARNING_RATE, fused=True)
    rows = torch.tensor(scaled, dtype=torch.float32)
    total = 0.0
    with seeded(seed, threads=1):
        for _ in range(epochs):
            total = 0.0
            for batch in rows[torch.randperm(len(rows))].split(_BATCH_SIZE):  # type: ignore[no-untyped-call]
                loss = functional.mse_loss(reconstruct(weights, batch), batch)
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                total += loss.item() * len(batch)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}, total / len(rows)
