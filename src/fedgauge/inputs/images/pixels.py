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
    """A file for each image. With `fit` "crop", the centre is cut out before resizing.

    `frames` is each image's page, by default the first. `ranges`, of shape (n, 2), is what each
    is scaled by if it is deep and its file does not say; by default 16 bits.
    """

    paths: Sequence[str]
    fit: Fit = "stretch"
    frames: IntArray | None = None
    ranges: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def extras(self) -> Arrays:
        """Those of `frames` and `ranges` that are set."""
        return {k: v for k in ("frames", "ranges") if (v := getattr(self, k)) is not None}

    @classmethod
    def joined(cls, parts: Sequence["FileImages"]) -> Self:
        usual = {"frames": 0, "ranges": SIXTEEN_BITS}
        extras = {
            key: np.concatenate([p.extras.get(key, np.array([usual[key]] * len(p))) for p in parts])
            for key in {key for part in parts for key in part.extras}
        }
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
    if pixels.shape == shape:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    size, method = (shape[1], shape[0]), Image.Resampling.BILINEAR
    image = ImageOps.fit(image, size, method) if fit == "crop" else image.resize(size, method)
    return np.atleast_3d(np.asarray(image))


def batches(rows: IntArray, size: int) -> list[IntArray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
