"""Fixed descriptors of an image's layout, edges, texture and colour. They need no download.

Each is taken relative to the image's own brightness and colour, which vary most between sites.
Releases hold probes on these very numbers: changed descriptors need a new `NAME`.
"""

import numpy as np
from scipy import ndimage

from fedgauge.inputs.images.pixels import ImageSource, batches
from fedgauge.inputs.images.scaling import Pixels
from fedgauge.records import FloatArray, IntArray

NAME = "descriptors-1"
_SIDE, _BATCH = 32, 64
_RADIUS = np.hypot(*(np.mgrid[:_SIDE, :_SIDE] - (_SIDE - 1) / 2)).ravel()
_RINGS = np.eye(4, dtype=np.float32)[np.digitize(_RADIUS, [5, 9, 14])]
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.array([np.sin(_ANGLES), np.cos(_ANGLES)], dtype=np.float32)
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


def describe(source: ImageSource, rows: IntArray) -> FloatArray:
    """500 numbers for each of these images."""
    parts = (source.batch(batch, (_SIDE, _SIDE, 3)) for batch in batches(rows, _BATCH))
    return np.concatenate([_of_batch(pixels) for pixels in parts], dtype=np.float32)


def _of_batch(pixels: Pixels) -> FloatArray:
    values = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255
    across = {"axis": (2, 3), "keepdims": True}
    standard = (values - values.mean(**across)) / (values.std(**across) + 0.02)  # type: ignore[call-overload]
    red, green, blue = (values - np.median(values, **across)).swapaxes(0, 1)  # type: ignore[call-overload]
    grey = standard.mean(axis=1)
    maps = [red - green, blue - green, (red + green + blue) / 3, *standard.swapaxes(0, 1)]
    found = [_pooled(grey[..., None], 8)]
    for scale in (0.7, 1.6):
        slopes = [ndimage.gaussian_filter(grey, scale, o, axes=(1, 2)) for o in ((1, 0), (0, 1))]
        edges, spots = np.hypot(*slopes), ndimage.gaussian_laplace(grey, scale, axes=(1, 2))
        oriented = (np.stack(slopes, axis=-1) @ _DIRECTIONS).clip(0) ** 2 / (
            edges[..., None] + 1e-3
        )
        histogram = _pooled(oriented, 4)
        found.append(np.sqrt(histogram / (histogram.mean(axis=1, keepdims=True) + 1e-6)))
        maps += [scale * edges, scale**2 * spots.clip(0), scale**2 * (-spots).clip(0)]
    flat = np.stack(maps, axis=1).reshape(len(pixels), len(maps), -1)
    mean, square = (power @ (_RINGS / _RINGS.sum(axis=0)) for power in (flat, flat**2))
    inner = np.sort(flat[..., _RADIUS < 14])
    quantiles = inner[..., (_QUANTILES * inner.shape[-1]).astype(int)]
    found += [mean, np.sqrt((square - mean**2).clip(0)), quantiles]
    return np.concatenate([part.reshape(len(pixels), -1) for part in found], axis=1)


def _pooled(maps: FloatArray, cells: int) -> FloatArray:
    """The means of NHWC maps in a grid of cells × cells."""
    n, side = len(maps), _SIDE // cells
    rows = maps.reshape(n, cells, side, -1).mean(axis=2)
    return np.asarray(rows.reshape(n, cells, cells, side, -1).mean(axis=3).reshape(n, -1))
