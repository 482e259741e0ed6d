"""Seeded splits that keep a patient's or lesion's cases together."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from fedgauge.records import IntArray

UNLABELLED = -1  # the label of a case whose outcome is unknown


class Split(IntEnum):
    """The use to which a case is put in a study."""

    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    UNUSED = 3  # a federation site's cases without an outcome
    OUTSIDE = 4  # the cases of a site outside the federation


def partition(
    labels: IntArray,
    groups: IntArray,
    shares: Sequence[float],
    seed: int,
    skew: float | None = None,
) -> IntArray:
    """Split cases at random into parts, stratified by class, and keep each group in one part.

    Parameters
    ----------
    labels, groups : ndarray of shape (n_cases,)
        Each case's class, and its patient or lesion. A group's class is its highest label.
    shares : sequence of float
        Each part's share of the cases. They sum to 1.
    seed : int
    skew : float, optional
        If given, each class's shares are drawn from a Dirichlet distribution with this
        concentration, and only the length of `shares` counts.

    Returns
    -------
    ndarray of shape (n_cases,)
        Each case's part, as a position in `shares`.
    """
    rng = np.random.default_rng(seed)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    group_label = np.full(len(sizes), UNLABELLED)
    np.maximum.at(group_label, group, labels)
    part = np.empty(len(sizes), dtype=np.int64)
    largest_class = np.unique(group_label, return_counts=True)[1].max(initial=0)
    if skew is None and largest_class * min(shares) < 1:
        # Classes this small would all round the same way and leave a part empty, so pool them.
        group_label[:] = 0
    for label in np.unique(group_label):
        members = rng.permutation(np.flatnonzero(group_label == label))
        wanted = np.asarray(shares) if skew is None else rng.dirichlet([skew] * len(shares))
        middles = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        part[members] = np.searchsorted(np.cumsum(wanted)[:-1], middles)
    return part[group]


def split_site(
    labels: IntArray, groups: IntArray, *, validation: float, test: float, seed: int
) -> IntArray:
    """Return each case's `Split` at a federation site, given the shares `validation` and `test`."""
    split = np.full(len(labels), Split.UNUSED, dtype=np.int64)
    known = labels != UNLABELLED
    split[known] = partition(
        labels[known], groups[known], [1 - validation - test, validation, test], seed
    )
    return split


def resample_classes(labels: IntArray, shares: np.ndarray, seed: int) -> IntArray:
    """Simulate label shift: return the rows of the largest subset with about these class shares."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(labels[labels != UNLABELLED], minlength=len(shares))
    usable = (counts > 0) & (shares > 0)
    if not usable.any():
        return np.empty(0, dtype=np.int64)
    wanted = np.rint(shares * (counts[usable] / shares[usable]).min()).astype(int)
    chosen = [rng.permutation(np.flatnonzero(labels == c))[:k] for c, k in enumerate(wanted)]
    return np.sort(np.concatenate(chosen))
