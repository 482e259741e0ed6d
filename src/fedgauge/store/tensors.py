"""Arrays with a description, in a safetensors file: no pickle, and readable by other tools."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fedgauge.records import Arrays, Json, to_json
from fedgauge.store.files import FORMAT, check_format, damaged, write_bytes

SUFFIX = ".safetensors"


def tensor_bytes(arrays: Arrays, about: Json) -> bytes:
    ordered = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return save(ordered, {"fedgauge": to_json({"format": FORMAT, **about})})


def write_tensors(path: Path, arrays: Arrays, about: Json) -> None:
    write_bytes(path, tensor_bytes(arrays, about))


def read_tensors(path: Path, only_about: bool = False) -> tuple[Arrays, Json]:
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {})["fedgauge"])
            check_format(about.pop("format", None), path)
            names = [] if only_about else file.keys()
            return {name: file.get_tensor(name) for name in names}, about
    except (OSError, SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise damaged(path, error) from None


def tensor_format(path: Path) -> int:
    """The version of a file that `read_tensors` has accepted."""
    with safe_open(path, "numpy") as file:
        return int(json.loads(file.metadata()["fedgauge"])["format"])


def as_array(content: bytes) -> np.ndarray:
    """Bytes, such as a forest's JSON, in the form that messages and checkpoints hold."""
    return np.frombuffer(content, dtype=np.uint8)
