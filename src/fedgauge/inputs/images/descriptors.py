"""Fixed descriptors of an image's layout, edges, texture and colour. They need no download.

Each descriptor is relative to the image's own brightness and colour, which vary most between sites.
Releases hold classifiers fitted on these exact numbers, so any change needs a new `NAME`.
"""

import numpy as np
from scipy import ndimage

from fedgauge.inputs.images.pixels import ImageSource, batches
from fedgauge.inputs.images.scaling import Pixels
from fedgauge.records import FloatArray, IntArray

NAME = "descriptors-1"
_SIDE = 32
_BATCH = 64
# Each pixel's distance from the centre, and which of four concentric rings it lies in.
_RADIUS = np.hypot(*(np.mgrid[:_SIDE, :_SIDE] - (_SIDE - 1) / 2)).ravel()
_RINGS = np.eye(4, dtype=np.float32)[np.digitize(_RADIUS, [5, 9, 14])]
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.array([np.sin(_ANGLES), np.cos(_ANGLES)], dtype=np.float32)
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


def describe(source: ImageSource, rows: IntArray) -> FloatArray:
    """Compute the descriptors of these images, as an array of shape (len(rows), 500)."""
    parts = (source.batch(batch, (_SIDE, _SIDE, 3)) for batch in batches(rows, _BATCH))
    return np.concatenate([_of_batch(pixels) for pixels in parts], dtype=np.float32)


def _of_batch(pixels: Pixels) -> FloatArray:
    """An 8 × 8 layout, histograms of edge directions, and statistics of colour and texture maps."""
    values = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255
    centred = values - values.mean(axis=(2, 3), keepdims=True)
    standardised = centred / (values.std(axis=(2, 3), keepdims=True) + 0.02)
    red, green, blue = (values - np.median(values, axis=(2, 3), keepdims=True)).swapaxes(0, 1)
    grey = standardised.mean(axis=1)
    maps = [red - green, blue - green, (red + green + blue) / 3, *standardised.swapaxes(0, 1)]
    parts = [_pooled(grey[..., None], 8)]
    for scale in (0.7, 1.6):
        gradients = [
            ndimage.gaussian_filter(grey, scale, order, axes=(1, 2)) for order in ((1, 0), (0, 1))
        ]
        edges = np.hypot(*gradients)
        spots = ndimage.gaussian_laplace(grey, scale, axes=(1, 2))
        along_directions = (np.stack(gradients, axis=-1) @ _DIRECTIONS).clip(0)
        histogram = _pooled(along_directions**2 / (edges[..., None] + 1e-3), 4)
        parts.append(np.sqrt(histogram / (histogram.mean(axis=1, keepdims=True) + 1e-6)))
        maps += [scale * edges, scale**2 * spots.clip(0), scale**2 * (-spots).clip(0)]
    parts += _map_statistics(np.stack(maps, axis=1).reshape(len(pixels), len(maps), -1))
    return np.concatenate([part.reshape(len(pixels), -1) for part in parts], axis=1)


def _map_statistics(maps: FloatArray) -> list[FloatArray]:
    """Each flattened map's mean and standard deviation in each ring, and its central quantiles."""
    ring_weights = _RINGS / _RINGS.sum(axis=0)
    mean = maps @ ring_weights
    mean_square = maps**2 @ ring_weights
    central = np.sort(maps[..., _RADIUS < 14])
    quantiles = central[..., (_QUANTILES * central.shape[-1]).astype(int)]
    return [mean, np.sqrt((mean_square - mean**2).clip(0)), quantiles]


def _pooled(maps: FloatArray, cells: int) -> FloatArray:
    """The means of NHWC maps in a grid of cells × cells."""
    n = len(maps)
    side = _SIDE // cells
    rows = maps.reshape(n, cells, side, -1).mean(axis=2)
    return np.asarray(rows.reshape(n, cells, cells, side, -1).mean(axis=3).reshape(n, -1))
