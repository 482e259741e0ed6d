"""Reading .npz files without ever unpickling."""

import math
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.records import Arrays, IntArray

_DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)


def read_npz(
    path: Path,
    wanted: Collection[str],
    check_shape: Callable[[str, tuple[int, ...]], None] | None = None,
) -> tuple[Arrays, list[str]]:
    """Those of the wanted arrays that the file has, and the names of all that it has.

    `check_shape` sees each one's name and shape before any is unpacked.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not an .npz file, or cut short. Write it with numpy.savez.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            keys, size = [key for key in archive.files if key in wanted], 0
            for key in keys:
                shape, dtype = _header(archive.zip, key)
                if dtype.hasobject:
                    raise InputError(
                        f'{path}: "{key}" holds Python objects, and reading those with pickle '
                        "could run code. Save it as a plain array of numbers or text."
                    )
                if check_shape:
                    check_shape(key, shape)
                limits.BYTES.check(size := size + math.prod(shape) * dtype.itemsize, path)
            return {key: np.asarray(archive[key]) for key in keys}, list(archive.files)
    except InputError:
        raise
    except MemoryError:
        raise limits.out_of_memory(path) from None
    except (KeyError, *_DAMAGE) as error:
        raise InputError(f"{path}: the file is damaged ({error}). Copy it again.") from None


def _header(archive: zipfile.ZipFile, key: str) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(f"{key}.npy") as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    return shape, dtype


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
