"""Choosing an image file's reader: DICOM by its content, the others by their suffix."""

import struct
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fedgauge.inputs.images import pictures
from fedgauge.inputs.images.decoded import Decoded, Header

DICOM_SUFFIXES = {".dcm", ".dicom", ".dic", ".ima"}
SUFFIXES = pictures.SUFFIXES | DICOM_SUFFIXES
NO_HEADER = -1  # in place of the frame, for a file whose pages could not be counted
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
    if (suffix := path.suffix.lower()) in SUFFIXES:
        return suffix in DICOM_SUFFIXES
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    return False


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or is_dicom(path)


def read_header(path: Path) -> Header:
    with warnings.catch_warnings(action="ignore"):
        if is_dicom(path):
            from fedgauge.inputs.images import dicom

            return dicom.read_header(path)
        return pictures.read_header(path)


def decode(path: Path, frame: int = 0) -> Decoded:
    if frame == NO_HEADER:
        frame = read_header(path).frames[0]  # it fails again, and says why
    with warnings.catch_warnings(action="ignore"):
        if is_dicom(path):
            from fedgauge.inputs.images import dicom

            return dicom.decode(path, frame)
        return pictures.decode(path, frame)
