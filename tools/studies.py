"""The project's own pipelines on one study, with no project folder and no MLflow.

Tests and benchmarks run studies through this module, so that the order of the stages is defined
only by the Kedro graph.
"""

import logging
from pathlib import Path

import pandas as pd
from kedro.framework.hooks.manager import _create_hook_manager
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.runner import SequentialRunner

from fedgauge.parameters.study import Study, Track
from fedgauge.pipeline_registry import register_pipelines
from fedgauge.project.config import catalog_parameters, packaged_catalog
from fedgauge.project.staleness import StalenessHooks
from fedgauge.report.run import Run
from fedgauge.store.layout import Layout
from fedgauge.store.stages import Stage

logging.getLogger("kedro.runner").setLevel(logging.WARNING)
PIPELINES = register_pipelines()


def layout_of(study: Study, track: Track) -> Layout:
    """Return the places of a track's files in the study's output folder."""
    return Layout(Path(study.out), track)


def catalog_of(study: Study) -> DataCatalog:
    """Return the packaged catalog, with the study's parameters and without MLflow."""
    without_mlflow = {
        name: entry.get("dataset", entry)  # an MLflow artifact wraps an ordinary dataset
        for name, entry in packaged_catalog(study).items()
        if "prefix" not in entry  # only MLflow's metrics have one
    }
    catalog = DataCatalog.from_config(without_mlflow)
    for name, value in catalog_parameters(study, Path.cwd()).items():
        catalog[name] = value
    return catalog


def run_pipeline(pipeline: Pipeline, track: Track, study: Study) -> DataCatalog:
    """Run a pipeline's nodes for one track, and return the catalog that holds their outputs."""
    catalog = catalog_of(study)
    hooks = _create_hook_manager()
    hooks.register(StalenessHooks(PIPELINES["__default__"]))
    SequentialRunner().run(pipeline.only_nodes_with_namespaces([track]), catalog, hooks)
    return catalog


def run_stage(name: str, track: Track, study: Study) -> Stage:
    """Run one pipeline from what earlier ones stored, and return the last stage that it made."""
    catalog = run_pipeline(PIPELINES[name], track, study)
    outputs = [output for node in PIPELINES[name].nodes for output in node.outputs]
    stages = [
        output for output in outputs if output.startswith(track) and _is_stage(catalog, output)
    ]
    return catalog.load(stages[-1])


def run_tuning(study: Study) -> pd.DataFrame:
    """Run the tuning pipeline, and return its table of results."""
    return run_pipeline(PIPELINES["tuning"], "ehr", study).load("ehr.grid_search")


def run_track(study: Study, track: Track, pooled: bool = True) -> Run:
    """Run every stage before the reporting, and return their results.

    This leaves a release in the study's folder. Without `pooled`, the pooled baseline is skipped.
    """
    pipeline = PIPELINES[track] - PIPELINES["reporting"]
    if not pooled:
        pipeline -= PIPELINES["ehr"].only_nodes("ehr.train_pooled")
    run_pipeline(pipeline, track, study)
    return stored_run(study, track)


def stored_run(study: Study, track: Track) -> Run:
    """Load the stages that the reporting reads, leaving out any that have not been run."""
    catalog = catalog_of(study)
    reporting = PIPELINES["reporting"].only_nodes_with_namespaces([track])
    names = dict.fromkeys(name for node in reporting.nodes for name in node.inputs)
    stages = [catalog[name] for name in names if _is_stage(catalog, name)]
    return Run([stage.load() for stage in stages if stage.exists()], study.simulated)


def _is_stage(catalog: DataCatalog, name: str) -> bool:
    return getattr(catalog[name], "holds", None) is Stage
