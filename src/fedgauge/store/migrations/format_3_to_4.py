"""From format 3 (fedgauge 0.3) to format 4 (fedgauge 0.4).

To change what is stored, add one function here. It changes the plain data in place, before they
are validated; stored.py describes each kind. Older files pass through it too::

    @step.changes(StoredRelease)
    def _rename_gain(release: StoredRelease) -> None:
        if "gain" in release.source:
            release.source["importance"] = release.source.pop("gain")

List a new parameter in `new_defaults`.
"""

from fedgauge.records import Json
from fedgauge.store.migrations.step import Step
from fedgauge.store.migrations.stored import StoredRelease, StoredStage

step = Step(
    format=4,
    new_defaults={
        "one_row_per_patient": False,
        "ehr.model": "xgboost",
        "ehr.penalty": 1.0,
        "leave_one_site_out": False,
        "privacy.epsilon": None,
        "privacy.delta": 1e-5,
        "privacy.codebook": None,
    },
)

# By a card's "track" and "from_scores"
_MODEL_KINDS = {
    ("ehr", False): "trees",
    ("images", False): "network",
    ("ehr", True): "score",
    ("images", True): "class_scores",
}


@step.changes(StoredStage)
def _take_tallies_from_the_exact_figures(stage: StoredStage) -> None:
    """What the sites withheld stays missing, until the stage is run again."""
    if stage.track != "ehr" or "performance" not in stage.content:
        return
    rows = stage.content["performance"]
    stage.content["tallies"] = list(rows)
    if "trained" in stage.content:
        validated = [row for row in rows if row["rows"] == "validation"]
        stage.content["trained"]["patients"] = sum(row["labelled"] for row in validated)
        stage.content["trained"]["events"] = sum(row["events"] for row in validated)


@step.changes(StoredStage)
def _assume_the_true_class_distribution(stage: StoredStage) -> None:
    """The classes that a network predicted were not counted, so it is judged by its accuracy."""
    if stage.track == "images" and "references" in stage.content:
        stage.content["predicted"] = stage.content["references"][-1]["class_shares"]


@step.changes(StoredRelease)
def _state_the_model_of_a_release(release: StoredRelease) -> None:
    _state_the_model(release.card, release.schema, release.source)


@step.changes(StoredStage)
def _state_the_model_of_a_stages_release(stage: StoredStage) -> None:
    if parts := stage.content.get("release"):
        _state_the_model(parts["card"], parts["schema"], parts["summary"])


def _state_the_model(card: Json, schema: Json, source: Json) -> None:
    """Put the kind of model, the type of outcome and the score's scale in place of the track."""
    track = card.pop("track")
    card["model_kind"] = _MODEL_KINDS[track, card.pop("from_scores", False)]
    card["outcome_type"] = "binary" if track == "ehr" else "multiclass"
    if card.get("findings"):
        card["outcome_type"] = "multilabel"
    if horizon := source.pop("horizon", None):
        card |= {"outcome_type": "survival", "outcome_settings": horizon}
    profile = source.get("score_profile") or {}
    is_probability = profile.get("is_probability", schema.get("are_probabilities"))
    if is_probability is not None:
        card["score_scale"] = "probability" if is_probability else "points"


@step.changes(StoredStage)
def _list_the_columns_that_were_left_out(stage: StoredStage) -> None:
    """They were only logged, and are now shown on the page and the model card."""
    warnings = stage.content.get("warnings", []) if stage.name == "data_prep" else []
    if left_out := [f"The column {text}" for text in warnings if '" is left out: ' in text]:
        stage.content["cautions"] = left_out
