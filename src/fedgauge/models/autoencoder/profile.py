"""A site's OFA profile: its predictors in aggregate, through the federation's encoder."""

import numpy as np

from fedgauge.estimators.risk.ofa import Profile
from fedgauge.inputs.tables.column_summary import rounded
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.autoencoder.encoder import latent
from fedgauge.records import Arrays, FloatArray


def site_profile(
    features: FloatArray, schema: TableSchema, encoder: Arrays, min_cell: int
) -> Profile:
    n, inputs = features.shape
    quartiles, missing = np.full(inputs, np.nan), np.empty(inputs)
    for index, column in enumerate(features.T):
        observed = column[~np.isnan(column)]
        missing[index] = 1 - len(observed) / n
        if len(observed) >= min_cell:
            quartiles[index] = _upper_quartile(observed)
    total = sum(latent(encoder, block).sum(axis=0) for _, block in schema.scaled_blocks(features))
    return Profile(
        missing=missing[np.unique(schema.owner, return_index=True)[1]],
        upper_quartiles=rounded(schema.unit_scale(quartiles)),
        centroid=np.asarray(total) / n,
    )


def _upper_quartile(values: FloatArray) -> float:
    """NumPy's default percentile, without its overhead on each of many small columns."""
    place = 0.75 * (len(values) - 1)
    below = int(place)
    values.partition(below)
    above = values[below + 1 :].min() if below + 1 < len(values) else values[below]
    return float(values[below] + (place - below) * (above - values[below]))
