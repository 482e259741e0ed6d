"""From format 2 (fedgauge 0.2) to format 3 (fedgauge 0.3)."""

import numpy as np

from fedgauge.records import Json
from fedgauge.store.migrations.redactions import note_redactions
from fedgauge.store.migrations.score_releases import judge_the_score_as_delivered
from fedgauge.store.migrations.step import Step
from fedgauge.store.migrations.stored import (
    StoredArrays,
    StoredCatalog,
    StoredParameters,
    StoredRelease,
    StoredStage,
)

# In format 2, null meant the same as each of these values.
MEANING_OF_NULL: Json = {
    "images.optimizer": "sgd",
    "images.frozen": False,
    "images.cuda_graphs": "auto",  # null was off, but graphs change only the speed of training
}

step = Step(format=3, new_defaults={**MEANING_OF_NULL})


@step.changes(StoredParameters)
def _replace_null_with_its_meaning(conf: StoredParameters) -> None:
    images = conf.parameters.get("images")
    if not isinstance(images, dict):
        return
    for name, value in images.items():
        if value is None:
            images[name] = MEANING_OF_NULL.get(f"images.{name}")


@step.changes(StoredCatalog)
def _add_missing_entries(catalog: StoredCatalog) -> None:
    catalog.entries = catalog.packaged | catalog.entries


@step.changes(StoredStage)
def _drop_defaults_that_were_written_out(stage: StoredStage) -> None:
    """A stage recorded "sgd" and false, but left out the null that meant the same."""
    for name, default in MEANING_OF_NULL.items():
        if stage.settings.get(name) == default:
            del stage.settings[name]


@step.changes(StoredRelease)
def _drop_the_scaling_of_a_release(release: StoredRelease) -> None:
    """Its only value was "range_in_use", which is now taken from each image alone."""
    if release.track == "images":
        release.schema.pop("scaling", None)


@step.changes(StoredArrays)
def _drop_the_scaling_of_prepared_images(file: StoredArrays) -> None:
    file.about.get("schema", {}).pop("scaling", None)


@step.changes(StoredArrays)
def _give_prepared_cases_their_patients(file: StoredArrays) -> None:
    """Where the patients were not stored, each case counted as one."""
    if "split" in file.arrays and "patients" not in file.arrays:
        file.arrays["patients"] = np.arange(len(file.arrays["split"]))


@step.changes(StoredStage)
def _drop_the_error_of_the_validation_auc(stage: StoredStage) -> None:
    """It is now worked out from the validation counts when the release is built."""
    stage.content.get("trained", {}).pop("auc_error", None)


@step.changes(StoredStage)
def _turn_a_studys_leakage_into_objections(stage: StoredStage) -> None:
    if stage.name == "data_prep" and "cautions" in stage.content:
        cautions = stage.content.pop("cautions")
        stage.content["objections"] = [("outcome_leakage", text) for text in cautions]
    if "release" in stage.content:
        _turn_leakage_into_objections(stage.content["release"]["card"])


@step.changes(StoredRelease)
def _turn_a_releases_leakage_into_objections(release: StoredRelease) -> None:
    _turn_leakage_into_objections(release.card)


def _turn_leakage_into_objections(card: Json) -> None:
    cautions = card.get("cautions", [])
    leaks = [text for text in cautions if "give the outcome away" in text]
    card["cautions"] = [text for text in cautions if text not in leaks]
    card["objections"] = [("outcome_leakage", text) for text in leaks]


step.changes(StoredRelease)(judge_the_score_as_delivered)
step.changes(StoredRelease)(note_redactions)
