"""Validating the parameters once for every node, and logging them flat to MLflow."""

from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from fedgauge.parameters import TRACKS, Study
from fedgauge.pipelines.stages import STUDY

_LONGEST_VALUE = 500


class StudyHooks:
    def __init__(self) -> None:
        self._project = Path()
        self._unlogged: Study | None = None

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self._project = context.project_path

    @hook_impl
    def after_catalog_created(self, catalog: DataCatalog, parameters: dict[str, Any]) -> None:
        self._unlogged = study = Study.parse(parameters["parameters"])
        catalog[STUDY] = study.rooted(self._project)

    @hook_impl(trylast=True)
    def before_node_run(self) -> None:
        if self._unlogged is not None and mlflow.active_run() is not None:
            flat = self._unlogged.flat()
            flat |= {f"{t}.simulated": self._unlogged.is_simulated(t) for t in TRACKS}
            mlflow.log_params(
                {_key(name): str(value)[:_LONGEST_VALUE] for name, value in flat.items()}
            )
            self._unlogged = None


def _key(name: str) -> str:
    """A minimum may be named for a class, whose name can be anything."""
    return "".join(c if c.isascii() and (c.isalnum() or c in "._-") else "_" for c in name)
