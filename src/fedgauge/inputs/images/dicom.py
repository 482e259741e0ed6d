"""Reading DICOM through pydicom. Of the header, only the patient's id is passed on, for splits."""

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
from fedgauge.inputs.images.decoded import Decoded, Header, NoImageError
from fedgauge.inputs.images.scaling import Range

logging.getLogger("pydicom").setLevel(logging.CRITICAL)  # its warnings quote header fields

_DAMAGE = (AttributeError, EOFError, LookupError, RuntimeError, StopIteration, TypeError)
_UNPARSED = (BytesLengthException, InvalidDicomError, struct.error, zlib.error)
_DISPLAY = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, *_UNPARSED) as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None


@_as_value_errors()
def read_header(path: Path) -> Header:
    file = pydicom.dcmread(path, force=True, stop_before_pixels=True)
    if "Rows" not in file:
        kind = file.get("SOPClassUID") or file.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image" not in kind.name:
            raise NoImageError
        raise ValueError("it is no DICOM image, or was cut short")
    frames, area = int(file.get("NumberOfFrames") or 1), file.Rows * file.Columns
    limits.PIXELS.check(area, path)
    limits.FRAMES.check(frames, path)
    limits.PACKED_BYTES.check(frames * area * file.SamplesPerPixel * file.BitsAllocated // 8, path)
    deep = _bounds(_of_frame(file, 0)) is None
    return Header(tuple(range(max(frames, 1))), 0, deep, str(file.get("PatientID") or "").strip())


@_as_value_errors()
def decode(path: Path, frame: int = 0) -> Decoded:
    """The rescale and then the first window, as a viewer applies them."""
    file = _read(path, path.stat().st_mtime_ns)
    values, shown = pixel_array(file, index=frame), _of_frame(file, frame)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = processing.apply_color_lut(values, file)[..., :3]
    elif values.ndim == 2:
        values = processing.apply_modality_lut(values, shown)
        if _has_window(shown):
            values = processing.apply_voi_lut(values, shown)
    inverted = file.PhotometricInterpretation == "MONOCHROME1"
    bounds = _bounds(shown)
    deep = values if bounds or values.dtype != np.uint8 else values.astype(np.uint16)
    return Decoded(np.atleast_3d(deep), bounds, inverted)


@lru_cache(1)
def _read(path: Path, _modified: int) -> pydicom.Dataset:
    """Kept, since a file's frames are asked for one after another."""
    file = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in file.file_meta:
        file.file_meta.TransferSyntaxUID = _BY_ENCODING[file.original_encoding]  # type: ignore[index]
    return file


def _of_frame(file: pydicom.Dataset, frame: int) -> pydicom.Dataset:
    """The pixel attributes. Enhanced files keep the rescale and the window in functional groups."""
    shown = file.group_dataset(0x0028)
    shown.file_meta = pydicom.FileMetaDataset(file.file_meta)
    own = file.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for group in (*file.get("SharedFunctionalGroupsSequence", []), *own):
        for item in (item for name in _DISPLAY for item in group.get(name, [])):
            shown.update(item)
    for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if name in shown and shown.get(name) in (None, ""):
            delattr(shown, name)
    return shown


def _has_window(shown: pydicom.Dataset) -> bool:
    window = shown.get("WindowCenter") is not None and np.min(shown.get("WindowWidth") or 0) > 0
    return shown.SamplesPerPixel == 1 and bool(window or shown.get("VOILUTSequence"))


def _bounds(shown: pydicom.Dataset) -> Range | None:
    """The range of what `decode` gives, where the header settles it."""
    if shown.PhotometricInterpretation == "PALETTE COLOR":
        return 0, 2 ** (8 * processing.apply_color_lut(np.zeros(1, np.uint8), shown).itemsize)
    if shown.SamplesPerPixel == 1 and shown.get("VOILUTSequence"):
        return 0, 2 ** shown.VOILUTSequence[0].LUTDescriptor[2]
    if _has_window(shown):
        low, high = sorted(processing.apply_windowing(np.array([-np.inf, np.inf]), shown))
        return low, high
    rescale = shown.get("RescaleSlope", 1), shown.get("RescaleIntercept", 0)
    plain = rescale == (1, 0) and not shown.get("ModalityLUTSequence")
    bits = shown.get("BitsStored", 32)
    if plain and bits < 16 and not shown.PixelRepresentation:
        return 0, 2**bits if bits > 1 else 1
    return None
