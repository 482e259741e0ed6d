"""What can be seen of a site's images in one pass over the files, before any network runs."""

import hashlib
from collections import Counter

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ImageSource, conform
from fedgauge.inputs.images.schema import centre_contrast
from fedgauge.progress import progress


class ImageTraits:
    """`readable` has a value for each file, and the other arrays for each readable one."""

    def __init__(self, source: ImageSource) -> None:
        self.sizes: Counter[tuple[int, int]] = Counter()
        self.readable = np.zeros(len(source), dtype=bool)
        traits, digests = np.zeros((len(source), 4)), set()
        thumbnails = np.zeros((len(source), 8, 8, 3), dtype=np.uint8)
        for row in progress(range(len(source)), "checking images"):
            try:
                original = source.original(row)
            except InputError:
                continue
            self.readable[row] = True
            self.sizes[original.shape[0], original.shape[1]] += 1
            digests.add(hashlib.blake2b(original.tobytes(), digest_size=12).digest())
            small = conform(original, (32, 32, 3)).astype(np.float32)
            colour = np.abs(small - small.mean(axis=2, keepdims=True)).mean()
            contrast, spread = centre_contrast(small[None])[0], small.std(axis=(0, 1)).max()
            traits[row] = small.mean() / 255, contrast / 255, spread, colour
            thumbnails[row] = small.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).round()
        self.n, self.distinct = int(self.readable.sum()), len(digests)
        self.thumbnails = thumbnails[self.readable]
        self.brightness, self.contrast, self.spread, self.colour = traits[self.readable].T
