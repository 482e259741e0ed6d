"""The nodes of reporting."""

import pandas as pd
from matplotlib.figure import Figure

from fedgauge.disclosure.tables import let_out_table
from fedgauge.records import Json
from fedgauge.report import ehr_figures, ehr_tables, image_figures, image_tables
from fedgauge.report.estimator_errors import tracked_metrics
from fedgauge.report.run import Run
from fedgauge.store.stages import Stage


def join_with_truth(*stages: Stage) -> pd.DataFrame:
    """Return the results table: every estimate, beside the measured value where there is one."""
    run = Run(stages)
    return let_out_table("estimates", run.estimates(), run.study.min_cell)


def make_tables(
    estimates: pd.DataFrame, simulated: bool, *stages: Stage
) -> dict[str, pd.DataFrame]:
    """Return the track's tables by name."""
    run = Run(stages, simulated)
    tables = (ehr_tables if run.track == "ehr" else image_tables).tables(run, estimates)
    return {
        name: let_out_table(name, table, run.study.min_cell).assign(simulated=run.simulated)
        for name, table in tables.items()
    }


def draw_figures(estimates: pd.DataFrame, simulated: bool, *stages: Stage) -> dict[str, Figure]:
    """Return the track's figures by name."""
    run = Run(stages, simulated)
    return (ehr_figures if run.track == "ehr" else image_figures).figures(run, estimates)


def log_scores(tables: dict[str, pd.DataFrame], *stages: Stage) -> Json:
    """Return the metrics that the catalog logs to MLflow. They are read from the `tables`."""
    return tracked_metrics(Run(stages), tables)
