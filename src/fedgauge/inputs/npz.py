"""Reading .npz files without ever unpickling."""

import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.records import Arrays, IntArray

_DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)


def read_npz(path: Path, wanted: Collection[str]) -> tuple[Arrays, list[str]]:
    """Those of the wanted arrays that the file has, and the names of all that it has."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not an .npz file, or cut short. Write it with numpy.savez.")
    arrays, key = {}, ""
    try:
        with np.load(path, allow_pickle=False) as archive:
            for key in set(archive.files) & set(wanted):
                arrays[key] = np.asarray(archive[key])
            return arrays, list(archive.files)
    except _DAMAGE as error:
        if key and _holds_objects(path, key):
            raise InputError(
                f'{path}: "{key}" holds Python objects, and reading those with pickle could run '
                "code. Save it as a plain array of numbers or text."
            ) from None
        raise InputError(f"{path}: the file is damaged ({error}). Copy it again.") from None


def _holds_objects(path: Path, key: str) -> bool:
    with suppress(KeyError, *_DAMAGE), zipfile.ZipFile(path) as archive:
        file = archive.open(f"{key}.npy")
        np.lib.format.read_magic(file)
        return bool(np.lib.format.read_array_header_1_0(file)[2].hasobject)
    return False


def whole_numbers(array: np.ndarray, key: str, source: str, least: int | None = 0) -> IntArray:
    """Check that an array holds class numbers or the like, whatever its type."""
    if array.dtype.kind not in "iubf":
        raise InputError(f'{source}: "{key}" must hold whole numbers, but holds {array.dtype}.')
    if array.dtype.kind == "f":
        odd = ~np.isfinite(array) | (array != np.rint(array))
        if odd.any():
            raise InputError(f'{source}: "{key}" must hold whole numbers, not {array[odd][0]}.')
    if least is not None and array.size and array.min() < least:
        raise InputError(f'{source}: "{key}" holds {array.min()}; the least allowed is {least}.')
    return array if array.dtype.kind in "iu" else array.astype(np.int64)
