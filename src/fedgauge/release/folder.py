"""A release on disk: a folder of plain files, and a manifest with their checksums."""

import copy
import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fedgauge.errors import InputError
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.release.model_card import ModelCard
from fedgauge.store.files import atomic_folder, checksum, damaged, read_versioned_json, write_json
from fedgauge.store.migrations import migrate
from fedgauge.store.migrations.stored import StoredRelease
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
    redactions: Sequence[Callable[[Json], None]] = ()  # applied to the summary as it is written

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
            source = plain(self.summary)
            for redact in self.redactions:
                redact(source)
            write_json(folder / SOURCE, source, indent=None)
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
    _stored: StoredRelease = field(repr=False, compare=False)

    @classmethod
    def open(cls, path: Path) -> "Release":
        """Verify the release in the folder `path`, and read its documents in today's format."""
        manifest, found = _verified_manifest(path)
        card, schema, source = (
            read_versioned_json(_listed_file(path, manifest, name))[0]
            for name in (CARD, SCHEMA, SOURCE)
        )
        stored = StoredRelease(path, manifest.track, card, schema, source)
        migrate(stored, found)
        for warning in stored.warnings:
            logger.warning("%s: %s", path, warning)
        return cls(path, manifest, stored)

    @property
    def id(self) -> str:
        return fingerprint(self.manifest.files)[:12]

    @property
    def card(self) -> ModelCard:
        return self.read(ModelCard, CARD)

    def file(self, name: str) -> Path:
        """Return the path of a file of the model. For the JSON documents, use `read`."""
        return _listed_file(self.path, self.manifest, name)

    def document(self, name: str) -> Json:
        """Return `CARD`, `SCHEMA` or `SOURCE` as plain data, which the caller must not change."""
        stored = self._stored
        return {CARD: stored.card, SCHEMA: stored.schema, SOURCE: stored.source}[name]

    def read(self, kind: type[R], name: str) -> R:
        """Return `CARD`, `SCHEMA` or `SOURCE` as a validated record of type `kind`."""
        return _validated(kind, self.document(name), self.path / name)

    def contents(self) -> ReleaseContents:
        """Return the release's contents, from which to derive one with another card or summary."""
        written = (CARD, SCHEMA, SOURCE, "MODEL_CARD.md")
        files = {name: self.file(name) for name in self.manifest.files if name not in written}
        stored = copy.deepcopy(self._stored)
        return ReleaseContents(self.card, stored.schema, stored.source, files, stored.redactions)


def _verified_manifest(path: Path) -> tuple[Manifest, int]:
    """Check each file against the manifest. Return the manifest and the release's format."""
    if not (path / MANIFEST).is_file():
        problem = f"holds no {MANIFEST}" if path.is_dir() else "no such folder"
        raise InputError(
            f"{path}: {problem}. Give the release folder that the federation sent you; a run "
            "writes it to OUT/06_models/TRACK/release."
        )
    document, found = read_versioned_json(path / MANIFEST)
    manifest = _validated(Manifest, document, path / MANIFEST)
    for name, expected in manifest.files.items():
        file = path / name
        if ".." in Path(name).parts or Path(name).is_absolute() or not file.is_file():
            raise damaged(file, "the release's manifest lists it, and it is not there")
        if checksum(file) != expected:
            raise damaged(file, "it does not match its checksum in the release's manifest")
    return manifest, found


def _listed_file(path: Path, manifest: Manifest, name: str) -> Path:
    if name not in manifest.files:
        raise damaged(path / MANIFEST, f"it does not list {name}")
    return path / name


def _files_of(path: Path) -> dict[str, str] | None:
    try:
        return _verified_manifest(path)[0].files
    except InputError:
        return None


def _validated(kind: type[R], document: Json, path: Path) -> R:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
