"""A release on disk: a folder of plain files, and a manifest with their checksums."""

import copy
import errno
import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, ValidationError

from fedgauge.disclosure.gate import let_out
from fedgauge.disclosure.trees import require_bare_trees
from fedgauge.errors import InputError
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.release.model_card import ModelCard, finding_folder
from fedgauge.store.files import (
    checksum,
    damaged,
    read_versioned_json,
    staging_folder,
    write_json,
    writing,
)
from fedgauge.store.migrations import migrate
from fedgauge.store.migrations.stored import StoredRelease
from fedgauge.version import __version__

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"
CARD = "card.json"
SCHEMA = "schema.json"
SOURCE = "source.json"
CARD_AS_TEXT = "MODEL_CARD.md"
EARLIER = "earlier_releases"  # the folder, beside a release, that keeps those that it replaced
_DOCUMENTS = (CARD, SCHEMA, SOURCE, CARD_AS_TEXT)
R = TypeVar("R", bound=Record)


class Manifest(Record):
    """The contents of manifest.json."""

    model_config = ConfigDict(extra="ignore")  # it is read before any migration

    made_by: str
    files: dict[str, str]  # each file's SHA-256


@dataclass(frozen=True)
class ReleaseContents:
    """A release that has not been written yet.

    Attributes
    ----------
    card : ModelCard
    schema : Record
        The inputs that the model expects.
    summary : Record
        The aggregates of the source data that the estimators need.
    files : mapping
        The model's files by name, each as bytes or as a path to copy.
    findings : sequence of ReleaseContents
        The release of each of `card.findings`.
    """

    card: ModelCard
    schema: Record
    summary: Record
    files: Mapping[str, bytes | Path]
    findings: Sequence["ReleaseContents"] = ()

    def write(self, path: Path) -> None:
        """Write the release to the folder `path`, whole or not at all.

        An identical release that is there already stays. Anything else moves to
        ``earlier_releases``. If two processes write at once, the result is as if one had run
        after the other.
        """
        with staging_folder(path) as staging:
            manifest = self._write_files(staging)
            with writing(path):
                while _checksums_in(path) != manifest.files:
                    if _move_into_place(staging, path):
                        break

    def _pass_the_gate(self) -> None:
        for part in (self.card, self.schema, self.summary):
            let_out(part, self.card.min_cell)
        for name, content in self.files.items():
            if name.endswith(".json"):
                require_bare_trees(content.read_bytes() if isinstance(content, Path) else content)

    def _write_files(self, folder: Path) -> Manifest:
        self._pass_the_gate()
        names = [*self.files, *_DOCUMENTS]
        for number, finding in enumerate(self.findings):
            inner = finding_folder(number)
            (folder / inner).mkdir(parents=True)
            written = finding._write_files(folder / inner).files
            names += [f"{inner}/{name}" for name in (*written, MANIFEST)]
        for name, content in self.files.items():
            file = folder / name
            file.parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, file)
            else:
                file.write_bytes(content)
        (folder / CARD_AS_TEXT).write_bytes(self.card.markdown().encode())
        write_json(folder / CARD, plain(self.card))
        write_json(folder / SCHEMA, plain(self.schema))
        write_json(folder / SOURCE, plain(self.summary), indent=None)
        manifest = Manifest(
            made_by=f"fedgauge {__version__}",
            files={name: checksum(folder / name) for name in sorted(names)},
        )
        write_json(folder / MANIFEST, plain(manifest))
        return manifest


def _move_into_place(staging: Path, path: Path) -> bool:
    """Rename `staging` to `path`. Return False if another process put a release there first.

    No lock is needed, because a rename never replaces a folder that holds files.
    """
    time = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
    kept = path.with_name(EARLIER) / time
    is_taken = path.exists()
    if is_taken:
        kept.parent.mkdir(exist_ok=True)
    try:
        if is_taken:
            with suppress(FileNotFoundError):  # another process has just moved it
                path.rename(kept)
                logger.info("The earlier release is kept in %s", kept)
        staging.rename(path)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    finally:
        if kept.exists() and not path.exists():
            kept.rename(path)
    return True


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
        stored = StoredRelease(path, card, schema, source)
        migrate(stored, found)
        for warning in stored.warnings:
            logger.warning("%s: %s", path, warning)
        return cls(path, manifest, stored)

    @property
    def id(self) -> str:
        """A short fingerprint of the files as they are stored."""
        return fingerprint(self.manifest.files)[:12]

    @cached_property
    def card(self) -> ModelCard:
        """The model card."""
        return self.read(ModelCard, CARD)

    def findings(self) -> dict[str, "Release"]:
        """The release of each finding of a multi-label model, by its name."""
        return {
            name: Release.open(self.file(f"{finding_folder(number)}/{MANIFEST}").parent)
            for number, name in enumerate(self.card.findings)
        }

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

    def model_files(self) -> dict[str, Path]:
        """Return the path of each file of the model, by its name."""
        return {name: self.file(name) for name in self.manifest.files if name not in _DOCUMENTS}

    def redacted(self, card: Json, source: Json) -> Json:
        """Return the "card", "schema" and "source" for a release that is derived from this one.

        They lack whatever this release holds that may be used here, but may not be passed on.
        """
        documents = copy.deepcopy({"card": card, "schema": self._stored.schema, "source": source})
        for redact in self._stored.redactions:
            redact(documents)
        return documents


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


def _checksums_in(path: Path) -> dict[str, str] | None:
    """None if there is no intact release, as when another process moves it while it is read."""
    try:
        return _verified_manifest(path)[0].files
    except (InputError, FileNotFoundError):
        return None


def _validated(kind: type[R], document: Json, path: Path) -> R:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(str(part) for part in first["loc"])
        raise damaged(path, f"{location}: {first['msg']}") from None
