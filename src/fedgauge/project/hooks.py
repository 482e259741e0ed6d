"""Logging the parameters to MLflow one by one, so that two runs compare side by side."""

from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl

from fedgauge.parameters import TRACKS, Study

_LONGEST_VALUE = 500


class StudyHooks:
    def __init__(self) -> None:
        self._unlogged: Study | None = None

    @hook_impl
    def after_catalog_created(self, parameters: dict[str, Any]) -> None:
        self._unlogged = Study.parse(parameters["parameters"])

    @hook_impl(trylast=True)
    def before_node_run(self) -> None:
        if self._unlogged is not None and mlflow.active_run() is not None:
            flat = self._unlogged.flat()
            flat |= {f"{track}.simulated": self._unlogged.is_simulated(track) for track in TRACKS}
            mlflow.log_params({_key(name): str(v)[:_LONGEST_VALUE] for name, v in flat.items()})
            self._unlogged = None


def _key(name: str) -> str:
    """A minimum may be named for a class, whose name can be anything."""
    return "".join(c if c.isascii() and (c.isalnum() or c in "._-") else "_" for c in name)
