"""Which settings each stage depends on, and the check that stored stages still match them."""

from pathlib import Path

from fedgauge.parameters import Boosting, Network, Study, Track
from fedgauge.records import Json
from fedgauge.store.files import fingerprint_path
from fedgauge.store.stages import Stage

_SHARED = ["seed", "federation", "federation_size", "validation_share", "test_share", "min_cell"]
_COLUMNS = ["site_column", "label_column", "id_column", "predictors", "exclude_columns"]
_CODING = ["categorical_columns", "positive_labels", "negative_labels"]
_DEALING = ["clients", "label_skew", "image_size"]
_SCORABLE = ["ofa.min_patients", "ofa.min_per_class"]


def _depends_on(stage: str, track: Track) -> list[str]:
    """Parameters' names, or the names of their groups."""
    return {
        "ehr.data_prep": [*_SHARED, "criteria", *_COLUMNS, *_CODING],
        "ehr.federated_training": [
            f"ehr.{name}" for name in (*Boosting.model_fields, "threshold", "target_sensitivity")
        ],
        "ehr.baselines": _SCORABLE,
        "ehr.tuning": ["ehr", "tuning"],
        "ehr.ofa": ["ofa"],
        "ehr.assessment": ["ofa", "ehr.minimum", "simulated"],
        "images.data_prep": [*_SHARED, "image_layout", *(f"images.{name}" for name in _DEALING)],
        "images.federated_training": [
            f"images.{name}" for name in (*Network.model_fields, "resample_classes")
        ],
        "images.agreement_estimation": ["images.prediction_rule"],
        "images.baselines": [],
        "images.assessment": [
            *["images.release_checkpoints", "images.prediction_rule", "images.minimum", "simulated"]
        ],
    }[f"{track}.{stage}"]


def settings_of(stage: str, track: Track, study: Study) -> Json:
    names = _depends_on(stage, track)
    settings = {
        key: value
        for key, value in study.flat().items()
        if any(key == name or key.startswith(f"{name}.") for name in names)
    }
    if stage == "data_prep":
        settings["data"] = _data_fingerprint(study, track)
    return settings


def _data_fingerprint(study: Study, track: Track) -> str:
    path = study.data_path(track)
    if study.runtime.kind == "deployed":
        return "at the sites"  # each task compares their fingerprints with the roster's
    return "built in" if path is None else fingerprint_path(Path(path))


def require_fresh(study: Study, *stages: Stage) -> None:
    """Check data_prep, federated_training and then any later stages, given in that order."""
    for place, stage in enumerate(stages):
        parent = stages[min(place, 2) - 1].fingerprint if place else ""
        stage.require(settings_of(stage.name, stage.track, study), parent)
