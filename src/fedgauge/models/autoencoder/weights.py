"""The autoencoder's weights, without torch."""

from itertools import pairwise

import numpy as np

from fedgauge.estimators.risk.profile import ENCODER_LAYERS
from fedgauge.records import Arrays

HIDDEN = (16, 32)


def initial_autoencoder(inputs: int, latent: int, seed: int) -> Arrays:
    """Seeded weights, drawn as torch draws a linear layer's."""
    rng, weights = np.random.default_rng(seed), {}
    widths = [inputs, *HIDDEN, latent, *reversed(HIDDEN), inputs]
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
        for name, shape in (("weight", (fan_out, fan_in)), ("bias", (fan_out,))):
            drawn = rng.uniform(-1, 1, shape) / fan_in**0.5
            weights[f"{layer}.{name}"] = drawn.astype(np.float32)
    return weights


def encoder_of(weights: Arrays) -> Arrays:
    return {name: array for name, array in weights.items() if int(name[0]) < ENCODER_LAYERS}
