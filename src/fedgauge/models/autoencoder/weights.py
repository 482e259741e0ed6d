"""The autoencoder's weights, without torch."""

from itertools import pairwise

import numpy as np

from fedgauge.estimators.risk.profile import ENCODER_LAYERS
from fedgauge.records import Arrays

HIDDEN = (16, 32)  # the widths of the encoder's hidden layers, which the decoder mirrors


def initial_autoencoder(inputs: int, latent: int, seed: int) -> Arrays:
    """Return random weights for `inputs` columns and a latent code of size `latent`.

    They have the distribution that torch gives a new linear layer, and are named as torch would
    name them: "0.weight", "0.bias" and so on.
    """
    rng = np.random.default_rng(seed)
    weights = {}
    widths = [inputs, *HIDDEN, latent, *reversed(HIDDEN), inputs]
    for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
        for name, shape in (("weight", (fan_out, fan_in)), ("bias", (fan_out,))):
            drawn = rng.uniform(-1, 1, shape) / fan_in**0.5
            weights[f"{layer}.{name}"] = drawn.astype(np.float32)
    return weights


def encoder_of(weights: Arrays) -> Arrays:
    """Return those of the autoencoder's weights that belong to the encoder."""
    return {name: array for name, array in weights.items() if int(name[0]) < ENCODER_LAYERS}
