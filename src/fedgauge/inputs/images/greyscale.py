"""DICOM's greyscale pipeline: padding, the modality transform, and the VOI transform.

References are to part 3 of the DICOM standard. Lookup tables are applied here, because pydicom 3.0
wraps the index of an 8-bit table and fails on a modality table with 12-bit entries. highdicom 0.28
reads only entries of 8 or 16 bits. Neither library applies the padding value.

`attributes` is a data set with one frame's image attributes (group 0028) and the file's meta data.
"""

import numpy as np
from pydicom import Dataset
from pydicom.pixels import processing

from fedgauge.inputs.images.scaling import Range
from fedgauge.records import BoolArray, IntArray

_WORD = 2**16
_WINDOW_BITS = 8  # of a window's output
_SPARE_BITS = 1  # A table whose brightest entry is over a quarter of white may be meant as it is.


def transformed(stored: np.ndarray, attributes: Dataset) -> np.ndarray:
    """Apply the modality table or the rescale, and then the first VOI table or window (C.11)."""
    signed = attributes.get("PixelRepresentation") == 1
    modality_table = _first_table(attributes, "ModalityLUTSequence")
    values: np.ndarray
    if modality_table is not None:
        values = _look_up(stored, modality_table, attributes, signed)
        signed = False
    elif _rescale(attributes) != (1, 0):
        slope, intercept = _rescale(attributes)
        values = stored.astype(np.float64) * slope + intercept
        signed = signed or slope < 0 or intercept < 0
    else:
        values = stored
    voi_table = _first_table(attributes, "VOILUTSequence")
    if voi_table is not None:
        return _look_up(values, voi_table, attributes, signed)
    if _has_window(attributes):
        return _windowed(values, attributes)
    return values


def stated_range(attributes: Dataset) -> Range | None:
    """The range of `transformed`'s output, or None if the header does not settle it."""
    voi_table = _first_table(attributes, "VOILUTSequence")
    if voi_table is not None:
        return 0, 2 ** _entry_bits(voi_table, attributes)
    if _has_window(attributes):
        return 0, 2**_WINDOW_BITS - 1
    modality_table = _first_table(attributes, "ModalityLUTSequence")
    if modality_table is not None:
        fills_a_word = modality_table.LUTDescriptor[2] >= 16
        return None if fills_a_word else range_of_bits(_entry_bits(modality_table, attributes))
    if _rescale(attributes) == (1, 0) and attributes.get("PixelRepresentation") == 0:
        return range_of_bits(attributes.get("BitsStored", attributes.BitsAllocated))
    return None


def range_of_bits(bits: int) -> Range | None:
    """The range of unsigned values. A depth of 16 bits says nothing: such files often use fewer."""
    if bits >= 16:
        return None
    return (0, 2**bits) if bits > 1 else (0, 1)


def padding(stored: np.ndarray, attributes: Dataset) -> BoolArray | None:
    """Which stored values lie outside the image (C.7.5.1.1.2), or None if no padding is stated."""
    for prefix in ("", "Float", "DoubleFloat"):
        value = attributes.get(f"{prefix}PixelPaddingValue")
        if value is None:
            continue
        limit = attributes.get(f"{prefix}PixelPaddingRangeLimit")
        ends = [value, value if limit is None else limit]
        if not prefix:  # files often give these the wrong one of the types US and SS
            ends = [_as_word(end, signed=stored.dtype.kind == "i") for end in ends]
        return np.asarray((stored >= min(ends)) & (stored <= max(ends)))
    return None


def _rescale(attributes: Dataset) -> tuple[float, float]:
    return float(attributes.get("RescaleSlope", 1)), float(attributes.get("RescaleIntercept", 0))


def _as_word(value: int, signed: bool) -> int:
    """Read the same 16 bits as a signed or as an unsigned number."""
    value %= _WORD
    return value - _WORD if signed and value >= _WORD // 2 else value


def _first_table(attributes: Dataset, keyword: str) -> Dataset | None:
    """The sequence's first lookup table. Some files have an empty item in its place."""
    tables: list[Dataset] = attributes.get(keyword) or []
    if tables and tables[0].get("LUTDescriptor") and tables[0].get("LUTData") is not None:
        return tables[0]
    return None


def _entries(table: Dataset, attributes: Dataset) -> IntArray:
    """A table's entries. Those of 8 bits may take a word each, or be packed two to a word."""
    count = _as_word(table.LUTDescriptor[0], signed=False) or _WORD
    if isinstance(table.LUTData, bytes):
        little_endian = attributes.file_meta.TransferSyntaxUID.is_little_endian
        words = np.frombuffer(table.LUTData, "<u2" if little_endian else ">u2")
    else:
        words = np.atleast_1d(table.LUTData).astype(np.uint16)
    if len(words) >= count:
        return words[:count]
    if table.LUTDescriptor[2] <= 8 and 2 * len(words) >= count:
        return words.astype("<u2").view(np.uint8)[:count]
    raise ValueError(f"its lookup table has {len(words)} of {count} entries")


def _entry_bits(table: Dataset, attributes: Dataset) -> int:
    """The stated depth of a table's entries, unless the entries show that it is wrong.

    They may need more bits. Or they may need so many fewer that even the brightest would be nearly
    black, as when a file states the size of a word and not of its contents.
    """
    stated = int(table.LUTDescriptor[2])
    used = int(_entries(table, attributes).max()).bit_length()
    return stated if 0 <= stated - used <= _SPARE_BITS else used


def _look_up(values: np.ndarray, table: Dataset, attributes: Dataset, signed: bool) -> IntArray:
    """Values before the first entry or after the last take that entry (C.11.1.1, C.11.2.1.1)."""
    entries = _entries(table, attributes)
    first_mapped = table.LUTDescriptor[1]
    if signed:
        first_mapped = _as_word(first_mapped, signed=True)
    places = np.rint(np.nan_to_num(values.astype(np.float64)) - first_mapped)
    return np.asarray(entries[places.clip(0, len(entries) - 1).astype(np.intp)])


def _has_window(attributes: Dataset) -> bool:
    if attributes.get("WindowCenter") is None or attributes.get("WindowWidth") is None:
        return False
    return bool(np.ravel(attributes.WindowWidth)[0] > 0)


def _windowed(values: np.ndarray, attributes: Dataset) -> np.ndarray:
    """Apply the first window.

    pydicom derives its output range from the bit depth and the rescale, which a negative slope
    reverses. It is therefore given the window alone.
    """
    window = Dataset()
    window.PhotometricInterpretation = "MONOCHROME2"
    window.BitsStored = _WINDOW_BITS
    window.PixelRepresentation = 0
    window["WindowCenter"] = attributes["WindowCenter"]
    window["WindowWidth"] = attributes["WindowWidth"]
    function = attributes.get("VOILUTFunction", "LINEAR").upper()
    if function == "LINEAR" and np.ravel(attributes.WindowWidth)[0] < 1:
        function = "LINEAR_EXACT"  # LINEAR is defined only for widths of 1 or more (C.11.2.1.2)
    window.VOILUTFunction = function
    return processing.apply_windowing(values, window)
