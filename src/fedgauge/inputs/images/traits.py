"""What can be seen of a site's images in one pass over the files, before any network runs."""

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
    """`readable` has a value for each file, and the other arrays for each readable one."""

    def __init__(self, source: ImageSource) -> None:
        self.readable = np.zeros(len(source), dtype=bool)
        traits, self._sizes, self._digests = np.zeros((len(source), 4)), [], []
        thumbnails = np.zeros((len(source), 8, 8, 3), dtype=np.uint8)
        for row in progress(range(len(source)), "checking images"):
            try:
                original = source.original(row)
            except InputError:
                continue
            self.readable[row] = True
            self._sizes.append((original.shape[0], original.shape[1]))
            self._digests.append(hashlib.blake2b(original.tobytes(), digest_size=12).digest())
            small = conform(original, (32, 32, 3)).astype(np.float32)
            colour = np.abs(small - small.mean(axis=2, keepdims=True)).mean()
            contrast, spread = centre_contrast(small[None])[0], small.std(axis=(0, 1)).max()
            traits[row] = small.mean() / 255, contrast / 255, spread, colour
            thumbnails[row] = small.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).round()
        self._hold(traits[self.readable], thumbnails[self.readable])

    def _hold(self, traits: np.ndarray, thumbnails: np.ndarray) -> None:
        self._traits, self.thumbnails, self.sizes = traits, thumbnails, Counter(self._sizes)
        self.n, self.distinct = len(traits), len(set(self._digests))
        self.brightness, self.contrast, self.spread, self.colour = traits.T

    def of_rows(self, rows: IntArray) -> "ImageTraits":
        """Of these among the readable files."""
        some = copy.copy(self)
        some.readable = np.ones(len(rows), dtype=bool)
        some._sizes, some._digests = (
            [self._sizes[r] for r in rows],
            [self._digests[r] for r in rows],
        )
        some._hold(self._traits[rows], self.thumbnails[rows])
        return some
