"""What other sites say about the next one: a random-effects model, integrated on a grid."""

import numpy as np

from fedgauge.records import FloatArray, Record

_STEPS = np.linspace(0.02, 6, 150)  # the spread between sites, in units of its prior scale
_FAR_CHANCE, _FAR_SCALES = 0.2, 2.0  # outside sites may all differ from the federation alike
_FEDERATION_WORTH = 5  # its own sites are draws from the same population


class Prediction(Record):
    mean: float
    variance: float


def predict_new_site(
    offsets: FloatArray, variances: FloatArray, own_error: float, scale: float
) -> Prediction:
    """The offset to expect at a new site, from those measured at others with known variances.

    Their common mean is near zero, within the federation's `own_error`, or else is far from it.
    Their spread has a half-normal prior of the given `scale`. With no sites, the priors speak.
    """
    spread = (scale * _STEPS) ** 2
    prior = np.array([[own_error**2], [own_error**2 + (_FAR_SCALES * scale) ** 2]])
    prior = prior + spread / _FEDERATION_WORTH
    weights = 1 / (spread[:, None] + variances)
    precision, total = weights.sum(axis=1) + 1 / prior, weights @ offsets
    misfit = weights @ offsets**2 - total**2 / precision
    log_mass = (np.log(weights).sum(axis=1) - np.log(prior * precision) - misfit - _STEPS**2) / 2
    log_mass += np.log([[1 - _FAR_CHANCE], [_FAR_CHANCE]])
    mass = np.exp(log_mass - log_mass.max())
    mass /= mass.sum()
    means = total / precision
    mean = float((mass * means).sum())
    return Prediction(
        mean=mean, variance=float((mass * (spread + 1 / precision + (means - mean) ** 2)).sum())
    )
