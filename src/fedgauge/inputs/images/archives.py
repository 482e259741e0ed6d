"""Unpacking a study's images from a zip file, so that sites can stream them from disk."""

import shutil
import zipfile
import zlib
from pathlib import Path

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.images.folders import is_shown


def is_archive(path: Path) -> bool:
    """Whether `path` is a zip file."""
    return path.is_file() and path.suffix.lower() == ".zip"


def unpack(archive: Path, folder: Path) -> None:
    """Extract `archive` into `folder`, unless it is past the size limit or will not fit."""
    try:
        with zipfile.ZipFile(archive) as file:
            size = sum(entry.file_size for entry in file.infolist())
            limits.BYTES.check(size, f"{archive}, when unpacked")
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"{archive}: its {size:,} bytes do not fit under {folder.parent}.")
            file.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{archive}: cannot be unpacked ({error}). Unpack it yourself.") from None


def content_of(folder: Path) -> Path:
    """Find the data in an unpacked archive: its manifest.csv, or else its folder of sites.

    If the archive holds a single folder, the data are looked for inside that.
    """
    shown = [entry for entry in folder.iterdir() if is_shown(entry.name)]
    if len(shown) == 1 and shown[0].is_dir():
        folder = shown[0]
    manifests = (entry for entry in folder.iterdir() if entry.name.lower() == "manifest.csv")
    return next(manifests, folder)
