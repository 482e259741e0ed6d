"""Where a study's own data are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedgauge.errors import InputError
from fedgauge.inputs.images.publishers import require_files
from fedgauge.parameters import Study, Track
from fedgauge.store.files import fingerprint_path
from fedgauge.store.stages import AT_THE_SITES, BUILT_IN


@dataclass(frozen=True)
class DataLocation:
    """Without a `filepath`, the data are the built-in ones. `source` is where to get them."""

    filepath: str | None
    runtime: str = "local"
    source: str | None = None
    layout: str | None = None

    @classmethod
    def of(cls, study: Study, track: Track) -> Self:
        layout = study.image_layout if track == "images" else None
        return cls(study.data_path(track), study.runtime.kind, study.data_source, layout)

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
        return BUILT_IN if self.filepath is None else fingerprint_path(self.existing())
