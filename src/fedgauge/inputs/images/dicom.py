"""Reading DICOM through pydicom. The only header field passed on is the patient's id."""

import logging
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import processing
from pydicom.pixels.utils import pixel_array

from fedgauge.inputs import limits
from fedgauge.inputs.images import greyscale
from fedgauge.inputs.images.decoded import Decoded, Header, NoImageError
from fedgauge.inputs.images.scaling import Range

logging.getLogger("pydicom").setLevel(logging.CRITICAL)  # its warnings quote header fields

# What pydicom raises on a damaged file.
_DAMAGE = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    RuntimeError,
    StopIteration,
    TypeError,
    struct.error,
    zlib.error,
)
_DISPLAY_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
# The transfer syntax of a file without meta data, by (implicit VR, little endian).
_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None


@_as_value_errors()
def read_header(path: Path) -> Header:
    """Count a file's frames and check its size, without reading its pixels."""
    file = _open(path, stop_before_pixels=True)
    if "Rows" not in file:
        kind = file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image" not in kind.name:
            raise NoImageError
        raise ValueError("it is no DICOM image, or was cut short")
    frames = int(file.get("NumberOfFrames") or 1)
    area = file.Rows * file.Columns
    limits.PIXELS.check(area, path)
    limits.FRAMES.check(frames, path)
    limits.PACKED_BYTES.check(frames * area * file.SamplesPerPixel * file.BitsAllocated // 8, path)
    return Header(
        frames=tuple(range(max(frames, 1))),
        needs_range=_stated_range(_frame_attributes(file, 0)) is None,
        patient=str(file.get("PatientID") or "").strip(),
    )


@_as_value_errors()
def decode(path: Path, frame: int = 0) -> Decoded:
    """Decode one frame, as a viewer would first show it."""
    file = _open_cached(path, path.stat().st_mtime_ns)
    values = pixel_array(file, index=frame)
    attributes = _frame_attributes(file, frame)
    padding = None
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = processing.apply_color_lut(values, file)[..., :3]
    elif values.ndim == 2:
        padding = greyscale.padding(values[..., None], attributes)
        values = greyscale.transformed(values, attributes)
    bounds = _stated_range(attributes)
    if bounds is None and values.dtype == np.uint8:
        values = values.astype(np.uint16)  # bytes would be taken as already scaled
    inverted = file.PhotometricInterpretation == "MONOCHROME1"
    return Decoded(np.atleast_3d(values), bounds, inverted, padding)


def _open(path: Path, stop_before_pixels: bool = False) -> pydicom.Dataset:
    file = pydicom.dcmread(path, force=True, stop_before_pixels=stop_before_pixels)
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = _BY_ENCODING[file.original_encoding]  # type: ignore[index]
    return file


@lru_cache(1)
def _open_cached(path: Path, _modified: int) -> pydicom.Dataset:
    """The last file is kept, because its frames are decoded one after another."""
    return _open(path)


def _frame_attributes(file: pydicom.Dataset, frame: int) -> pydicom.Dataset:
    """One frame's image attributes. An enhanced file has some of them in functional groups."""
    attributes = file.group_dataset(0x0028)
    attributes.file_meta = pydicom.FileMetaDataset(file.file_meta)
    shared_groups = file.get("SharedFunctionalGroupsSequence", [])
    frame_groups = file.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for group in (*shared_groups, *frame_groups):
        for keyword in _DISPLAY_GROUPS:
            for item in group.get(keyword, [])[:1]:
                attributes.update(item)
    for keyword in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if keyword in attributes and attributes.get(keyword) in (None, ""):
            delattr(attributes, keyword)
    return attributes


def _stated_range(attributes: pydicom.Dataset) -> Range | None:
    """The range of the values that `decode` returns, if the header settles it."""
    if attributes.PhotometricInterpretation == "PALETTE COLOR":
        colour = processing.apply_color_lut(np.zeros(1, np.uint8), attributes)
        return 0, 2 ** (8 * colour.itemsize)
    if attributes.SamplesPerPixel == 1:
        return greyscale.stated_range(attributes)
    return greyscale.range_of_bits(attributes.BitsStored)
