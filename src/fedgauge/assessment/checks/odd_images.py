"""Finding the few images that are unlike the rest of their site.

The site's own majority is the standard, so another scanner or population raises no alarm.
"""

from collections.abc import Callable

import numpy as np

from fedgauge.records import BoolArray, FloatArray

FEWEST_IMAGES = 30
_CORE, _MOST_FITTED, _RIDGE = 0.6, 2000, 0.05
_ODD, _MENDED, _ALIEN = 2.2, 0.38, 9.0  # squared distances: to the median's, and after to before

_TAKEN_IN = 4.0  # likewise
_UNDOING: dict[str, list[Callable[[FloatArray], FloatArray]]] = {
    "inverted": [lambda small: 1 - small],
    "rotated": [lambda small, k=k: np.rot90(small, k, axes=(1, 2)) for k in (1, 2, 3)],  # type: ignore[misc]
}


def odd_images(thumbnails: FloatArray) -> dict[str, BoolArray]:
    """Which of these NHWC images on [0, 1] are inverted, rotated, or of another kind.

    An image is inverted or rotated if it is far from the majority, and near once that is undone.
    """
    if len(thumbnails) < FEWEST_IMAGES:
        return {}
    step = len(thumbnails) // _MOST_FITTED + 1
    distance = _distance_from_majority(thumbnails[::step])
    own = distance(thumbnails)
    usual, found = np.quantile(own, _CORE / 2 + 0.1), {}
    left = own > _ODD * usual
    for kind, undoings in _UNDOING.items():
        mended = np.full(len(own), np.inf)
        if left.any():
            mended[left] = np.min([distance(undo(thumbnails[left])) for undo in undoings], axis=0)
        found[kind] = (mended < _MENDED * own) & (mended < 2 * _ODD * usual)
        left &= ~found[kind]
    for _ in range(3):  # a class that shades into the majority is taken in, and another kind is not
        own = _distance_from(thumbnails[::step][own[::step] <= _TAKEN_IN * usual])(thumbnails)
        usual = np.quantile(own, _CORE / 2 + 0.1)
    alien = left & (own > _ALIEN * usual)  # of which one or two may be the tail of a class
    return found | {"other_kind": alien if alien.sum() > 2 else alien & (own > 3 * _ALIEN * usual)}


def _features(thumbnails: FloatArray) -> FloatArray:
    """Each cell's brightness, and the whole image's tint."""
    grey = thumbnails.mean(axis=3)
    tint = thumbnails.mean(axis=(1, 2)) - grey.mean(axis=(1, 2))[:, None]
    return np.column_stack([grey.reshape(len(grey), -1), 4 * tint]).astype(float)


def _distance_from_majority(thumbnails: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """From the tightest majority, which Rousseeuw's C-steps find."""
    points = _features(thumbnails)
    apart = np.square(points - np.median(points, axis=0)).sum(axis=1)
    for _ in range(3):
        distance = _distance_from(thumbnails[np.argsort(apart)[: int(_CORE * len(points))]])
        apart = distance(thumbnails)
    return distance


def _distance_from(thumbnails: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """The squared Mahalanobis distance, with a ridge that grows as the images get fewer."""
    points = _features(thumbnails)
    mean, covariance, width = points.mean(axis=0), np.cov(points.T), points.shape[1]
    ridge = (_RIDGE + width / len(points)) * np.trace(covariance) / width + 1e-5
    precision = np.linalg.inv(covariance + ridge * np.eye(width))

    def distance(images: FloatArray) -> FloatArray:
        centred = _features(images) - mean
        return np.asarray((centred @ precision * centred).sum(axis=1))

    return distance
