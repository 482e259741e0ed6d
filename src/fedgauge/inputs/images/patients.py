"""Deciding which images belong to the same patient."""

import numpy as np
import pandas as pd
from scipy import sparse

from fedgauge.records import IntArray


def numbered(ids: pd.Series) -> IntArray:
    """Give equal ids the same number. Each empty id gets a number of its own."""
    numbers = ids.factorize()[0]
    return np.where((ids == "").to_numpy(), len(ids) + np.arange(len(ids)), numbers)


def merged(*groupings: IntArray) -> IntArray:
    """Combine several ways of grouping the same images into one.

    Parameters
    ----------
    *groupings : ndarray of shape (n_images,)
        In each, images with the same number belong to one patient.

    Returns
    -------
    ndarray of shape (n_images,)
        A patient number for each image, from 0 in order of first appearance. Two images have the
        same number if any grouping links them, directly or through other images.
    """
    n = len(groupings[0])
    first_of_group = []
    for grouping in groupings:
        _, first, group = np.unique(grouping, return_index=True, return_inverse=True)
        first_of_group.append(first[group])
    images = np.tile(np.arange(n), len(groupings))
    edges = (images, np.concatenate(first_of_group))
    links = sparse.coo_array((np.ones(len(images)), edges), shape=(n, n))
    components = sparse.csgraph.connected_components(links, directed=False)[1]
    return np.asarray(components, dtype=np.int64)
