"""From format 3 (fedgauge 0.3) to format 4 (fedgauge 0.4).

To change what is stored, add one function here. It changes the plain data in place, before they
are validated; stored.py describes each kind. Older files pass through it too::

    @step.changes(StoredRelease)
    def _rename_gain(release: StoredRelease) -> None:
        if release.track == "ehr":
            release.source["importance"] = release.source.pop("gain")

List a new parameter in `new_defaults`.
"""

from fedgauge.store.migrations.step import Step
from fedgauge.store.migrations.stored import StoredStage

step = Step(format=4)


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
