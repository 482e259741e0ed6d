"""Invented patients for examples. They are drawn from a release's aggregates, and from no row."""

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.inputs.tables.schema import Column
from fedgauge.records import FloatArray
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release

_LEVELS = (0.01, 0.25, 0.5, 0.75, 0.99)  # of the quantiles that a schema keeps
_LEAST_SHARE = 0.001  # for a category whose share is withheld or rounded to zero


def invented_patients(release: Release, count: int) -> pd.DataFrame:
    """Return `count` rows with each predictor of a federation's release, and no id or outcome.

    A Gaussian copula gives the columns about the correlations that the release describes.
    """
    predictor = FederatedPredictor(release)
    schema = predictor.schema
    relations = predictor.summary.relations
    normal = np.random.default_rng(0).standard_normal((count, len(schema.owner)))
    if relations is not None:
        # Rounded correlations need not form a valid matrix, so negative eigenvalues are dropped.
        values, vectors = np.linalg.eigh(relations.correlations)
        loadings = vectors * np.sqrt(np.maximum(values, 1e-6))
        normal = normal @ loadings.T / np.linalg.norm(loadings, axis=1)

    columns = {}
    for place, column in enumerate(schema.columns):
        draws = normal[:, schema.owner == place]
        if column.categories:
            shares = np.clip(np.nan_to_num(column.shares), _LEAST_SHARE, 1 - _LEAST_SHARE)
            chosen = (draws + special.ndtri(shares)).argmax(axis=1)
            columns[column.name] = np.array(column.categories)[chosen]
        else:
            columns[column.name] = _numbers(column, special.ndtr(draws[:, 0]))
    return pd.DataFrame(columns)


def _numbers(column: Column, levels: FloatArray) -> FloatArray:
    quantiles = np.array([column.low, *column.quartiles, column.high])
    known_levels = _LEVELS if column.quartiles else (_LEVELS[0], _LEVELS[-1])
    values = np.interp(levels, known_levels, quantiles)
    is_flag = (column.low, column.high) == (0, 1) and np.isin(quantiles, (0, 1)).all()
    if is_flag:
        return values.round()
    return np.array([float(f"{value:.3g}") for value in values])
