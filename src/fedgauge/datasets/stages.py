"""A stage's stamped results."""

from pathlib import Path
from typing import Any

from kedro_datasets.json import JSONDataset

from fedgauge.datasets.stored import existing, table_preview
from fedgauge.project.internals import TablePreview
from fedgauge.store.stages import Stage


class StageDataset(JSONDataset):  # type: ignore[misc]
    """A `Stage` in a JSON file, which is written atomically and states its format.

    `shows` names the table that kedro-viz previews. The other arguments are as in `FolderDataset`.
    """

    holds = Stage  # marks the dataset for `StalenessHooks`

    def __init__(
        self,
        filepath: str,
        made_by: str,
        shows: str = "estimates",
        metadata: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self.path = Path(filepath)
        self.made_by = made_by
        self.shows = shows

    def load(self) -> Stage:
        return Stage.read(existing(self.path, self.made_by))

    def save(self, data: Stage) -> None:
        data.write(self.path)

    def preview(self) -> TablePreview:
        return table_preview(self.load().table(self.shows).dropna(axis="columns", how="all"))
