"""Typed, validated values that travel as plain JSON: in messages, stages and releases."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = IntArray | BoolArray | slice
Arrays: TypeAlias = dict[str, NDArray[Any]]
Json: TypeAlias = dict[str, Any]

# JSON has no NaN, so it travels as null.
Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
Floats = Annotated[np.ndarray, BeforeValidator(lambda value: np.asarray(value, dtype=np.float64))]
Counts = Annotated[np.ndarray, BeforeValidator(lambda value: np.asarray(value, dtype=np.int64))]


class Record(BaseModel):
    """The base of immutable, validated values. Unknown fields are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True
    )


def plain(value: Any) -> Any:
    """Convert records, arrays and NumPy scalars in `value` to dicts, lists, numbers and None."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        return {name: plain(field) for name, field in value if not fields[name].exclude}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, list | tuple):
        is_plain = set(map(type, value)) == {float} and math.isfinite(sum(value))
        return list(value) if is_plain else [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def to_json(value: Any, indent: int | None = None) -> str:
    """Return `value` as strict JSON text, in which NaN and infinity become null."""
    return json.dumps(plain(value), allow_nan=False, indent=indent)


def fingerprint(*parts: Any) -> str:
    """Return a hash, in 24 hexadecimal digits, of settings or other small values."""
    text = json.dumps(plain(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def fingerprint_arrays(arrays: Mapping[str, NDArray[Any]]) -> str:
    """Return a hash, in 24 hexadecimal digits, of the arrays' names, types, shapes and values."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = arrays[name]
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:24]


def derive_seed(*parts: Any) -> int:
    """Return a random seed that depends only on `parts`, and not on any earlier draw."""
    return int(fingerprint(*parts)[:7], 16)
