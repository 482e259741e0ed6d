"""Images that are read a batch at a time, so that a set need not fit in memory."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from fedgauge.errors import PrivateInputError
from fedgauge.records import IntArray

Pixels: TypeAlias = NDArray[np.uint8]
Shape: TypeAlias = tuple[int, int, int]  # height, width, channels
Fit: TypeAlias = Literal["stretch", "crop"]

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm"}
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


class ImageSource(Protocol):
    def __len__(self) -> int: ...

    def original(self, row: int) -> Pixels:
        """One image, at its own size."""

    def batch(self, rows: IntArray, shape: Shape) -> Pixels:
        """These images as NHWC, brought to the given shape."""

    def subset(self, rows: IntArray) -> "ImageSource": ...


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
    """A file for each image. With `fit` "crop", the centre is cut out before resizing."""

    paths: Sequence[str]
    fit: Fit = "stretch"

    def __len__(self) -> int:
        return len(self.paths)

    def original(self, row: int) -> Pixels:
        try:
            return read_image(Path(self.paths[row]))
        except UNREADABLE as error:
            raise PrivateInputError(
                f"{self.paths[row]}: not a readable image ({error}). Replace or remove the file.",
                "one of its image files is unreadable",
            ) from None

    def batch(self, rows: IntArray, shape: Shape) -> Pixels:
        return _conformed(self, rows, shape, self.fit)

    def subset(self, rows: IntArray) -> "FileImages":
        return FileImages([self.paths[row] for row in rows], self.fit)


def _conformed(source: ImageSource, rows: IntArray, shape: Shape, fit: Fit) -> Pixels:
    pixels = np.empty((len(rows), *shape), dtype=np.uint8)
    for image, row in zip(pixels, rows, strict=True):
        image[:] = conform(source.original(row), shape, fit)
    return pixels


def read_image(path: Path) -> Pixels:
    """Decode a file into HWC bytes with one or three channels."""
    with warnings.catch_warnings(action="ignore"), Image.open(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip
            return (np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8)[..., None]
        grey = image.mode in ("1", "L", "LA", "F")
        return np.atleast_3d(np.asarray(image.convert("L" if grey else "RGB")))


def conform(pixels: Pixels, shape: Shape, fit: Fit = "stretch") -> Pixels:
    if pixels.shape == shape:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    size, method = (shape[1], shape[0]), Image.Resampling.BILINEAR
    image = ImageOps.fit(image, size, method) if fit == "crop" else image.resize(size, method)
    return np.atleast_3d(np.asarray(image))


def batches(rows: IntArray, size: int) -> list[IntArray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
