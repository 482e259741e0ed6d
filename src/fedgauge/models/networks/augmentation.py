"""Random changes to a batch of training images that do not change their classes."""

from collections.abc import Collection

import numpy as np

from fedgauge.inputs.images.scaling import Pixels
from fedgauge.records import IntArray

_SHIFT_DIVISOR = 8  # an image moves by at most an eighth of its side
_FACTOR_RANGE = (0.8, 1.2)  # of brightness and of contrast


def augmented(pixels: Pixels, kinds: Collection[str], rng: np.random.Generator) -> Pixels:
    """Return a batch in which each image has been changed at random, independently.

    Parameters
    ----------
    pixels : uint8 ndarray of shape (n_images, height, width, channels)
        The batch.
    kinds : collection of str
        Any of "mirror", "rotate", "shift" and "brightness".
    rng : numpy.random.Generator
        The source of randomness.
    """
    if "mirror" in kinds:
        pixels = _choose_at_random(pixels, pixels[:, :, ::-1], rng)
    if "rotate" in kinds:
        pixels = _choose_at_random(pixels, np.rot90(pixels, 2, axes=(1, 2)), rng)
        if pixels.shape[1] == pixels.shape[2]:  # only a square keeps its shape in a quarter turn
            pixels = _choose_at_random(pixels, np.rot90(pixels, 1, axes=(1, 2)), rng)
    if "shift" in kinds:
        pixels = _shift(pixels, rng)
    if "brightness" in kinds:
        pixels = _vary_brightness_and_contrast(pixels, rng)
    return pixels


def _choose_at_random(original: Pixels, changed: Pixels, rng: np.random.Generator) -> Pixels:
    """Take each image from `changed` with probability one half."""
    return np.where(rng.random((len(original), 1, 1, 1)) < 0.5, changed, original)


def _shift(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Move each image, and fill the gap by repeating its edge."""
    n_images, height, width, _ = pixels.shape

    def shifted_indices(side: int) -> IntArray:
        limit = side // _SHIFT_DIVISOR
        offsets = rng.integers(-limit, limit + 1, (n_images, 1))
        return np.clip(np.arange(side) + offsets, 0, side - 1)

    rows = shifted_indices(height)
    columns = shifted_indices(width)
    return pixels[np.arange(n_images)[:, None, None], rows[:, :, None], columns[:, None, :]]


def _vary_brightness_and_contrast(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    mean = pixels.mean(axis=(1, 2, 3), keepdims=True)
    brightness, contrast = rng.uniform(*_FACTOR_RANGE, size=(2, len(pixels), 1, 1, 1))
    changed = brightness * (mean + contrast * (pixels - mean))
    return np.rint(changed).clip(0, 255).astype(np.uint8)
