"""What the datasets share: a path, a clear error when it is not there yet, and table previews."""

import json
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset
from kedro_datasets._typing import TablePreview

from fedgauge.errors import InputError

Saved = TypeVar("Saved")
Loaded = TypeVar("Loaded")


class PathDataset(AbstractDataset[Saved, Loaded]):
    """`made_by` names the pipeline that writes it."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: dict[str, Any] | None = None
    ) -> None:
        self._filepath, self._made_by, self.metadata = Path(filepath), made_by, metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._filepath}

    def _exists(self) -> bool:
        return self._filepath.exists()

    def _stored(self) -> Path:
        if not self._exists():
            raise InputError(
                f"{self._filepath} is not there yet. Run {self._made_by} first, with the same "
                "out; to run one track of a stage, add --namespaces ehr or --namespaces images."
            )
        return self._filepath

    def _confirm_written(self, path: Path) -> None:
        """The ServerApp or a site has written it already, so saving only checks where."""
        if path.resolve() != self._filepath.resolve():
            raise InputError(
                f'The catalog puts {self._filepath} elsewhere than {path}. Move all with "out" '
                "instead."
            )


def table_preview(table: pd.DataFrame, rows: int = 15) -> TablePreview:
    return TablePreview(json.loads(table.head(rows).to_json(orient="split", double_precision=4)))
