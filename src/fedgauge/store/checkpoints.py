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
    """A checkpoint's metadata: its round, its client, and what it was trained from."""

    round: int
    client: int
    site: str = ""
    run: str  # a fingerprint of the data and settings that it was trained with
    digest: str  # the checksum of its arrays
    order: list[str] = []  # the arrays' original order, which the file does not keep
    metrics: dict[str, Number] = {}
    missing: dict[str, str] = {}  # for the global model: the sites lost in this round, and why
    cautions: list[str] = Field(default=[], exclude=True)  # for the model card; from migrations

    @property
    def name(self) -> str:
        """The checkpoint's name in its folder."""
        return checkpoint_name(self.round, self.client)


def checkpoint_name(number: int, client: int) -> str:
    """Return the name of the checkpoint of `client`, or `GLOBAL_CLIENT`, after round `number`."""
    owner = "global" if client == GLOBAL_CLIENT else f"client-{client:03d}"
    return f"round-{number:04d}-{owner}"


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
        """Return the path of the checkpoint `name`, which need not exist."""
        return self.path / f"{name}{SUFFIX}"

    def about(self, name: str) -> Checkpoint:
        """Return the metadata of the checkpoint `name`, without reading its weights."""
        return Checkpoint(**read_tensors(self.file(name), only_about=True)[1])

    def checked(self, checkpoint: Checkpoint) -> Arrays:
        """Return the weights of `checkpoint`. Raise `InputError` if its file has changed since."""
        name = checkpoint.name
        if not self.file(name).is_file() or self.about(name).digest != checkpoint.digest:
            raise InputError(f"{self.file(name)}: missing or stale. Rerun federated_training.")
        return self[name]

    def global_model(self, checkpoints: Iterable[Checkpoint]) -> Arrays:
        """Assemble the global model after these rounds. Each round stores what it changed."""
        model: Arrays = {}
        for checkpoint in checkpoints:
            if checkpoint.client == GLOBAL_CLIENT:
                model |= self.checked(checkpoint)
        return model

    def write(self, arrays: Arrays, **about: object) -> Checkpoint:
        """Store `arrays`, with the fields of `Checkpoint` in `about`, and return the metadata."""
        checkpoint = Checkpoint.model_validate({"digest": fingerprint_arrays(arrays), **about})
        write_tensors(self.file(checkpoint.name), arrays, plain(checkpoint))
        return checkpoint

    def keep_only(self, model: Arrays) -> Checkpoint:
        """Store a finished `model` as the one global checkpoint, and delete every other."""
        self.keep_finished(run="", rounds=0, sites=0)
        return self.write(model, round=1, client=GLOBAL_CLIENT, run="")

    def runs(self) -> set[str]:
        """Return the fingerprint of the run that finished the first round, if there is one."""
        first = self._intact(checkpoint_name(1, GLOBAL_CLIENT))
        return {first.run} if first else set()

    def keep_finished(self, run: str, rounds: int, sites: int) -> list[Checkpoint]:
        """Keep the consecutive finished rounds of a run, and delete every other checkpoint.

        A round is finished once its global model is written, which happens last.

        Parameters
        ----------
        run : str
            The fingerprint of the training's data and settings.
        rounds, sites : int
            The numbers of rounds and of clients in the training.

        Returns
        -------
        list of Checkpoint
            Those kept, round by round, with each round's global checkpoint last.
        """
        kept: list[Checkpoint] = []
        for number in range(1, rounds + 1):
            finished = self._finished_round(run, number, sites)
            if not finished:
                break
            kept += finished
        for name in set(self) - {checkpoint.name for checkpoint in kept}:
            self.file(name).unlink()
        for leftover in self.path.glob(".*.partial*"):
            leftover.unlink()
        return kept

    def _finished_round(self, run: str, number: int, sites: int) -> list[Checkpoint]:
        """A round's checkpoints, or none if any that it should have is missing or damaged."""
        found = []
        for client in (*range(sites), GLOBAL_CLIENT):
            checkpoint = self._intact(checkpoint_name(number, client))
            if checkpoint is not None and checkpoint.run == run:
                found.append(checkpoint)
        if not found or found[-1].client != GLOBAL_CLIENT:
            return []
        *clients, global_checkpoint = found
        return found if len(clients) == sites - len(global_checkpoint.missing) else []

    def _intact(self, name: str) -> Checkpoint | None:
        try:
            self[name]  # reading the weights verifies their checksum
            return self.about(name)
        except NewerFormatError:
            raise
        except (KeyError, InputError):
            return None
