"""Reading PNG, JPEG, TIFF and their like, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fedgauge.inputs import limits
from fedgauge.inputs.images.decoded import Decoded, Header

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
SUFFIXES |= {".pgm", ".ppm", ".pnm"}
_SUBFILE_TYPE, _BITS, _PHOTOMETRIC, _PLANAR = 254, 258, 262, 284  # TIFF tags


def read_header(path: Path) -> Header:
    with _open(path) as image:
        pages, frames, deep, first = getattr(image, "n_frames", 1), [], False, image.size
        limits.FRAMES.check(pages, path)
        for page in range(pages if image.format != "MPO" else 1):  # a camera's JPEG and previews
            if image.format == "TIFF":  # the frames of the others are alike, and slow to seek
                image.seek(page)
            limits.PIXELS.check(image.width * image.height, path)
            marked = getattr(image, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & 1
            small = 2 * image.width <= first[0] + 1 and 2 * image.height <= first[1] + 1
            if not page or not (marked or (small and image.size != first)):
                frames.append(page)
                deep |= image.mode[0] in "IF" or _is_deep_colour(image)
        limits.PACKED_BYTES.check(len(frames) * first[0] * first[1], path)
    return Header(tuple(frames), pages - len(frames), deep)


def decode(path: Path, frame: int = 0) -> Decoded:
    with _open(path) as opened:
        limits.PIXELS.check(opened.width * opened.height, path)
        if frame:
            opened.seek(frame)
        if _is_deep_colour(opened):
            return Decoded(_deep_colour(path, opened, frame))
        white_is_zero = getattr(opened, "tag_v2", {}).get(_PHOTOMETRIC) == 0
        image = ImageOps.exif_transpose(opened)
        if image.mode[0] in "IF":  # Pillow's conversion would clip these
            return Decoded(np.asarray(image)[..., None], inverted=white_is_zero)
        grey = image.mode in ("1", "L", "LA")
        return Decoded(np.atleast_3d(np.asarray(image.convert("L" if grey else "RGB"))))


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path)
    except Image.DecompressionBombError:  # Pillow's own limit is above ours
        limits.PIXELS.check(2 * (Image.MAX_IMAGE_PIXELS or 0), path)
        raise


def _is_deep_colour(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA", "LA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(getattr(image, "tag_v2", {}).get(_BITS, 8)) > 8)
    return image.format == "PNG" and any(";16" in str(t.args) for t in getattr(image, "tile", []))


def _deep_colour(path: Path, image: Image.Image, frame: int) -> np.ndarray:
    """Pillow keeps only the top byte of each channel."""
    import imagecodecs

    if image.format == "PNG":
        values = imagecodecs.png_decode(path.read_bytes())
    else:
        values = imagecodecs.tiff_decode(path.read_bytes(), index=frame)
        if getattr(image, "tag_v2", {}).get(_PLANAR) == 2:
            values = np.moveaxis(values, 0, -1)
    return np.asarray(values[..., : 3 if values.shape[2] > 2 else 1])
