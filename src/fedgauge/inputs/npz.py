"""Reading .npz files without ever unpickling."""

import io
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
# In bytes. NumPy has the same limit, but reads the whole header before it checks.
_LONGEST_HEADER = 10_000


def read_npz(
    path: Path,
    wanted: Collection[str],
    check_shape: Callable[[str, tuple[int, ...]], None] | None = None,
) -> tuple[Arrays, list[str]]:
    """Read some of a file's arrays, after checking their headers against the limits.

    Parameters
    ----------
    path : Path
    wanted : collection of str
        The names of the arrays to read. The file need not have them all.
    check_shape : callable, optional
        It is called with each array's name and shape before any array is unpacked.

    Returns
    -------
    arrays : dict of str to ndarray
    names : list of str
        The names of all the arrays in the file.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not an .npz file, or cut short. Write it with numpy.savez.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            keys = [key for key in archive.files if key in wanted]
            total_bytes = 0
            for key in keys:
                shape, dtype = _header(archive.zip, key)
                if dtype.hasobject:
                    raise InputError(
                        f'{path}: "{key}" holds Python objects, and reading those with pickle '
                        "could run code. Save it as a plain array of numbers or text."
                    )
                if check_shape:
                    check_shape(key, shape)
                total_bytes += math.prod(shape) * dtype.itemsize
                limits.BYTES.check(total_bytes, path)
            return {key: np.asarray(archive[key]) for key in keys}, list(archive.files)
    except InputError:
        raise
    except MemoryError:
        raise limits.out_of_memory(path) from None
    except (KeyError, *_DAMAGE) as error:
        raise InputError(f"{path}: the file is damaged ({error}). Copy it again.") from None


def _header(archive: zipfile.ZipFile, key: str) -> tuple[tuple[int, ...], np.dtype]:
    """Read an array's shape and type, without unpacking more than a sound header would need."""
    with archive.open(f"{key}.npy") as file:
        is_version_1 = np.lib.format.read_magic(file) == (1, 0)
        length_field = file.read(2 if is_version_1 else 4)
        length = int.from_bytes(length_field, "little")
        if length > _LONGEST_HEADER:
            raise ValueError(f'"{key}" has a header of {length:,} bytes')
        header = io.BytesIO(length_field + file.read(length))
    if is_version_1:
        shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(header)
    return shape, dtype


def whole_numbers(array: np.ndarray, key: str, source: str, least: int | None = 0) -> IntArray:
    """Return an array as integers, or raise an error that names its `source` and `key`.

    Floats and Booleans are accepted if they are whole. No value may be under `least`.
    """
    if array.dtype.kind not in "iubf":
        raise InputError(f'{source}: "{key}" must hold whole numbers, but holds {array.dtype}.')
    if array.dtype.kind == "f":
        is_fraction = ~np.isfinite(array) | (array != np.rint(array))
        if is_fraction.any():
            example = array[is_fraction][0]
            raise InputError(f'{source}: "{key}" must hold whole numbers, not {example}.')
    if least is not None and array.size and array.min() < least:
        raise InputError(f'{source}: "{key}" holds {array.min()}; the least allowed is {least}.')
    return array if array.dtype.kind in "iu" else array.astype(np.int64)
