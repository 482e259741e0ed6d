"""A stage's stamped results."""

from pathlib import Path
from typing import Any

from kedro_datasets._typing import TablePreview
from kedro_datasets.json import JSONDataset

from fedgauge.datasets.stored import existing, table_preview
from fedgauge.store.stages import Stage


class StageDataset(JSONDataset):  # type: ignore[misc]
    """Kedro's JSON dataset, versioned and atomic. kedro-viz previews the table that it `shows`."""

    holds = Stage

    def __init__(
        self,
        filepath: str,
        made_by: str,
        shows: str = "estimates",
        metadata: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self._made_by, self._shows = made_by, shows

    def load(self) -> Stage:
        return Stage.read(existing(self._filepath, self._made_by))

    def save(self, data: Stage) -> None:
        data.write(Path(self._filepath))

    def preview(self) -> TablePreview:
        return table_preview(self.load().table(self._shows).dropna(axis="columns", how="all"))
