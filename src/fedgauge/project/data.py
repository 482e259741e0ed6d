"""Where a study's own data are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedgauge.errors import InputError
from fedgauge.inputs.images.manifest import is_manifest, listed_files
from fedgauge.inputs.images.publishers import require_files
from fedgauge.parameters.study import Study, Track
from fedgauge.records import fingerprint
from fedgauge.store.files import fingerprint_path
from fedgauge.store.stages import AT_THE_SITES, BUILT_IN


@dataclass(frozen=True)
class DataLocation:
    """Where one track's data are.

    Attributes
    ----------
    filepath : str or None
        None stands for the built-in data.
    runtime : {"local", "deployed"}
        In a deployed study the data are at the sites.
    source : str, optional
        Where to get the data, for the message shown when they are missing.
    layout : str, optional
        The publisher's layout of a set of images, such as "cifar10".
    track : {"ehr", "images"}
    """

    filepath: str | None
    runtime: str = "local"
    source: str | None = None
    layout: str | None = None
    track: Track = "ehr"

    @classmethod
    def of(cls, study: Study, track: Track) -> Self:
        """Return the location that `study` gives for `track`."""
        layout = study.image_layout if track == "images" else None
        return cls(study.data_path(track), study.runtime.kind, study.data_source, layout, track)

    @property
    def deployed(self) -> bool:
        """Whether the data are at the sites, and not on this machine."""
        return self.runtime == "deployed"

    def existing(self) -> Path:
        """Return the data's path. Raise `InputError` if they are not there."""
        path = Path(self.filepath or "")
        if self.layout:
            require_files(self.layout, path)
        if path.exists():
            return path
        remedy = "Check the path."
        if self.source:
            remedy = f"Get the data from {self.source}, and put them there."
        raise InputError(f"{path}: no such file or folder. {remedy}")

    def fingerprint(self) -> str:
        """Return a hash that changes when the data do, including the files that a list names."""
        if self.deployed:
            return AT_THE_SITES  # each task checks the sites' own fingerprints instead
        if self.filepath is None:
            return BUILT_IN
        path = self.existing()
        of_path = fingerprint_path(path)
        if self.track == "images" and is_manifest(path):
            statuses = (file.stat() for file in listed_files(path) if file.is_file())
            return fingerprint(of_path, [(file.st_size, file.st_mtime_ns) for file in statuses])
        return of_path
