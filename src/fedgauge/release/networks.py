"""What a release of the images track holds."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.fedagree import Rule
from fedgauge.estimators.classifier.outputs import Lineage
from fedgauge.estimators.classifier.source import Reference
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.records import Record
from fedgauge.release.folder import writing_release
from fedgauge.release.model_card import ModelCard


class ImageSource(Record):
    """Aggregates from the federation. Checkpoints keep their numbers if some are left out."""

    network: str
    rule: Rule
    lineage: Lineage
    files: dict[int, str]  # the checkpoints that the release holds
    references: list[Reference]
    committee: Ensemble

    @property
    def complete(self) -> bool:
        return len(self.files) == len(self.lineage.client)


def write_image_release(
    path: Path,
    card: ModelCard,
    schema: ImageSchema,
    source: ImageSource,
    checkpoints: Mapping[int, Path],
) -> None:
    with writing_release(path, card, schema, source) as folder:
        (folder / "checkpoints").mkdir()
        for index, name in source.files.items():
            shutil.copyfile(checkpoints[index], folder / name)
