"""The shape, scaling and classes that the federation's images agree on."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.images.image_sets import ImageSet, shared_classes
from fedgauge.inputs.images.pixels import Shape
from fedgauge.inputs.images.scaling import Scaling
from fedgauge.records import Floats, Record

_SAMPLED = 2000
_LARGEST_DEFAULT_SIDE = 224
_THUMBNAIL: Shape = (32, 32, 3)


class ImageSummary(Record):
    """A federation site's images in aggregate, from an even sample of them."""

    n: int
    class_names: list[str]
    shape: Shape  # the commonest
    mean: Floats  # by channel, on [0, 1]
    square: Floats
    contrast: float  # the mean brightness of the centre, less that of the border

    @classmethod
    def of(cls, images: ImageSet) -> Self:
        n = len(images.source)
        rows = np.unique(np.linspace(0, n - 1, min(n, _SAMPLED)).astype(int))
        shapes = Counter(images.source.original(row).shape for row in rows[:: -(-len(rows) // 200)])
        pixels = images.source.batch(rows, _THUMBNAIL) / 255
        return cls(
            n=n,
            class_names=images.class_names,
            shape=shapes.most_common(1)[0][0],
            mean=pixels.mean(axis=(0, 1, 2)),
            square=(pixels**2).mean(axis=(0, 1, 2)),
            contrast=centre_contrast(pixels).mean(),
        )


def centre_contrast(pixels: np.ndarray) -> np.ndarray:
    """For each NHWC image, how much brighter its centre is than the whole."""
    height, width = pixels.shape[1:3]
    centre = pixels[:, height // 4 : height - height // 4, width // 4 : width - width // 4]
    return np.asarray(centre.mean(axis=(1, 2, 3)) - pixels.mean(axis=(1, 2, 3)))


class ImageSchema(Record):
    class_names: list[str]
    height: int
    width: int
    channels: int
    mean: list[float]
    std: list[float]
    contrast: float
    original: Shape  # of the largest site's files
    scaling: Scaling = "top_byte"  # of images of over 8 bits

    @property
    def shape(self) -> Shape:
        return (self.height, self.width, self.channels)


def agree_image_schema(sites: Sequence[ImageSummary], side: int | None) -> ImageSchema:
    """Take the largest site's shape unless `side` is given, and colour if any site has it."""
    names = sites[0].class_names
    if any(site.class_names != names for site in sites):
        names = shared_classes([site.class_names for site in sites])
    if len(names) < 2:
        raise InputError(f"The federation's images have {len(names)} class, but two are needed.")
    height, width, _ = original = max(sites, key=lambda site: site.n).shape
    if side is not None or max(height, width) > _LARGEST_DEFAULT_SIDE or min(height, width) < 8:
        height = width = side or int(np.clip(min(height, width), 8, _LARGEST_DEFAULT_SIDE))
    channels = max(site.shape[2] for site in sites)
    sizes = [site.n for site in sites]
    mean = np.average([site.mean for site in sites], axis=0, weights=sizes)
    square = np.average([site.square for site in sites], axis=0, weights=sizes)
    std = np.sqrt(np.maximum(square - mean**2, 1e-4))
    return ImageSchema(
        class_names=names,
        height=height,
        width=width,
        channels=channels,
        original=original,
        mean=mean[:channels].round(4).tolist(),
        std=std[:channels].round(4).tolist(),
        contrast=float(np.average([site.contrast for site in sites], weights=sizes)),
    )
