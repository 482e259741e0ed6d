"""Logging the parameters to MLflow one by one, so that two runs compare side by side."""

from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH

from fedgauge.parameters import TRACKS, Study


class StudyHooks:
    def __init__(self) -> None:
        self._unlogged: dict[str, Any] = {}
        self._data = self._stage = ""
        self._is_unnamed = False

    @hook_impl(trylast=True)
    def after_context_created(self, context: Any) -> None:
        self._is_unnamed = context.mlflow.tracking.run.name is None

    @hook_impl
    def after_catalog_created(self, parameters: dict[str, Any]) -> None:
        """kedro-mlflow logs each node's parameters too, and MLflow needs the values to match."""
        study, rooted = Study.parse(parameters["parameters"]), parameters["params:study"]
        simulated = {f"{track}.simulated": study.is_simulated(track) for track in TRACKS}
        self._unlogged = study.flat() | simulated | {"out": rooted.out, "study": rooted}
        files = [
            Path(data).name.partition(".")[0] for data in (study.table, study.image_data) if data
        ]
        self._data = f"{' and '.join(files) or 'built-in data'}, seed {study.seed}"

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any]) -> None:
        names = [name for name in run_params.get("pipeline_names") or () if name != "__default__"]
        self._stage = ", ".join(names) or "both tracks"

    @hook_impl(trylast=True)
    def before_node_run(self) -> None:
        if self._unlogged and mlflow.active_run() is not None:
            values = self._unlogged.items()
            mlflow.log_params({_key(name): str(v)[:MAX_PARAM_VAL_LENGTH] for name, v in values})
            self._unlogged = {}
            if self._is_unnamed:
                mlflow.set_tag("mlflow.runName", f"{self._stage}: {self._data}")


def _key(name: str) -> str:
    """A minimum may be named for a class, whose name can be anything."""
    return "".join(c if c.isascii() and (c.isalnum() or c in "._-") else "_" for c in name)
