"""reporting: join the estimates with the truth, score them, draw them, and log them to MLflow."""

import logging

import pandas as pd
from kedro.pipeline import Node
from matplotlib.figure import Figure

from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY
from fedgauge.project.staleness import require_fresh
from fedgauge.records import Json
from fedgauge.report import ehr_figures, ehr_tables, image_figures, image_tables
from fedgauge.report import estimator_errors as scores
from fedgauge.report.run import Run
from fedgauge.store.stages import Stage

logger = logging.getLogger(__name__)


def gather_stages(study: Study, *stages: Stage) -> Run:
    require_fresh(study, *stages)
    return Run(study, stages)


def join_with_truth(run: Run) -> pd.DataFrame:
    return run.estimates()


def make_tables(run: Run, estimates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = (ehr_tables if run.track == "ehr" else image_tables).tables(run, estimates)
    errors = (
        tables["estimator_errors"]
        .dropna(axis="columns", how="all")
        .round(3)
        .to_string(index=False, na_rep="-")
    )
    logger.info("Errors of the estimators on the %s track%s:\n%s", run.track, run.label, errors)
    return {name: table.assign(simulated=run.simulated) for name, table in tables.items()}


def draw_figures(run: Run, estimates: pd.DataFrame) -> dict[str, Figure]:
    return (ehr_figures if run.track == "ehr" else image_figures).figures(run, estimates)


def log_scores(run: Run, estimates: pd.DataFrame) -> Json:
    return scores.tracked_metrics(run, estimates)


def nodes(track: Track) -> list[Node]:
    own = ["ofa_estimates", "pooled_performance"] if track == "ehr" else ["agreement_estimates"]
    stages = ["schema", "training", "auto_estimates", *own, "baseline_estimates"]
    return [
        Node(gather_stages, [STUDY, *stages], "run", name="gather_stages"),
        Node(join_with_truth, "run", "estimates", name="join_with_truth"),
        Node(make_tables, ["run", "estimates"], "tables", name="make_tables"),
        Node(draw_figures, ["run", "estimates"], "figures", name="draw_figures"),
        Node(log_scores, ["run", "estimates"], "scores", name="log_scores"),
    ]
