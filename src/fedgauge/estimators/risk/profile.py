"""The summary of a site's predictors on which OFA measures distances between sites."""

import numpy as np

from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.ofa import Profile
from fedgauge.records import Arrays, FloatArray
from fedgauge.scores import Covariates

ENCODER_LAYERS = 3  # as in the paper: two hidden layers and the latent code
LEAK = 0.01  # the negative slope of the leaky ReLU; this is torch's default


def site_profile(covariates: Covariates, encoder: Arrays, min_cell: int) -> Profile:
    """Summarise a site's predictors for OFA. It uses no label.

    Parameters
    ----------
    covariates : Covariates
        The site's patients.
    encoder : dict of ndarray
        The weights of the encoder half of the federation's autoencoder.
    min_cell : int
        An input with fewer observed values than this gets no quartile.

    Returns
    -------
    Profile
    """
    n_patients, n_inputs = covariates.values.shape
    missing = np.empty(n_inputs)
    quartiles = np.full(n_inputs, np.nan)
    for index, values in enumerate(covariates.values.T):
        observed = values[~np.isnan(values)]
        missing[index] = 1 - len(observed) / n_patients
        if len(observed) >= min_cell:
            quartiles[index] = _upper_quartile(observed)

    # A categorical column has several inputs, which are all missing together.
    _, first_input_of_column = np.unique(covariates.column, return_index=True)
    latent_sum = sum(latent(encoder, block).sum(axis=0) for _, block in covariates.blocks())
    return Profile(
        missing=missing[first_input_of_column],
        upper_quartiles=rounded(covariates.unit_scale(quartiles)),
        centroid=np.asarray(latent_sum) / n_patients,
    )


def latent(encoder: Arrays, scaled: FloatArray) -> FloatArray:
    """Encode (n_patients, n_inputs) predictors on the [0, 1] scale as (n_patients, n_latent).

    This is the encoder's forward pass in NumPy, so that assessing a table does not need torch.
    """
    values = scaled
    for layer in range(ENCODER_LAYERS):
        if layer > 0:
            values = np.maximum(values, LEAK * values)
        values = values @ encoder[f"{layer}.weight"].T + encoder[f"{layer}.bias"]
    return values


def _upper_quartile(values: FloatArray) -> float:
    """Compute `np.percentile(values, 75)` without its overhead. It reorders `values` in place."""
    position = 0.75 * (len(values) - 1)
    rank = int(position)
    values.partition(rank)
    below = values[rank]
    above = values[rank + 1 :].min() if rank + 1 < len(values) else below
    return float(below + (position - rank) * (above - below))
