"""Simple measurements of a site's images, taken in one pass before any network runs."""

import copy
import hashlib
from collections import Counter

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ImageSource, conform
from fedgauge.inputs.images.schema import centre_contrast
from fedgauge.progress import progress
from fedgauge.records import IntArray


class ImageTraits:
    """What the data checks need to know about each image of `source`.

    Attributes
    ----------
    readable : ndarray of bool
        For each image of the source, whether it could be decoded. The other arrays have one
        value for each readable image.
    errors : dict of int to str
        Why each unreadable image could not be decoded, by its row in the source.
    n, distinct : int
        The number of readable images, and the number of different ones among them.
    sizes : Counter
        How many images have each (height, width).
    brightness, contrast : ndarray
        The mean intensity, and how much brighter the centre is than the whole, both on [0, 1].
    spread, colour : ndarray
        The standard deviation of the intensity, and the mean distance from grey, in grey levels.
    thumbnails : ndarray of shape (n, 8, 8, 3)
    """

    def __init__(self, source: ImageSource) -> None:
        self.readable = np.zeros(len(source), dtype=bool)
        self.errors: dict[int, str] = {}
        self._sizes: list[tuple[int, int]] = []
        self._digests: list[bytes] = []
        traits = np.zeros((len(source), 4))
        thumbnails = np.zeros((len(source), 8, 8, 3), dtype=np.uint8)
        for row in progress(range(len(source)), "checking images"):
            try:
                original = source.original(row)
            except InputError as error:
                self.errors[row] = str(error)
                continue
            self.readable[row] = True
            self._sizes.append((original.shape[0], original.shape[1]))
            self._digests.append(hashlib.blake2b(original.tobytes(), digest_size=12).digest())
            small = conform(original, (32, 32, 3)).astype(np.float32)
            colour = np.abs(small - small.mean(axis=2, keepdims=True)).mean()
            contrast = centre_contrast(small[None])[0]
            spread = small.std(axis=(0, 1)).max()
            traits[row] = small.mean() / 255, contrast / 255, spread, colour
            thumbnails[row] = small.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).round()
        self._set_arrays(traits[self.readable], thumbnails[self.readable])

    def _set_arrays(self, traits: np.ndarray, thumbnails: np.ndarray) -> None:
        self._traits = traits
        self.thumbnails = thumbnails
        self.sizes = Counter(self._sizes)
        self.n = len(traits)
        self.distinct = len(set(self._digests))
        self.brightness, self.contrast, self.spread, self.colour = traits.T

    def originals(self) -> IntArray:
        """For each readable image, the position of the first image with exactly the same pixels.

        An image of one flat colour is not a copy of another: different patients have such frames.
        """
        first: dict[bytes, int] = {}
        found = [first.setdefault(digest, row) for row, digest in enumerate(self._digests)]
        return np.where(self.spread == 0, np.arange(self.n), found)

    def of_rows(self, rows: IntArray) -> "ImageTraits":
        """The traits of a subset. `rows` are positions among the readable images."""
        subset = copy.copy(self)
        subset.readable = np.ones(len(rows), dtype=bool)
        subset.errors = {}
        subset._sizes = [self._sizes[row] for row in rows]
        subset._digests = [self._digests[row] for row in rows]
        subset._set_arrays(self._traits[rows], self.thumbnails[rows])
        return subset
