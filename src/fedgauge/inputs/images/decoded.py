"""What the reader of each image format returns."""

from dataclasses import dataclass

import numpy as np

from fedgauge.inputs.images.scaling import SIXTEEN_BITS, Pixels, Range, range_in_use, to_bytes
from fedgauge.records import BoolArray


class NoImageError(ValueError):
    """The file is sound but holds no image, as with a DICOM report or a DICOMDIR."""


@dataclass(frozen=True)
class Header:
    """What is known of a file before its pixels are decoded."""

    frames: tuple[int, ...] = (0,)  # the pages or frames that count as images
    previews: int = 0  # the number of other pages, such as thumbnails
    needs_range: bool = False  # it has over 8 bits, and does not state which value is white
    patient: str = ""


@dataclass(frozen=True)
class Decoded:
    """One image at its full bit depth."""

    values: np.ndarray  # (height, width, 1 or 3)
    bounds: Range | None = None  # black and white, if the file states them
    inverted: bool = False  # the lowest value is white
    padding: BoolArray | None = None  # the values that are not part of the image

    def used_range(self) -> Range:
        """The range that the image's values use, not counting the padding."""
        return range_in_use(self.values if self.padding is None else self.values[~self.padding])

    def pixels(self, fallback: Range = SIXTEEN_BITS) -> Pixels:
        """The image in 8 bits. Deep values are scaled by `bounds`, or else by `fallback`."""
        pixels = self.values
        if self.bounds or pixels.dtype != np.uint8:
            pixels = to_bytes(pixels, self.bounds or fallback)
        if self.inverted:
            pixels = ~pixels
        if self.padding is not None:
            pixels = np.where(self.padding, np.uint8(0), pixels)
        return pixels
