"""The one rule by which pixels of more than 8 bits become bytes."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Range: TypeAlias = tuple[float, float]  # the value that is black, and the first past white
Scaling: TypeAlias = Literal["top_byte", "range_in_use"]  # releases of format 1 have the first

SIXTEEN_BITS: Range = (0.0, 65536.0)


def extremes(values: np.ndarray) -> Range:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def range_in_use(least: float, greatest: float, whole: bool) -> Range:
    """From zero, or a lower `least`, over the smallest power of four that holds every value.

    For `whole` numbers that is 8, 10, 12, 14 or 16 bits, and never fewer.

    Examples
    --------
    >>> range_in_use(3, 3900, whole=True), range_in_use(0.0, 1.0, whole=False)
    ((0.0, 4096.0), (0.0, 1.0))
    """
    low, span = float(min(least, 0)), 256.0 if whole else 1.0
    while greatest - low + whole > span:
        span *= 4
    return low, low + span


def to_bytes(values: np.ndarray, bounds: Range) -> Pixels:
    scaled = np.subtract(values, bounds[0], dtype=np.float32)
    scaled *= 256 / (bounds[1] - bounds[0])
    return np.clip(np.nan_to_num(scaled, copy=False), 0, 255, out=scaled).astype(np.uint8)


def describe(bounds: Range) -> str:
    low, high = bounds
    if low == 0 and high >= 256:
        return f"{np.log2(high):.0f} bits, 0 to {high - 1:,.0f}"
    return f"{low:g} to {high:g}"
