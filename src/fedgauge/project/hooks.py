"""The hook that puts the whole study in the catalog."""

from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from fedgauge.parameters.study import Study
from fedgauge.records import Json


class StudyHooks:
    """Adds `params:study` to the catalog: every parameter, validated and with absolute paths."""

    def __init__(self) -> None:
        self._project = Path()

    @hook_impl
    def after_context_created(self, context: Any) -> None:
        self._project = context.project_path

    @hook_impl
    def after_catalog_created(self, catalog: DataCatalog, parameters: Json) -> None:
        catalog["params:study"] = Study.parse(parameters["parameters"]).rooted(self._project)
