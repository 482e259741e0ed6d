"""agreement_estimation, baselines, ofa and assessment: every estimator, from the caches.

Nodes take the caches and checkpoints only to show the order of work: sites read their own.
"""

from pathlib import Path

from kedro.pipeline import Node

from fedgauge.federation.ehr.pooled import pooled_performance
from fedgauge.federation.roster import Roster
from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY, layout_of, run_stage
from fedgauge.project.staleness import require_fresh
from fedgauge.store.stages import Stage

_TRAINED = [STUDY, "schema", "training"]


def fit_agreement_lines(study: Study, schema: Stage, training: Stage, caches: object) -> Stage:
    return run_stage("agreement_estimation", "images", study, schema, training)


def run_baselines(study: Study, schema: Stage, training: Stage, caches: object) -> Stage:
    return run_stage("baselines", schema.track, study, schema, training)


def train_pooled(study: Study, schema: Stage, training: Stage, baselines: Stage) -> Stage:
    """It needs every site's rows in one place, so a deployed run has no pooled model."""
    require_fresh(study, schema, training, baselines)
    rows = []
    if study.runtime.kind == "local":
        rows = pooled_performance(
            layout_of(study, "ehr").sites, Roster(**schema.content["roster"]), study
        )
    return Stage.of("baselines", "ehr", baselines.settings, baselines.parent, {"performance": rows})


def fit_ofa_lines(study: Study, schema: Stage, training: Stage, caches: object) -> Stage:
    return run_stage("ofa", "ehr", study, schema, training)


def release_and_assess(
    study: Study, schema: Stage, training: Stage, caches: object, checkpoints: object, *ofa: Stage
) -> tuple[Stage, Path]:
    assessed = run_stage("assessment", schema.track, study, schema, training, *ofa)
    return assessed, layout_of(study, schema.track).release


def agreement_nodes() -> list[Node]:
    inputs = [*_TRAINED, "prediction_caches"]
    return [Node(fit_agreement_lines, inputs, "agreement_estimates", name="fit_agreement_lines")]


def baseline_nodes(track: Track) -> list[Node]:
    inputs = [*_TRAINED, "prediction_caches"]
    nodes = [Node(run_baselines, inputs, "baseline_estimates", name="run_baselines")]
    if track == "ehr":
        nodes.append(
            Node(
                train_pooled,
                [*_TRAINED, "baseline_estimates"],
                "pooled_performance",
                name="train_pooled",
            )
        )
    return nodes


def ofa_nodes() -> list[Node]:
    return [
        Node(fit_ofa_lines, [*_TRAINED, "prediction_caches"], "ofa_estimates", name="fit_ofa_lines")
    ]


def assessment_nodes(track: Track) -> list[Node]:
    inputs = [
        *_TRAINED,
        "prediction_caches",
        "checkpoints",
        *(["ofa_estimates"] if track == "ehr" else []),
    ]
    return [
        Node(release_and_assess, inputs, ["auto_estimates", "release"], name="release_and_assess")
    ]
