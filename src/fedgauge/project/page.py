"""The end of a run: the study's page, and a short summary.

This is a hook and not a node, because the one page covers both tracks, whichever of them has run.
"""

import logging
from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog, DatasetError

from fedgauge.errors import InputError
from fedgauge.parameters.study import TRACKS, Study, Track
from fedgauge.project.tracking import data_name, run_name, tag_objections
from fedgauge.records import Json, fingerprint
from fedgauge.report.run import Run
from fedgauge.report.study_page import TrackResults, study_page, summary
from fedgauge.store.files import read_json, write_bytes, write_json
from fedgauge.store.stages import Stage

logger = logging.getLogger(__name__)

_PAGE = "08_reporting/study.html"  # under `out`
_STAMPS = "made_from.json"  # beside a track's tables: the stages that each report was made from
_REPORTS = ("estimates", "tables", "figures", "example_assessment")


class PageHooks:
    """Rewrites the page after each run, from the reports that match the stored stages."""

    def __init__(self) -> None:
        self._saved: dict[str, list[str]] = {}  # by dataset, the names of its parts if it has any

    @hook_impl
    def before_pipeline_run(self) -> None:
        self._saved = {}

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        self._saved[dataset_name] = list(data) if isinstance(data, dict) else []

    @hook_impl(tryfirst=True)  # while the MLflow run is active and `out` is locked
    def after_pipeline_run(self, catalog: DataCatalog) -> None:
        page, tracks = self._write_page(catalog)
        reported = [results for results in tracks if f"{results.track}.tables" in self._saved]
        for track in TRACKS:
            if {f"{track}.release", f"{track}.tables"} & set(self._saved):
                tag_objections(track, _objections(track, catalog))
        if not reported:
            return
        if mlflow.active_run() is not None:
            mlflow.log_artifact(str(page))
        logger.info("Finished.\n")
        print(*map(summary, reported), f"\nOpen {page}", sep="\n")

    @hook_impl(tryfirst=True)
    def on_pipeline_error(self, catalog: DataCatalog) -> None:
        """The nodes that did finish may have made the page untrue."""
        try:
            if self._saved:
                self._write_page(catalog)
        except (InputError, DatasetError, OSError) as error:  # it must not hide the run's own error
            logger.debug("The page could not be rewritten: %s", error)

    def _write_page(self, catalog: DataCatalog) -> tuple[Path, list[TrackResults]]:
        study = catalog.load("params:study")
        page = Path(study.out, _PAGE)
        tracks = []
        unreported = []
        for track in TRACKS:
            if not _exists(catalog, f"{track}.schema"):
                continue
            self._stamp(track, study, catalog, page.parent / track / _STAMPS)
            try:
                results = _stored_results(track, catalog, page.parent)
            except (InputError, DatasetError) as error:
                logger.warning("The page leaves out the track %s: %s", track, error)
                results = None
            if results:
                tracks.append(results)
            else:
                unreported.append(track)
        if tracks or page.exists():
            write_bytes(page, study_page(tracks, unreported).encode())
        return page, tracks

    def _stamp(self, track: Track, study: Study, catalog: DataCatalog, file: Path) -> None:
        """Record which stages this run's reports of a track were made from."""
        made = [name for name in _REPORTS if f"{track}.{name}" in self._saved]
        if not made:
            return
        state = _state(_stored_stages(catalog, track))
        stamps: Json = read_json(file) if file.exists() else {}
        for name in made:  # tables and figures are no newer than the estimates that they show
            is_derived = name in ("tables", "figures")
            stamps[name] = stamps.get("estimates", state) if is_derived else state
        if "figures" in made:  # their folder may hold other files too
            stamps["drawn"] = self._saved[f"{track}.figures"]
        write_json(file, stamps | {"data": data_name(study, track), "parameters": run_name(study)})


def _stored_results(track: Track, catalog: DataCatalog, folder: Path) -> TrackResults | None:
    """Read a track's results from the disk, unless they are missing or out of date."""
    if not (folder / track / _STAMPS).exists():
        return None
    stamps = read_json(folder / track / _STAMPS)
    stages = _stored_stages(catalog, track)
    current = [
        name
        for name in _REPORTS
        if stamps.get(name) == _state(stages) and _exists(catalog, f"{track}.{name}")
    ]
    if "tables" not in current:
        return None
    files = catalog.load(f"{track}.figures") if "figures" in current else {}
    has_example = "example_assessment" in current
    return TrackResults(
        run=Run([stages.pop(f"{track}.schema"), *stages.values()]),
        data_name=stamps["data"],
        parameters=stamps["parameters"],
        tables=catalog.load(f"{track}.tables"),
        figures={
            name: file.read_bytes() for name, file in files.items() if name in stamps["drawn"]
        },
        example=catalog.load(f"{track}.example_assessment") if has_example else None,
        objections=[text for _, text in _objections(track, catalog)],
    )


def _objections(track: Track, catalog: DataCatalog) -> list[tuple[str, str]]:
    if not _exists(catalog, f"{track}.release"):
        return []
    return list(catalog.load(f"{track}.release").card.objections)


def _state(stages: dict[str, Stage]) -> str:
    return fingerprint({name: stage.fingerprint for name, stage in stages.items()})


def _exists(catalog: DataCatalog, name: str) -> bool:
    dataset: Any = catalog[name]
    return bool(dataset.path.exists())


def _stored_stages(catalog: DataCatalog, track: Track) -> dict[str, Stage]:
    names = [name for name in catalog.keys() if name.startswith(f"{track}.")]  # noqa: SIM118
    return {
        name: catalog.load(name)
        for name in names
        if getattr(catalog[name], "holds", None) is Stage and _exists(catalog, name)
    }
