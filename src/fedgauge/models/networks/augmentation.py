"""Random changes to a batch of training images that leave their classes as they are."""

from collections.abc import Collection

import numpy as np

from fedgauge.inputs.images.scaling import Pixels


def augmented(pixels: Pixels, kinds: Collection[str], rng: np.random.Generator) -> Pixels:
    """Each NHWC image gets its own draw of each of `kinds`."""
    n, height, width, _ = pixels.shape

    def half_of(changed: Pixels) -> Pixels:
        return np.where(rng.random((n, 1, 1, 1)) < 0.5, changed, pixels)

    if "mirror" in kinds:
        pixels = half_of(pixels[:, :, ::-1])
    if "rotate" in kinds:  # by right angles; an oblong image only by two
        pixels = half_of(np.rot90(pixels, 2, axes=(1, 2)))
        pixels = half_of(np.rot90(pixels, 1, axes=(1, 2))) if height == width else pixels
    if "shift" in kinds:  # by up to an eighth, repeating the edge
        rows, columns = (
            np.clip(
                np.arange(side) + rng.integers(-(side // 8), side // 8 + 1, (n, 1)), 0, side - 1
            )
            for side in (height, width)
        )
        pixels = pixels[np.arange(n)[:, None, None], rows[:, :, None], columns[:, None, :]]
    if "brightness" in kinds:  # and contrast
        mean, (light, contrast) = (
            pixels.mean(axis=(1, 2, 3), keepdims=True),
            rng.uniform(0.8, 1.2, (2, n, 1, 1, 1)),
        )
        pixels = np.rint(light * (mean + contrast * (pixels - mean))).clip(0, 255).astype(np.uint8)
    return pixels
