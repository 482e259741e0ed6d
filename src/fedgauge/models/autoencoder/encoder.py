"""The autoencoder's weights, and its encoder in NumPy, so that assessing a table needs no torch."""

from itertools import pairwise

import numpy as np

from fedgauge.records import Arrays, FloatArray

HIDDEN = (16, 32)
LEAK = 0.01
ENCODER_LAYERS = len(HIDDEN) + 1


def initial_autoencoder(inputs: int, latent: int, seed: int) -> Arrays:
    """Seeded weights, drawn as torch draws a linear layer's."""
    rng, weights = np.random.default_rng(seed), {}
    widths = [inputs, *HIDDEN, latent, *reversed(HIDDEN), inputs]
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
        for name, shape in (("weight", (fan_out, fan_in)), ("bias", (fan_out,))):
            weights[f"{layer}.{name}"] = (rng.uniform(-1, 1, shape) / fan_in**0.5).astype(
                np.float32
            )
    return weights


def encoder_of(weights: Arrays) -> Arrays:
    return {name: array for name, array in weights.items() if int(name[0]) < ENCODER_LAYERS}


def latent(weights: Arrays, scaled: FloatArray) -> FloatArray:
    values = scaled
    for layer in range(ENCODER_LAYERS):
        values = np.maximum(values, LEAK * values) if layer else values
        values = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
    return values
