"""Where a study's own data are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedgauge.errors import InputError
from fedgauge.inputs.images.manifest import is_manifest, listed_files
from fedgauge.inputs.images.publishers import require_files
from fedgauge.parameters import Study, Track
from fedgauge.records import fingerprint
from fedgauge.store.files import fingerprint_path
from fedgauge.store.stages import AT_THE_SITES, BUILT_IN


@dataclass(frozen=True)
class DataLocation:
    """Without a `filepath`, the data are the built-in ones. `source` is where to get them."""

    filepath: str | None
    runtime: str = "local"
    source: str | None = None
    layout: str | None = None
    track: Track = "ehr"

    @classmethod
    def of(cls, study: Study, track: Track) -> Self:
        layout = study.image_layout if track == "images" else None
        return cls(study.data_path(track), study.runtime.kind, study.data_source, layout, track)

    @property
    def deployed(self) -> bool:
        return self.runtime == "deployed"

    def existing(self) -> Path:
        path = Path(self.filepath or "")
        if self.layout:
            require_files(self.layout, path)
        if not path.exists():
            where = f"Get the data from {self.source}, and put them there."
            remedy = where if self.source else "Check the path."
            raise InputError(f"{path}: no such file or folder. {remedy}")
        return path

    def fingerprint(self) -> str:
        if self.deployed:
            return AT_THE_SITES  # each task compares their fingerprints with the roster's
        if self.filepath is None:
            return BUILT_IN
        own = fingerprint_path(path := self.existing())
        if self.track == "images" and is_manifest(path):
            found = (file.stat() for file in listed_files(path) if file.is_file())
            return fingerprint(own, [(file.st_size, file.st_mtime_ns) for file in found])
        return own
