"""Arrays with a description, in a safetensors file: no pickle, and readable by other tools."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fedgauge.records import Arrays, Json, to_json
from fedgauge.store.files import FORMAT, checked_format, damaged, write_bytes
from fedgauge.store.migrations import migrate
from fedgauge.store.migrations.stored import StoredArrays

SUFFIX = ".safetensors"


def tensor_bytes(arrays: Arrays, about: Json) -> bytes:
    """Return the bytes of a file that holds `arrays`, with `about` as its metadata."""
    ordered = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return save(ordered, {"fedgauge": to_json({"format": FORMAT, **about})})


def write_tensors(path: Path, arrays: Arrays, about: Json) -> None:
    """Write `arrays` atomically, with `about` as the file's metadata."""
    write_bytes(path, tensor_bytes(arrays, about))


def read_tensors(path: Path, only_about: bool = False) -> tuple[Arrays, Json]:
    """Return a file's arrays and its metadata. With `only_about`, the arrays are not read."""
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {})["fedgauge"])
            found = checked_format(about.pop("format", None), path)
            names = file.keys()
            arrays = {} if only_about else {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise damaged(path, error) from None
    stored = StoredArrays(path, about, names, arrays)
    migrate(stored, found)
    return stored.arrays, stored.about


def as_array(content: bytes) -> np.ndarray:
    """Wrap bytes, such as a forest's JSON, in an array, which messages and checkpoints can hold."""
    return np.frombuffer(content, dtype=np.uint8)
