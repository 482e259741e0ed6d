"""What the reader of each image format gives."""

from dataclasses import dataclass

import numpy as np

from fedgauge.inputs.images.scaling import SIXTEEN_BITS, Pixels, Range, to_bytes


class NoImageError(ValueError):
    """A sound file that holds no picture, such as a DICOM report or index."""


@dataclass(frozen=True)
class Header:
    frames: tuple[int, ...] = (0,)  # the pages that are pictures in their own right
    previews: int = 0  # the other pages
    deep: bool = False  # of over 8 bits, with nothing in the file to say what is black and white
    patient: str = ""


@dataclass(frozen=True)
class Decoded:
    """One picture as HWC, with one or three channels. `bounds` are the file's own, if any."""

    values: np.ndarray
    bounds: Range | None = None
    inverted: bool = False  # the lowest value is white

    def pixels(self, in_use: Range = SIXTEEN_BITS) -> Pixels:
        pixels = self.values
        if self.bounds or pixels.dtype != np.uint8:
            pixels = to_bytes(pixels, self.bounds or in_use)
        return ~pixels if self.inverted else pixels
