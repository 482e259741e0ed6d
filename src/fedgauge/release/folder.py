"""A release on disk: a folder of plain files, and a manifest with their checksums."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import ValidationError

from fedgauge.errors import InputError
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.release.model_card import ModelCard
from fedgauge.store.files import atomic_folder, checksum, damaged, format_of, read_json, write_json
from fedgauge.version import __version__

logger = logging.getLogger(__name__)

MANIFEST, CARD, SCHEMA, SOURCE = "manifest.json", "card.json", "schema.json", "source.json"
EARLIER = "earlier_releases"
R = TypeVar("R", bound=Record)


class Manifest(Record):
    track: str
    made_by: str
    files: dict[str, str]  # each file's SHA-256


@dataclass(frozen=True)
class ReleaseContents:
    """A release that is yet to be written. Each of the model's `files` is bytes, or one to copy."""

    card: ModelCard
    schema: Record | Json
    summary: Record | Json
    files: Mapping[str, bytes | Path]

    def write(self, path: Path) -> None:
        """A release that is there already stays if it is the same, and is otherwise set aside."""
        fresh = path.with_name(f".{path.name}.new")
        self._write(fresh)
        if _files_of(path) == _files_of(fresh):
            shutil.rmtree(fresh)
            return
        if path.exists():
            when = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
            (kept := path.with_name(EARLIER) / when).parent.mkdir(exist_ok=True)
            logger.info("The earlier release is kept in %s", path.rename(kept))
        fresh.rename(path)

    def _write(self, path: Path) -> None:
        with atomic_folder(path) as folder:
            card = {"MODEL_CARD.md": self.card.markdown().encode()}
            for name, content in {**self.files, **card}.items():
                (file := folder / name).parent.mkdir(exist_ok=True)
                if isinstance(content, Path):
                    shutil.copyfile(content, file)
                else:
                    file.write_bytes(content)
            write_json(folder / CARD, plain(self.card))
            write_json(folder / SCHEMA, plain(self.schema))
            write_json(folder / SOURCE, plain(self.summary), indent=None)
            names = sorted([*self.files, *card, CARD, SCHEMA, SOURCE])
            files = {name: checksum(folder / name) for name in names}
            made_by = f"fedgauge {__version__}"
            manifest = Manifest(track=self.card.track, made_by=made_by, files=files)
            write_json(folder / MANIFEST, plain(manifest))


@dataclass(frozen=True)
class Release:
    """A release whose every file has matched its checksum. Opening one runs no code from it."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "Release":
        release = cls._verified(path)
        if release.manifest.track == "ehr" and format_of(path / MANIFEST) == 1:
            source = read_json(release.file(SOURCE))
            if source["evidence"] or np.any(source["federation"]["moments"]):
                logger.warning(
                    "%s: its %s holds sums from which single patients' outcomes or values can be "
                    "read. It can be used here, but should be rebuilt before it is passed on: the "
                    "federation can rebuild it by running its study again with this fedgauge.",
                    *(path, SOURCE),
                )
        return release

    @classmethod
    def _verified(cls, path: Path) -> "Release":
        if not (path / MANIFEST).is_file():
            problem = f"holds no {MANIFEST}" if path.is_dir() else "no such folder"
            raise InputError(
                f"{path}: {problem}. Give the release folder that the federation sent you; a run "
                "writes it to OUT/06_models/TRACK/release."
            )
        release = cls(path, _parsed(Manifest, path / MANIFEST))
        for name, expected in release.manifest.files.items():
            file = path / name
            if ".." in Path(name).parts or Path(name).is_absolute() or not file.is_file():
                raise damaged(file, "the release's manifest lists it, and it is not there")
            if checksum(file) != expected:
                raise damaged(file, "it does not match its checksum in the release's manifest")
        return release

    @property
    def id(self) -> str:
        return fingerprint(self.manifest.files)[:12]

    @property
    def card(self) -> ModelCard:
        return self.read(ModelCard, CARD)

    def file(self, name: str) -> Path:
        if name not in self.manifest.files:
            raise damaged(self.path / MANIFEST, f"it does not list {name}")
        return self.path / name

    def contents(self) -> ReleaseContents:
        """To write it again with another card or summary."""
        written = (CARD, SCHEMA, SOURCE, "MODEL_CARD.md")
        files = {name: self.file(name) for name in self.manifest.files if name not in written}
        schema, summary = (read_json(self.file(name)) for name in (SCHEMA, SOURCE))
        return ReleaseContents(self.card, schema, summary, files)

    def read(self, kind: type[R], name: str) -> R:
        return _parsed(kind, self.file(name))


def _files_of(path: Path) -> dict[str, str] | None:
    try:
        return Release._verified(path).manifest.files
    except InputError:
        return None


def _parsed(kind: type[R], path: Path) -> R:
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
