"""Refusing, at its start, a run that would corrupt its own results or another run's."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from fedgauge.errors import InputError
from fedgauge.store.lock import locked


def require_sequential(runner: str, is_async: bool) -> None:
    """Raise `InputError` if Kedro's `runner` or `is_async` would run nodes concurrently.

    Flower's identity and MLflow's active run are global to the process.
    """
    if is_async or "ThreadRunner" in runner or "ParallelRunner" in runner:
        raise InputError(
            "fedgauge runs its nodes one at a time, so leave out --runner and --async; "
            '"runtime.workers" sets how many sites train at once.'
        )


class GuardHooks:
    """Locks the folder `out` during a run, and refuses to run nodes concurrently."""

    def __init__(self) -> None:
        self._lock = ExitStack()

    @hook_impl(tryfirst=True)
    def before_pipeline_run(self, run_params: dict[str, Any], catalog: DataCatalog) -> None:
        require_sequential(run_params["runner"], is_async=False)
        self._lock.close()  # Kedro calls no hook after an interrupt, as in a notebook
        self._lock.enter_context(locked(Path(catalog.load("params:out"))))

    @hook_impl(tryfirst=True)
    def before_node_run(self, is_async: bool) -> None:
        require_sequential("", is_async)

    @hook_impl
    def after_pipeline_run(self) -> None:
        self._lock.close()

    @hook_impl
    def on_pipeline_error(self) -> None:
        self._lock.close()
