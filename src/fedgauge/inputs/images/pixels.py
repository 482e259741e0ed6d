"""Images that are read a batch at a time, so that a set need not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from fedgauge.errors import PrivateInputError
from fedgauge.inputs.images.files import UNREADABLE, decode
from fedgauge.inputs.images.scaling import SIXTEEN_BITS, Pixels
from fedgauge.records import Arrays, FloatArray, IntArray

Shape: TypeAlias = tuple[int, int, int]  # height, width, channels
Fit: TypeAlias = Literal["stretch", "crop"]


class ImageSource(Protocol):
    """A set of 8-bit images, numbered from 0. Reading a damaged one raises `InputError`."""

    def __len__(self) -> int: ...

    def original(self, row: int) -> Pixels:
        """One image as HWC, at its own size."""

    def batch(self, rows: IntArray, shape: Shape) -> Pixels:
        """These images as NHWC, brought to the given shape."""

    def subset(self, rows: IntArray) -> "ImageSource":
        """A source with only these images."""


@dataclass(frozen=True)
class ArrayImages:
    """Images in one NHWC array, which may be a memory map."""

    array: Pixels

    def __len__(self) -> int:
        return len(self.array)

    def original(self, row: int) -> Pixels:
        return np.asarray(self.array[row])

    def batch(self, rows: IntArray, shape: Shape) -> Pixels:
        if self.array.shape[1:] == shape:
            return np.asarray(self.array[rows])
        return _conformed(self, rows, shape, "stretch")

    def subset(self, rows: IntArray) -> "ArrayImages":
        return ArrayImages(self.array[rows])


@dataclass(frozen=True)
class FileImages:
    """Images that are decoded from their files each time that they are needed.

    Attributes
    ----------
    paths : sequence of str
        Each image's file.
    fit : {"stretch", "crop"}
        Whether an image is stretched to a new aspect ratio, or cropped around its centre.
    frames : ndarray of int, optional
        Each image's page or frame in its file. By default it is the first.
    ranges : ndarray of shape (n_images, 2), optional
        The range by which each image is scaled if it has over 8 bits and its file states no
        range. By default it is the whole range of 16 bits.
    """

    paths: Sequence[str]
    fit: Fit = "stretch"
    frames: IntArray | None = None
    ranges: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def extras(self) -> Arrays:
        """Those of `frames` and `ranges` that are set, by name."""
        arrays = {"frames": self.frames, "ranges": self.ranges}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def joined(cls, parts: Sequence["FileImages"]) -> Self:
        """Concatenate several sets of files, which must have the same `fit`."""
        extras = {}
        for name, default in (("frames", 0), ("ranges", SIXTEEN_BITS)):
            if any(name in part.extras for part in parts):
                arrays = [part.extras.get(name, np.array([default] * len(part))) for part in parts]
                extras[name] = np.concatenate(arrays)
        return cls([path for part in parts for path in part.paths], parts[0].fit, **extras)

    def original(self, row: int) -> Pixels:
        frame = 0 if self.frames is None else int(self.frames[row])
        bounds = SIXTEEN_BITS if self.ranges is None else self.ranges[row].tolist()
        try:
            return decode(Path(self.paths[row]), frame).pixels(bounds)
        except UNREADABLE as error:
            raise PrivateInputError(
                f"{self.paths[row]}: not a readable image ({error}). Replace or remove the file.",
                "one of its image files is unreadable",
            ) from None

    def batch(self, rows: IntArray, shape: Shape) -> Pixels:
        return _conformed(self, rows, shape, self.fit)

    def subset(self, rows: IntArray) -> "FileImages":
        extras = {key: values[rows] for key, values in self.extras.items()}
        return FileImages([self.paths[row] for row in rows], self.fit, **extras)


def _conformed(source: ImageSource, rows: IntArray, shape: Shape, fit: Fit) -> Pixels:
    pixels = np.empty((len(rows), *shape), dtype=np.uint8)
    for image, row in zip(pixels, rows, strict=True):
        image[:] = conform(source.original(row), shape, fit)
    return pixels


def conform(pixels: Pixels, shape: Shape, fit: Fit = "stretch") -> Pixels:
    """Resize one HWC image to `shape`, and convert it to grey or colour as the shape requires."""
    if pixels.shape == shape:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    size = (shape[1], shape[0])
    method = Image.Resampling.BILINEAR
    image = ImageOps.fit(image, size, method) if fit == "crop" else image.resize(size, method)
    return np.atleast_3d(np.asarray(image))


def batches(rows: IntArray, size: int) -> list[IntArray]:
    """Split `rows` into consecutive batches of at most `size`."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]
