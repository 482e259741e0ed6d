"""What the datasets of a run's results have in common."""

import json
import shutil
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset

from fedgauge.errors import InputError
from fedgauge.project.internals import HasLocalPath, TablePreview
from fedgauge.store.files import atomic_folder

Saved = TypeVar("Saved")
Loaded = TypeVar("Loaded")


def existing(path: Path, made_by: str) -> Path:
    """Return `path` if it exists. Otherwise tell the user to run the pipeline `made_by`."""
    if not path.exists():
        raise InputError(
            f"{path} is not there yet. Run {made_by} first, with the same out; to run one track "
            "of a stage, add --namespaces ehr or --namespaces images."
        )
    return path


def table_preview(table: pd.DataFrame, rows: int = 15) -> TablePreview:
    """Return the first `rows` of `table` in the form that kedro-viz shows."""
    return TablePreview(json.loads(table.head(rows).to_json(orient="split", double_precision=4)))


class FolderDataset(HasLocalPath, AbstractDataset[Saved, Loaded]):
    """A folder in one of fedgauge's own formats.

    Parameters
    ----------
    filepath : str
        Where the data are, on the local disk.
    made_by : str
        The pipeline that writes the data, for the message shown when they are missing.
    metadata : dict, optional
        For Kedro's plugins.
    """

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: dict[str, Any] | None = None
    ) -> None:
        self.path = Path(filepath)
        self.made_by = made_by
        self.metadata = metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self.path}

    def _exists(self) -> bool:
        return self.path.exists()

    def _existing_path(self) -> Path:
        return existing(self.path, self.made_by)

    def _copy_from(self, source: Path) -> None:
        """Training writes as it goes, usually straight into this folder. Then nothing is copied."""
        if source.resolve() == self.path.resolve():
            return
        with atomic_folder(self.path, keep=lambda name: not name.startswith("round-")) as folder:
            shutil.copytree(source, folder, dirs_exist_ok=True)
