"""A site's prediction cache: a file for each checkpoint, holding its output for each case."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fedgauge.errors import InputError, NewerFormatError
from fedgauge.records import FloatArray
from fedgauge.store.tensors import SUFFIX, read_tensors, write_tensors


class PredictionCache(Mapping[str, FloatArray]):
    """Maps a checkpoint's name to its logits (cases × classes) or margins (cases).

    Each entry is stored with a key: a fingerprint of the checkpoint and the data that made it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(file.stem for file in self.path.glob(f"[!.]*{SUFFIX}")))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> FloatArray:
        if not self._file(name).is_file():
            raise KeyError(name)
        return read_tensors(self._file(name))[0]["outputs"]

    def holds(self, name: str, key: str) -> bool:
        """Say whether the entry `name` is stored with this `key`. A damaged entry is not."""
        file = self._file(name)
        try:
            return bool(read_tensors(file, only_about=True)[1].get("key") == key)
        except NewerFormatError:
            raise
        except InputError:
            return False

    def read(self, name: str, key: str) -> FloatArray:
        """Return the entry `name`. Raise `InputError` if it is missing or has another `key`."""
        file = self._file(name)
        arrays, about = read_tensors(file) if file.is_file() else ({}, {})
        if about.get("key") != key:
            raise InputError(
                f'Its cached predictions of "{name}" are missing or stale. Rerun '
                "federated_training."
            )
        return arrays["outputs"]

    def write(self, name: str, key: str, outputs: FloatArray) -> None:
        """Store `outputs` as the entry `name`, with its `key`."""
        write_tensors(self._file(name), {"outputs": outputs}, {"key": key})

    def _file(self, name: str) -> Path:
        if not re.fullmatch(r"[a-z0-9-]{1,64}", name):  # a name may come from the network
            raise InputError(f"{name!r} is not a checkpoint's name.")
        return self.path / f"{name}{SUFFIX}"
