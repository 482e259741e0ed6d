"""The project's own pipelines on one study, with no project folder and no MLflow.

Tests and benchmarks run studies through this, so the order of stages is only in the graph.
"""

import logging
from pathlib import Path

import pandas as pd
from kedro.framework.hooks.manager import _create_hook_manager
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.runner import SequentialRunner

from fedgauge.parameters import Study, Track
from fedgauge.pipeline_registry import register_pipelines
from fedgauge.project.config import catalog_parameters, packaged_catalog
from fedgauge.project.staleness import StalenessHooks
from fedgauge.report.run import Run
from fedgauge.store.layout import Layout
from fedgauge.store.stages import Stage

logging.getLogger("kedro.runner").setLevel(logging.WARNING)
PIPELINES = register_pipelines()


def layout_of(study: Study, track: Track) -> Layout:
    return Layout(Path(study.out), track)


def catalog_of(study: Study) -> DataCatalog:
    entries = packaged_catalog(study)
    without_mlflow = {name: e.get("dataset", e) for name, e in entries.items() if "prefix" not in e}
    catalog = DataCatalog.from_config(without_mlflow)
    for name, value in catalog_parameters(study, Path.cwd()).items():
        catalog[name] = value
    return catalog


def run_pipeline(pipeline: Pipeline, track: Track, study: Study) -> DataCatalog:
    hooks, catalog = _create_hook_manager(), catalog_of(study)
    hooks.register(StalenessHooks(PIPELINES["__default__"]))
    SequentialRunner().run(pipeline.only_nodes_with_namespaces([track]), catalog, hooks)
    return catalog


def run_stage(name: str, track: Track, study: Study) -> Stage:
    """Run one pipeline from what earlier ones stored, and return the last stage that it made."""
    catalog = run_pipeline(PIPELINES[name], track, study)
    made = [n for node in PIPELINES[name].nodes for n in node.outputs if n.startswith(track)]
    return [catalog.load(n) for n in made if getattr(catalog[n], "holds", None) is Stage][-1]


def run_tuning(study: Study) -> pd.DataFrame:
    return run_pipeline(PIPELINES["tuning"], "ehr", study).load("ehr.grid_search")


def run_track(study: Study, track: Track, pooled: bool = True) -> Run:
    """Everything before the reporting. It leaves a release in the study's folder."""
    pipeline = PIPELINES[track] - PIPELINES["reporting"]
    skipped = PIPELINES["ehr"].only_nodes(*[] if pooled else ["ehr.train_pooled"])
    run_pipeline(pipeline - skipped, track, study)
    return stored_run(study, track)


def stored_run(study: Study, track: Track) -> Run:
    """Those of the stages that the reporting reads which are there."""
    catalog, nodes = catalog_of(study), PIPELINES["reporting"].only_nodes_with_namespaces([track])
    names = dict.fromkeys(name for node in nodes.nodes for name in node.inputs)
    stages = [catalog[name] for name in names if getattr(catalog[name], "holds", None) is Stage]
    return Run([stage.load() for stage in stages if stage.exists()], study.simulated)
