"""How MLflow's web page first shows the experiment."""

import json

import mlflow

from fedgauge.project.internals import EXPERIMENT_KIND, MODEL_TRAINING, SAVED_VIEW

VIEW = "fedgauge"  # the saved view's key, which the Makefile and the manual put in an address
COLUMNS = (
    *("ehr.auto.mae", "ehr.ofa.mae", "ehr.ofa.r2", "ehr.ofa.delta_auc", "ehr.ofa.oss"),
    *("images.auto.mae", "images.full.mae", "images.full.r2"),
)


def set_up_views(experiment_id: str) -> None:
    """Choose the view of model training, and save a table of runs with the papers' metrics.

    MLflow would otherwise open its view for language models, and show no metric. Whatever the user
    has chosen or saved in their place stays.
    """
    widths = {"attributes.`Run Name`": 420}  # in pixels, so that no name is cut
    widths |= {f"metrics.`{name}`": 10 * len(name) for name in COLUMNS}
    table = {"selectedColumns": list(widths), "columnOrder": list(widths), "columnWidths": widths}
    saved = {"name": "Estimators' errors", "createdAt": 0, "state": json.dumps(table)}
    tags = {EXPERIMENT_KIND: MODEL_TRAINING, SAVED_VIEW + VIEW: json.dumps(saved)}
    present = mlflow.get_experiment(experiment_id).tags
    for name, value in tags.items():
        if name not in present:
            mlflow.MlflowClient().set_experiment_tag(experiment_id, name, value)
