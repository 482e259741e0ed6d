"""Choosing an image file's reader. DICOM is recognised by its content, other formats by suffix."""

import struct
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fedgauge.inputs.images import pictures
from fedgauge.inputs.images.decoded import Decoded, Header

DICOM_SUFFIXES = {".dcm", ".dicom", ".dic", ".ima"}
SUFFIXES = pictures.SUFFIXES | DICOM_SUFFIXES
NO_HEADER = -1  # stands for the frame number of a file whose header could not be read
# What the readers raise on a damaged file.
UNREADABLE = (
    LookupError,
    struct.error,
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    TypeError,
    RuntimeError,
    Image.DecompressionBombError,
)


def is_dicom(path: Path) -> bool:
    """Whether the file has a DICOM suffix, or has no image suffix and starts as DICOM does."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return suffix in DICOM_SUFFIXES
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    return False


def is_image(path: Path) -> bool:
    """Whether the file is of a format that is read. It may still be damaged."""
    return path.suffix.lower() in SUFFIXES or is_dicom(path)


def read_header(path: Path) -> Header:
    """Read a file's header. A damaged file raises one of `UNREADABLE`."""
    with warnings.catch_warnings(action="ignore"):
        if is_dicom(path):
            from fedgauge.inputs.images import dicom

            return dicom.read_header(path)
        return pictures.read_header(path)


def decode(path: Path, frame: int = 0) -> Decoded:
    """Decode one page or frame, counted from 0. A damaged file raises one of `UNREADABLE`."""
    if frame == NO_HEADER:
        frame = read_header(path).frames[0]  # this raises the header's error again
    with warnings.catch_warnings(action="ignore"):
        if is_dicom(path):
            from fedgauge.inputs.images import dicom

            return dicom.decode(path, frame)
        return pictures.decode(path, frame)
