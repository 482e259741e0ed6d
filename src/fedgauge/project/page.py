"""The end of a run: the study's page, and a short summary.

This is a hook and not a node, because the one page covers whichever tracks the run has covered.
"""

import logging
import os
from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog

from fedgauge.parameters import TRACKS, Study
from fedgauge.project.tracking import data_name, run_name
from fedgauge.report.study_page import TrackResults, study_page, summary
from fedgauge.store.files import write_bytes

logger = logging.getLogger(__name__)

_PAGE = "08_reporting/study.html"  # under `out`


class PageHooks:
    """Writes the page from the tables and figures of this run, and never from an earlier run's."""

    def __init__(self) -> None:
        self._saved: dict[str, Any] = {}

    @hook_impl
    def before_pipeline_run(self) -> None:
        self._saved = {}

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        if dataset_name.endswith((".tables", ".figures", ".example_assessment")):
            self._saved[dataset_name] = data

    @hook_impl(tryfirst=True)  # while the MLflow run is active and `out` is locked
    def after_pipeline_run(self, catalog: DataCatalog) -> None:
        study = catalog.load("params:study")
        page = Path(study.out, _PAGE)
        tracks = self._results(study, catalog, page.parent)
        self._saved = {}
        if not tracks:
            return
        write_bytes(page, study_page(run_name(study), tracks).encode())
        if mlflow.active_run() is not None:
            mlflow.log_artifact(str(page))
        logger.info("Finished.\n")
        print(*map(summary, tracks), f"\nOpen {page}", sep="\n")

    def _results(self, study: Study, catalog: DataCatalog, folder: Path) -> list[TrackResults]:
        results = []
        for track in TRACKS:
            tables = self._saved.get(f"{track}.tables")
            drawn = self._saved.get(f"{track}.figures")
            if tables is None or drawn is None:
                continue
            files = catalog.load(f"{track}.figures")
            example = None
            if f"{track}.example_assessment" in self._saved:
                dataset: Any = catalog[f"{track}.example_assessment"]
                example = Path(os.path.relpath(dataset.path, folder)).as_posix()
            results.append(
                TrackResults(
                    track=track,
                    study=study,
                    data_name=data_name(study, track),
                    tables=tables,
                    figures={name: files[name].read_bytes() for name in drawn},
                    example=example,
                )
            )
        return results
