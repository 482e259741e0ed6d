"""Reading PNG, JPEG, TIFF and other picture formats through Pillow.

Pillow reduces colour of more than 8 bits to 8 bits, so those files are decoded separately.
"""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from fedgauge.inputs import limits
from fedgauge.inputs.images.decoded import Decoded, Header
from fedgauge.inputs.images.scaling import SIXTEEN_BITS

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
SUFFIXES |= {".pgm", ".ppm", ".pnm"}

_REDUCED_RESOLUTION = 1  # a bit of TIFF's NewSubfileType
_WHITE_IS_ZERO = 0  # a value of TIFF's PhotometricInterpretation
_SEPARATE_PLANES = 2  # a value of TIFF's PlanarConfiguration
_CODESTREAM_START = b"\xff\x4f\xff\x51"  # JPEG 2000's markers SOC and SIZ
_FIRST_COMPONENT_DEPTH = 42  # the offset of the field Ssiz from those markers


def read_header(path: Path) -> Header:
    """Find the pages that count as images and check their size, without decoding them."""
    with _open(path) as image:
        pages = getattr(image, "n_frames", 1)
        limits.FRAMES.check(pages, path)
        first_size = image.size
        frames = []
        needs_range = False
        # An MPO is a camera's JPEG, followed by its previews.
        for page in range(1 if image.format == "MPO" else pages):
            if image.format == "TIFF":  # in other formats all frames have one size and depth
                image.seek(page)
            limits.PIXELS.check(image.width * image.height, path)
            if page == 0 or not _is_preview(image, first_size):
                frames.append(page)
                needs_range = needs_range or _needs_range(path, image)
        limits.PACKED_BYTES.check(len(frames) * first_size[0] * first_size[1], path)
    return Header(tuple(frames), pages - len(frames), needs_range)


def decode(path: Path, frame: int = 0) -> Decoded:
    """Decode one page at its full bit depth, turned upright."""
    with _open(path) as opened:
        limits.PIXELS.check(opened.width * opened.height, path)
        if frame:
            opened.seek(frame)
        needs_range = _needs_range(path, opened)
        if needs_range and not _is_deep_grey(opened):
            return Decoded(_upright(_deep_colour(path, opened, frame), opened))
        inverted = _tiff_tag(opened, ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
        image = ImageOps.exif_transpose(opened)
        if _is_deep_grey(image):  # converting these would clip them
            bounds = None if needs_range else SIXTEEN_BITS
            return Decoded(np.asarray(image)[..., None], bounds, inverted)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return Decoded(np.atleast_3d(np.asarray(image.convert(mode))))


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path)
    except Image.DecompressionBombError:  # Pillow's limit is above ours, so report ours
        limits.PIXELS.check(2 * (Image.MAX_IMAGE_PIXELS or 0), path)
        raise


def _tiff_tag(image: Image.Image, tag: int) -> int | None:
    """A TIFF tag's value, or its largest value if it has one for each channel."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile) or tag not in image.tag_v2:
        return None
    return int(np.max(image.tag_v2[tag]))


def _is_preview(page: Image.Image, first_size: tuple[int, int]) -> bool:
    """Whether a page is marked as a thumbnail, or is at most half as large as the first page."""
    if (_tiff_tag(page, ExifTags.Base.NewSubfileType) or 0) & _REDUCED_RESOLUTION:
        return True
    halved = 2 * page.width <= first_size[0] + 1 and 2 * page.height <= first_size[1] + 1
    return halved and page.size != first_size


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _needs_range(path: Path, image: ImageFile.ImageFile) -> bool:
    """Whether the image has over 8 bits, and its file does not state how many it uses.

    JPEG 2000 and PNM can state a depth such as 12 bits. Pillow then scales the image by it.
    """
    if not _is_deep_grey(image) and image.mode not in ("RGB", "RGBA", "LA"):
        return False
    if image.format == "JPEG2000":
        data = path.read_bytes()
        depth = data[data.index(_CODESTREAM_START) + _FIRST_COMPONENT_DEPTH]
        return (depth & 0x7F) + 1 >= 16
    if image.format == "PPM" and image.mode != "F":
        tile = image.tile[0]
        if tile.codec_name == "raw":
            return _is_deep_grey(image)
        return isinstance(tile.args, tuple) and tile.args[-1] == 65535  # the file's maxval
    if image.format == "PNG":
        return _is_deep_grey(image) or any(";16" in str(tile.args) for tile in image.tile)
    return _is_deep_grey(image) or (_tiff_tag(image, ExifTags.Base.BitsPerSample) or 8) > 8


def _deep_colour(path: Path, image: ImageFile.ImageFile, frame: int) -> np.ndarray:
    """Decode a colour image of 16 bits, and drop any alpha channel."""
    import imagecodecs

    data = path.read_bytes()
    if image.format == "PNG":
        values = imagecodecs.png_decode(data)
    elif image.format == "JPEG2000":
        values = imagecodecs.jpeg2k_decode(data)
    elif image.format == "PPM":
        values = _ppm_samples(data, image)
    else:
        values = imagecodecs.tiff_decode(data, index=frame)
        if _tiff_tag(image, ExifTags.Base.PlanarConfiguration) == _SEPARATE_PLANES:
            values = np.moveaxis(values, 0, -1)
    channels = 3 if values.shape[2] > 2 else 1
    return np.asarray(values[..., :channels])


def _ppm_samples(data: bytes, image: ImageFile.ImageFile) -> np.ndarray:
    """The samples after a PPM header, as text or big-endian words. imagecodecs has no PPM."""
    tile = image.tile[0]
    count = image.height * image.width * 3
    if tile.codec_name == "ppm_plain":
        samples = np.array(data[tile.offset :].split()[:count]).astype(np.int64)
    else:
        samples = np.frombuffer(data, ">u2", count, tile.offset)
    return samples.astype(np.uint16).reshape(image.height, image.width, 3)


def _upright(values: np.ndarray, image: Image.Image) -> np.ndarray:
    """Apply the orientation that `image` states to each channel of `values`."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    channels = []
    for channel in np.moveaxis(values, 2, 0):
        plane = Image.fromarray(channel)
        plane.getexif()[ExifTags.Base.Orientation] = orientation
        channels.append(np.asarray(ImageOps.exif_transpose(plane)))
    return np.dstack(channels)
