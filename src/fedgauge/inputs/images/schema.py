"""The shape, scaling and classes that the federation's images agree on."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.errors import InputError
from fedgauge.inputs.images.class_names import shared_classes
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.pixels import Shape
from fedgauge.records import Floats, Record

# How many images are read for a site's mean intensity, and for its most common shape.
_SAMPLED_FOR_MEAN = 2000
_SAMPLED_FOR_SHAPE = 200
_SMALLEST_SIDE = 8
_LARGEST_DEFAULT_SIDE = 224  # the usual input size of ImageNet networks
_THUMBNAIL: Shape = (32, 32, 3)


@declares(
    "The number of images, the class names, the commonest image size, and the mean brightness "
    "and contrast.",
    no_small_cell("n"),
)
class ImageSummary(Record):
    """Aggregates of a federation site's images, from an evenly spaced sample of them."""

    n: int
    class_names: list[str]
    shape: Shape  # the most common one
    mean: Floats  # the mean intensity of each channel, on [0, 1]
    square: Floats  # the mean squared intensity of each channel
    contrast: float  # the mean of `centre_contrast`

    @classmethod
    def of(cls, images: ImageSet) -> Self:
        """Summarise one site's images."""
        n = len(images.source)
        rows = np.unique(np.linspace(0, n - 1, min(n, _SAMPLED_FOR_MEAN)).astype(int))
        step = math.ceil(len(rows) / _SAMPLED_FOR_SHAPE)
        shapes = Counter(images.source.original(row).shape for row in rows[::step])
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


@declares("The class names, the image size, and the training images' mean brightness and contrast.")
class ImageSchema(Record):
    """The images that a network takes, and its classes. A release stores this as schema.json.

    Attributes
    ----------
    height, width, channels : int
        The shape to which every image is resized.
    mean, std : list of float
        The training images' intensity in each channel, on [0, 1].
    contrast : float
        The training images' mean `centre_contrast`.
    original : tuple of int
        The most common shape at the largest training site, before resizing.
    sixteen_bit_scale_from : int
        An image that uses at least this many bits, and is not DICOM, is scaled by the whole range
        of 16 bits. It is under 16 for a network that was trained on images darkened in that way.
    """

    class_names: list[str]
    height: int
    width: int
    channels: int
    mean: list[float]
    std: list[float]
    contrast: float
    original: Shape
    sixteen_bit_scale_from: int = 16

    @property
    def shape(self) -> Shape:
        """The height, width and number of channels."""
        return (self.height, self.width, self.channels)


def agree_image_schema(sites: Sequence[ImageSummary], side: int | None) -> ImageSchema:
    """Combine the sites' summaries into the schema of the federation's images.

    The size is `side` × `side` if that is given. Otherwise it is the largest site's size, made
    square if it is very large or very small. The images are in colour if any site's are.
    """
    names = sites[0].class_names
    if any(site.class_names != names for site in sites):
        names = shared_classes([site.class_names for site in sites])
    if len(names) < 2:
        raise InputError(f"The federation's images have {len(names)} class, but two are needed.")
    original = max(sites, key=lambda site: site.n).shape
    height, width, _ = original
    if side is not None:
        height = width = side
    elif max(height, width) > _LARGEST_DEFAULT_SIDE or min(height, width) < _SMALLEST_SIDE:
        height = width = int(np.clip(min(height, width), _SMALLEST_SIDE, _LARGEST_DEFAULT_SIDE))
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
