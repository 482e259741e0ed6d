"""What a release of the images track holds."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from fedgauge.estimators.images.committee import Committee
from fedgauge.estimators.images.fedagree import Rule
from fedgauge.estimators.images.outputs import Lineage
from fedgauge.estimators.images.source import Reference
from fedgauge.inputs.image_schema import ImageSchema
from fedgauge.records import Record
from fedgauge.release.card import Card
from fedgauge.release.folder import writing_release


class ImageSource(Record):
    """Aggregates from the federation. Checkpoints keep their numbers if some are left out."""

    network: str
    rule: Rule
    lineage: Lineage
    files: dict[int, str]  # the checkpoints that the release holds
    references: list[Reference]
    committee: Committee

    @property
    def complete(self) -> bool:
        return len(self.files) == len(self.lineage.client)


def write_image_release(
    path: Path,
    card: Card,
    schema: ImageSchema,
    source: ImageSource,
    checkpoints: Mapping[int, Path],
) -> None:
    with writing_release(path, card, schema, source) as folder:
        (folder / "checkpoints").mkdir()
        for index, name in source.files.items():
            shutil.copyfile(checkpoints[index], folder / name)
