"""Scaling pixels of more than 8 bits to bytes. An image's scale depends on that image alone."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Range: TypeAlias = tuple[float, float]  # the value shown as black, and the first value past white

SIXTEEN_BITS: Range = (0.0, 65536.0)

# The share of an image's pixels, and at least one, that may lie above its range. A few stuck
# detector elements must not darken the whole image. The value is a judgement, and was not fitted.
_HOT_PIXELS = 1e-4


def range_in_use(values: np.ndarray) -> Range:
    """Choose the range by which to scale an image whose file does not state one.

    The range starts at 0, or at the lowest value if that is negative. Its length is the smallest
    power of four that holds all but a few hot pixels: 8, 10, 12, 14, 16 or more bits for integers,
    and 1, 4, 16 and so on for floats.

    Examples
    --------
    >>> range_in_use(np.array([3, 3000, 3900])), range_in_use(np.array([0.0, 0.7, 1.0]))
    ((0.0, 4096.0), (0.0, 1.0))
    """
    is_float = values.dtype.kind == "f"
    channels = values.shape[2] if values.ndim == 3 else 1
    values = values[np.isfinite(values)] if is_float else values.ravel()
    length = 1.0 if is_float else 256.0
    if not values.size:
        return 0.0, length
    low = min(float(values.min()), 0.0)
    hot_values = channels * int(np.ceil(_HOT_PIXELS * values.size / channels))
    place = max(values.size - 1 - hot_values, 0)
    needed = float(np.partition(values, place)[place]) - low
    if not is_float:
        needed += 1  # the integers from 0 to 255 fill a range of length 256
    while needed > length:
        length *= 4
    return low, low + length


def to_bytes(values: np.ndarray, bounds: Range) -> Pixels:
    """Map `bounds` linearly to 0 to 255. Values outside them are clipped, and NaN is black."""
    scaled = np.subtract(values, bounds[0], dtype=np.float32)
    scaled *= 256 / (bounds[1] - bounds[0])
    return np.clip(np.nan_to_num(scaled, copy=False), 0, 255, out=scaled).astype(np.uint8)


def describe(length: float) -> str:
    """Name the length of a range for a message, as in "12 bits"."""
    return f"{np.log2(length):.0f} bits" if length >= 256 else f"a range of {length:g}"
