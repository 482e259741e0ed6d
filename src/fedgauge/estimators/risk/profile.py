"""A site's OFA profile: its predictors in aggregate, and through the federation's encoder."""

import numpy as np

from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.ofa import Profile
from fedgauge.records import Arrays, FloatArray
from fedgauge.scores import Covariates

ENCODER_LAYERS, LEAK = 3, 0.01


def site_profile(covariates: Covariates, encoder: Arrays, min_cell: int) -> Profile:
    n, inputs = covariates.values.shape
    quartiles, missing = np.full(inputs, np.nan), np.empty(inputs)
    for index, column in enumerate(covariates.values.T):
        observed = column[~np.isnan(column)]
        missing[index] = 1 - len(observed) / n
        if len(observed) >= min_cell:
            quartiles[index] = _upper_quartile(observed)
    total = sum(latent(encoder, block).sum(axis=0) for _, block in covariates.blocks())
    return Profile(
        missing=missing[np.unique(covariates.column, return_index=True)[1]],
        upper_quartiles=rounded(covariates.unit_scale(quartiles)),
        centroid=np.asarray(total) / n,
    )


def latent(encoder: Arrays, scaled: FloatArray) -> FloatArray:
    """The encoder's forward pass in NumPy, so that assessing a table needs no torch."""
    values = scaled
    for layer in range(ENCODER_LAYERS):
        values = np.maximum(values, LEAK * values) if layer else values
        values = values @ encoder[f"{layer}.weight"].T + encoder[f"{layer}.bias"]
    return values


def _upper_quartile(values: FloatArray) -> float:
    """NumPy's default percentile, without its overhead on each of many small columns."""
    place = 0.75 * (len(values) - 1)
    below = int(place)
    values.partition(below)
    above = values[below + 1 :].min() if below + 1 < len(values) else values[below]
    return float(values[below] + (place - below) * (above - values[below]))
