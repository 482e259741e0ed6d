"""Seeded splits that keep a patient's or lesion's cases together."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from fedgauge.records import IntArray

UNLABELLED = -1


class Split(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    UNUSED = 3  # a federation site's cases without an outcome
    OUTSIDE = 4


def partition(
    labels: IntArray,
    groups: IntArray,
    shares: Sequence[float],
    seed: int,
    skew: float | None = None,
) -> IntArray:
    """Put whole groups into parts of the given shares, class by class; return each case's part.

    With `skew`, each class's shares are drawn from a Dirichlet of that concentration instead.
    """
    rng = np.random.default_rng(seed)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    group_label = np.full(len(sizes), UNLABELLED)
    np.maximum.at(group_label, group, labels)
    part = np.empty(len(sizes), dtype=np.int64)
    if (
        skew is None
        and np.unique(group_label, return_counts=True)[1].max(initial=0) * min(shares) < 1
    ):
        group_label[:] = 0  # classes this small would all round the same way, and starve a part
    for label in np.unique(group_label):
        members = rng.permutation(np.flatnonzero(group_label == label))
        wanted = np.asarray(shares) if skew is None else rng.dirichlet([skew] * len(shares))
        middles = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        part[members] = np.searchsorted(np.cumsum(wanted)[:-1], middles)
    return part[group]


def split_site(
    labels: IntArray, groups: IntArray, *, validation: float, test: float, seed: int
) -> IntArray:
    """Each case's `Split` at a federation site."""
    split = np.full(len(labels), Split.UNUSED, dtype=np.int64)
    known = labels != UNLABELLED
    split[known] = partition(
        labels[known], groups[known], [1 - validation - test, validation, test], seed
    )
    return split


def resample_classes(labels: IntArray, shares: np.ndarray, seed: int) -> IntArray:
    """The largest subset whose classes have about the given shares. It reads the labels."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(labels[labels != UNLABELLED], minlength=len(shares))
    usable = (counts > 0) & (shares > 0)
    if not usable.any():
        return np.empty(0, dtype=np.int64)
    wanted = np.rint(shares * (counts[usable] / shares[usable]).min()).astype(int)
    chosen = [rng.permutation(np.flatnonzero(labels == c))[:k] for c, k in enumerate(wanted)]
    return np.sort(np.concatenate(chosen))
