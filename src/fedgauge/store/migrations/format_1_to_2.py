"""From format 1 (fedgauge 0.1) to format 2 (fedgauge 0.2)."""

import numpy as np

from fedgauge.records import Json
from fedgauge.store.migrations.step import Step
from fedgauge.store.migrations.stored import (
    StoredArrays,
    StoredCatalog,
    StoredRelease,
    StoredStage,
)

step = Step(
    format=2,
    new_defaults={
        "encoding": None,
        "sheet": None,
        "purpose.intended_use": None,
        "purpose.outcome": None,
        "purpose.time_horizon": None,
        "purpose.population": None,
        "purpose.contact": None,
        "images.positive_class": None,
        "images.threshold": None,
        "images.auxiliary": None,
        "images.optimizer": None,
        "images.schedule": None,
        "images.class_weights": None,
        "images.augmentation": None,
        "images.frozen": None,
        "images.cuda_graphs": None,
    },
)


@step.changes(StoredRelease)
def _flag_sums_that_reveal_patients(release: StoredRelease) -> None:
    """The sums over predictors had no disclosure control. They still serve to assess a site."""
    if release.track != "ehr":
        return
    release.redactions.append(_zero_sums_of_predictors)
    if release.source["evidence"] or np.any(release.source["federation"]["moments"]):
        release.warnings.append(
            "its source.json holds sums from which single patients' outcomes or values can be "
            "read. It can be used here, but should be rebuilt before it is passed on: the "
            "federation can rebuild it by running its study again with this fedgauge."
        )


def _zero_sums_of_predictors(documents: Json) -> None:
    source = documents["source"]
    zeros = np.zeros_like(source["federation"]["moments"], dtype=float)
    source["federation"]["moments"] = zeros.tolist()
    for site in source["evidence"].values():
        site["gradient"] = zeros[0].tolist()
        site["sensitivity"] = zeros[0].tolist()


@step.changes(StoredRelease)
def _keep_images_as_dark_as_in_training(release: StoredRelease) -> None:
    """Training took the top byte of every 16-bit image, so one that used fewer bits was dark.

    The release does not say what it was trained on, but its mean intensity bounds the depth: the
    top byte of 12 bits is under 1/16 of white, and that of 14 bits is under 1/4.
    """
    if release.track != "images":
        return
    mean = np.mean(release.schema["mean"])
    if mean < 1 / 16:
        release.schema["sixteen_bit_scale_from"] = 8
    elif mean < 1 / 4:
        release.schema["sixteen_bit_scale_from"] = 14


@step.changes(StoredArrays)
def _caution_about_small_leaves(file: StoredArrays) -> None:
    """A client's trees are one array named "trees", and the global ones are named by round."""
    if "round" in file.about and file.names in (["trees"], [f"round-{file.about['round']:04d}"]):
        file.about["cautions"] = [
            "Some trees are from checkpoints of format 1, whose leaves may hold fewer than "
            "min_cell patients, and whose inputs were rounded to four digits. To train them anew, "
            'run the study with another "out".'
        ]


@step.changes(StoredStage)
def _list_cautions_for_the_model_card(stage: StoredStage) -> None:
    """Only their wording marked the warnings that belong on the model card."""
    warnings = stage.content.get("warnings", [])
    cautions = [warning for warning in warnings if "give the outcome away" in warning]
    if cautions:
        stage.content.setdefault("cautions", cautions)


@step.changes(StoredStage)
def _add_empty_confusion_matrices(stage: StoredStage) -> None:
    if (stage.track, stage.name) == ("images", "federated_training"):
        stage.content.setdefault("confusion", {})


@step.changes(StoredStage)
def _drop_settings_that_the_node_does_not_take(stage: StoredStage) -> None:
    """The assessment and the pooled model were stamped with OFA's parameters too."""
    is_pooled_model = stage.name == "baselines" and "estimates" not in stage.content
    if stage.name == "assessment" or is_pooled_model:
        stage.settings = {
            name: value for name, value in stage.settings.items() if not name.startswith("ofa.")
        }


@step.changes(StoredCatalog)
def _pass_encoding_and_sheet_to_the_table(catalog: StoredCatalog) -> None:
    table = catalog.entries.get("ehr.table", {})
    packaged = catalog.packaged["ehr.table"]
    if table.get("type") == packaged["type"]:
        table.setdefault("encoding", packaged["encoding"])
        table.setdefault("sheet", packaged["sheet"])
