"""Hooks that put the whole study in the catalog, and log its parameters to MLflow."""

import re
from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from fedgauge.parameters import TRACKS, Study
from fedgauge.project.internals import MAX_PARAM_VAL_LENGTH


class StudyHooks:
    """Adds `params:study` to the catalog, and names the MLflow run.

    It also logs each parameter under its own name, so that runs can be compared side by side.
    """

    def __init__(self) -> None:
        self._project = Path()
        self._run_is_unnamed = False
        self._unlogged: dict[str, Any] = {}
        self._data_description = ""
        self._pipeline_names = ""

    @hook_impl(trylast=True)
    def after_context_created(self, context: Any) -> None:
        self._project = context.project_path
        self._run_is_unnamed = context.mlflow.tracking.run.name is None

    @hook_impl
    def after_catalog_created(self, catalog: DataCatalog, parameters: dict[str, Any]) -> None:
        study = Study.parse(parameters["parameters"])
        rooted = study.rooted(self._project)
        catalog["params:study"] = rooted
        simulated = {f"{track}.simulated": study.is_simulated(track) for track in TRACKS}
        self._unlogged = study.flat() | simulated | {"study": rooted}
        paths = [path for path in (study.table, study.image_data) if path]
        stems = " and ".join(Path(path).name.partition(".")[0] for path in paths)
        self._data_description = f"{stems or 'built-in data'}, seed {study.seed}"

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any]) -> None:
        names = [name for name in run_params.get("pipeline_names") or () if name != "__default__"]
        self._pipeline_names = ", ".join(names) or "both tracks"

    @hook_impl(trylast=True)
    def before_node_run(self) -> None:
        """Log once, at the first node, when kedro-mlflow has started the run."""
        if not self._unlogged or mlflow.active_run() is None:
            return
        mlflow.log_params(
            {
                _mlflow_key(name): str(value)[:MAX_PARAM_VAL_LENGTH]
                for name, value in self._unlogged.items()
            }
        )
        self._unlogged = {}
        if self._run_is_unnamed:
            mlflow.set_tag("mlflow.runName", f"{self._pipeline_names}: {self._data_description}")


def _mlflow_key(name: str) -> str:
    """A minimum's name may hold a class's name, with characters that MLflow refuses."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", name)
