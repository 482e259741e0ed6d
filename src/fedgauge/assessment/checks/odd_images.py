"""Finding the few images that are unlike the rest of their site's images.

Each image is compared with the site's own majority, and not with the training data. A different
scanner or population therefore raises no alarm. All distances are squared Mahalanobis distances
between thumbnails.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fedgauge.records import BoolArray, FloatArray

Distance: TypeAlias = Callable[[FloatArray], FloatArray]

FEWEST_IMAGES = 30  # with fewer, the majority is too uncertain to compare with
_MOST_FITTED = 2000  # images from which the majority is estimated, to bound the time
_ITERATIONS = 3

# These values are heuristic. tests/assessment/test_image_verdicts.py tests them on real X-rays.
_MAJORITY = 0.6  # the share of the images that are assumed to be sound
_TYPICAL_QUANTILE = 0.4  # of all distances; it is the unit of the next three
_ODD = 2.2  # beyond this distance an image may be inverted or rotated
_ADMITTED = 4.0  # within this distance an image joins the majority when that is refitted
_OTHER_KIND = 9.0  # beyond this distance an image is of another kind
_CORRECTED = 0.38  # undoing a fault must shrink the distance to less than this share
_RIDGE = 0.05  # added to the covariance, as a share of the mean variance
_TINT_WEIGHT = 4  # of the whole image's tint, relative to one cell's brightness


def odd_images(thumbnails: FloatArray) -> dict[str, BoolArray]:
    """Find the images that are inverted, rotated, or of another kind than the majority.

    An image counts as inverted or rotated if it is far from the majority, and is near the majority
    once the inversion or rotation is undone.

    Parameters
    ----------
    thumbnails : ndarray of shape (n_images, side, side, 3)
        Intensities on [0, 1].

    Returns
    -------
    dict of str to ndarray of bool
        A mask for each of "inverted", "rotated" and "other_kind". The dict is empty if there are
        fewer than `FEWEST_IMAGES` images.
    """
    if len(thumbnails) < FEWEST_IMAGES:
        return {}
    step = len(thumbnails) // _MOST_FITTED + 1
    distance = _distance_from_majority(thumbnails[::step])
    distances = distance(thumbnails)
    typical = np.quantile(distances, _TYPICAL_QUANTILE)
    unexplained = distances > _ODD * typical

    found = {}
    for kind, corrections in (("inverted", _inversions), ("rotated", _rotations)):
        corrected = np.full(len(distances), np.inf)
        if unexplained.any():
            candidates = corrections(thumbnails[unexplained])
            corrected[unexplained] = np.min([distance(images) for images in candidates], axis=0)
        found[kind] = (corrected < _CORRECTED * distances) & (corrected < 2 * _ODD * typical)
        unexplained &= ~found[kind]

    # Grow the majority. It absorbs a class that shades into it, but not another kind of image.
    for _ in range(_ITERATIONS):
        admitted = distances[::step] <= _ADMITTED * typical
        distances = _distance_from(thumbnails[::step][admitted])(thumbnails)
        typical = np.quantile(distances, _TYPICAL_QUANTILE)
    other_kind = unexplained & (distances > _OTHER_KIND * typical)
    if other_kind.sum() <= 2:  # so few may be the tail of a class, unless they are much further
        other_kind &= distances > 3 * _OTHER_KIND * typical
    return found | {"other_kind": other_kind}


def _inversions(thumbnails: FloatArray) -> list[FloatArray]:
    return [1 - thumbnails]


def _rotations(thumbnails: FloatArray) -> list[FloatArray]:
    return [np.rot90(thumbnails, turns, axes=(1, 2)) for turns in (1, 2, 3)]


def _features(thumbnails: FloatArray) -> FloatArray:
    """Each cell's brightness, and the whole image's tint."""
    grey = thumbnails.mean(axis=3)
    tint = thumbnails.mean(axis=(1, 2)) - grey.mean(axis=(1, 2))[:, None]
    return np.column_stack([grey.reshape(len(grey), -1), _TINT_WEIGHT * tint]).astype(float)


def _distance_from_majority(thumbnails: FloatArray) -> Distance:
    """The distance from the most compact majority of the images, found by Rousseeuw's C-steps."""
    points = _features(thumbnails)
    distances = np.square(points - np.median(points, axis=0)).sum(axis=1)
    for _ in range(_ITERATIONS):
        nearest = np.argsort(distances)[: int(_MAJORITY * len(points))]
        distance = _distance_from(thumbnails[nearest])
        distances = distance(thumbnails)
    return distance


def _distance_from(thumbnails: FloatArray) -> Distance:
    """The distance from these images. The fewer they are, the larger the covariance's ridge."""
    points = _features(thumbnails)
    n_images, n_features = points.shape
    mean = points.mean(axis=0)
    covariance = np.cov(points.T)
    ridge = (_RIDGE + n_features / n_images) * np.trace(covariance) / n_features + 1e-5
    precision = np.linalg.inv(covariance + ridge * np.eye(n_features))

    def distance(images: FloatArray) -> FloatArray:
        centred = _features(images) - mean
        return np.asarray((centred @ precision * centred).sum(axis=1))

    return distance
