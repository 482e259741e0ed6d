"""What the datasets of a run's results share."""

import json
import shutil
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset
from kedro_datasets._typing import TablePreview

from fedgauge.errors import InputError
from fedgauge.store.files import atomic_folder

Saved = TypeVar("Saved")
Loaded = TypeVar("Loaded")


def existing(path: Any, made_by: str) -> Path:
    """`made_by` names the pipeline that writes it."""
    if not Path(path).exists():
        raise InputError(
            f"{path} is not there yet. Run {made_by} first, with the same out; to run one track "
            "of a stage, add --namespaces ehr or --namespaces images."
        )
    return Path(path)


def table_preview(table: pd.DataFrame, rows: int = 15) -> TablePreview:
    return TablePreview(json.loads(table.head(rows).to_json(orient="split", double_precision=4)))


class FolderDataset(AbstractDataset[Saved, Loaded]):
    """A folder in one of fedgauge's own formats."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: dict[str, Any] | None = None
    ) -> None:
        self._filepath, self._made_by, self.metadata = Path(filepath), made_by, metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath}

    def _exists(self) -> bool:
        return self._filepath.exists()

    def _stored(self) -> Path:
        return existing(self._filepath, self._made_by)

    def _copy_from(self, path: Path) -> None:
        """Training writes as it goes, so that it can resume. Usually that is in this folder."""
        if path.resolve() != self._filepath.resolve():
            with atomic_folder(
                self._filepath, keep=lambda name: not name.startswith("round-")
            ) as folder:
                shutil.copytree(path, folder, dirs_exist_ok=True)
