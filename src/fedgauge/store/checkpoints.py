"""A folder of checkpoints: each client's after every round, and the global one."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import Field

from fedgauge.errors import InputError, NewerFormatError
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.records import Arrays, Number, Record, fingerprint_arrays, plain
from fedgauge.store.files import damaged
from fedgauge.store.tensors import SUFFIX, read_tensors, write_tensors


class Checkpoint(Record):
    """What a checkpoint's file says about itself."""

    round: int
    client: int
    site: str = ""
    run: str  # a fingerprint of the data and settings that it was trained with
    digest: str  # of its arrays
    order: list[str] = []  # of the arrays, where a strategy depends on it; the file sorts them
    metrics: dict[str, Number] = {}
    missing: dict[str, str] = {}  # for the global model: the sites lost in this round, and why
    cautions: list[str] = Field(default=[], exclude=True)  # for the model card; from migrations

    @property
    def name(self) -> str:
        return checkpoint_name(self.round, self.client)


def checkpoint_name(number: int, client: int) -> str:
    return f"round-{number:04d}-" + (
        "global" if client == GLOBAL_CLIENT else f"client-{client:03d}"
    )


class CheckpointFolder(Mapping[str, Arrays]):
    """Maps names such as "round-0003-client-001" to weights, which are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(file.stem for file in self.path.glob(f"round-*{SUFFIX}")))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Arrays:
        if not self.file(name).is_file():
            raise KeyError(name)
        arrays, about = read_tensors(self.file(name))
        if fingerprint_arrays(arrays) != about.get("digest"):
            raise damaged(self.file(name), "its weights do not match their checksum")
        return arrays

    def file(self, name: str) -> Path:
        return self.path / f"{name}{SUFFIX}"

    def about(self, name: str) -> Checkpoint:
        return Checkpoint(**read_tensors(self.file(name), only_about=True)[1])

    def checked(self, checkpoint: Checkpoint) -> Arrays:
        """The weights, provided that they are still the ones described."""
        name = checkpoint.name
        if not self.file(name).is_file() or self.about(name).digest != checkpoint.digest:
            raise InputError(f"{self.file(name)}: missing or stale. Rerun federated_training.")
        return self[name]

    def global_model(self, checkpoints: Iterable[Checkpoint]) -> Arrays:
        """The model after these rounds. A global checkpoint holds what its round changed."""
        model: Arrays = {}
        for checkpoint in checkpoints:
            if checkpoint.client == GLOBAL_CLIENT:
                model |= self.checked(checkpoint)
        return model

    def write(self, arrays: Arrays, **about: object) -> Checkpoint:
        checkpoint = Checkpoint.model_validate({"digest": fingerprint_arrays(arrays), **about})
        write_tensors(self.file(checkpoint.name), arrays, plain(checkpoint))
        return checkpoint

    def runs(self) -> set[str]:
        """Return the fingerprint of the run that finished the first round, if there is one."""
        first = self._intact(checkpoint_name(1, GLOBAL_CLIENT))
        return {first.run} if first else set()

    def keep_finished(self, run: str, rounds: int, sites: int) -> list[Checkpoint]:
        """Keep this run's unbroken series of finished rounds, and remove the rest.

        A round is finished once its global model is written, which happens last.
        """
        kept: list[Checkpoint] = []
        for number in range(1, rounds + 1):
            names = [checkpoint_name(number, client) for client in (*range(sites), GLOBAL_CLIENT)]
            found = [c for name in names if (c := self._intact(name)) and c.run == run]
            if not found or found[-1].client != GLOBAL_CLIENT:
                break
            if len(found) - 1 != sites - len(found[-1].missing):
                break
            kept += found
        for name in set(self) - {checkpoint.name for checkpoint in kept}:
            self.file(name).unlink()
        for leftover in self.path.glob(".*.partial*"):
            leftover.unlink()
        return kept

    def _intact(self, name: str) -> Checkpoint | None:
        try:
            self[name]
            return self.about(name)
        except NewerFormatError:
            raise
        except (KeyError, InputError):
            return None
