"""Running a study over seeds and settings, as nested MLflow runs. Finished runs are skipped."""

import logging
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, cast

import mlflow
import pandas as pd
import yaml
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from omegaconf import OmegaConf
from pydantic import Field, ValidationError

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.parameters.kinds import Group
from fedgauge.parameters.study import PATHS, Study, Track
from fedgauge.project.config import load_data_fingerprint, load_study, migrated_parameters
from fedgauge.project.staleness import settings_of
from fedgauge.records import Json, fingerprint
from fedgauge.report import sweep_tables
from fedgauge.store.files import atomic_folder, read_json, safe_name, write_bytes, write_json
from fedgauge.store.lock import locked
from fedgauge.store.migrations import omitted_parameters
from fedgauge.store.spreadsheets import read_csv

logger = logging.getLogger(__name__)
_FINISHED = "finished.json"


class Plan(Group):
    """A study's sweep.yml. `published` holds a paper's figures in percent, to show beside ours."""

    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    settings: dict[str, dict[str, Any]] = Field(default={"default": {}}, min_length=1)
    tracks: list[Track] | None = None  # None: the one with data, or else both
    setting_seeds: dict[str, list[int]] = {}  # for a costly setting, the only seeds to run
    published: dict[str, dict[str, dict[str, float | str]]] = {}

    def seeds_for(self, setting: str) -> list[int]:
        """Return the seeds with which to run the named setting."""
        allowed = self.setting_seeds.get(setting, self.seeds)
        return [seed for seed in self.seeds if seed in allowed]


@dataclass(frozen=True)
class _SweepRun:
    """One track of the study, with one setting and one seed."""

    setting: str
    seed: int
    track: Track
    parameters: Json  # the overrides, with the working folder as "out"
    results: Path  # where its tables and figures are kept
    keys: list[str]  # see `_run_keys`

    def is_finished(self) -> bool:
        file = self.results / _FINISHED
        return file.exists() and read_json(file)["key"] in self.keys


def run_sweep(project: Path, env: str, seeds: str | None, params: str) -> str:
    """Run each setting in a study's sweep.yml with each seed, and tabulate the results.

    Parameters
    ----------
    project : Path
        The project's folder.
    env : str
        The study's folder under conf/.
    seeds : str or None
        Seeds such as "0,1,2", which replace those in sweep.yml.
    params : str
        Overrides for every run, such as "ehr.rounds=5,min_cell=20".

    Returns
    -------
    str
        The tables in Markdown. They are also written to OUT/sweeps/ENV/tables.
    """
    plan = _read_plan(project, env, seeds)
    bootstrap_project(project)
    common = _merged(OmegaConf.from_dotlist([item for item in params.split(",") if item]))
    folder = Path(load_study(project, env, common).out) / "sweeps" / env
    runs = _planned_runs(project, env, plan, common, folder)
    with locked(folder), _parent_run(project, env, folder):
        for number, run in enumerate(runs, start=1):
            title = f"Run {number} of {len(runs)}, {run.setting} with seed {run.seed}"
            if run.is_finished():
                logger.info("%s: finished already", title)
            else:
                logger.info("%s", title)
                _execute(project, env, run)
        files = sweep_tables.files(_tables_of(runs), plan.published)
        with atomic_folder(folder / "tables", keep=lambda name: True) as staging:
            for name, text in files.items():
                write_bytes(staging / name, text.encode())
        mlflow.log_artifacts(str(folder / "tables"), "tables")
    logger.info("The tables are in %s", folder / "tables")
    return "\n".join(text for name, text in files.items() if name.endswith(".md"))


def _read_plan(project: Path, env: str, seeds: str | None) -> Plan:
    studies = [path.parent.name for path in sorted(project.glob("conf/*/parameters.yml"))]
    if not studies:
        raise InputError(
            f"{project} is no fedgauge project. Run this in one; fedgauge init makes one."
        )
    if env not in studies:
        raise InputError(
            f'There is no study "{env}".{suggestion(env, studies)} conf/ has '
            f"{listing(studies, 30)}."
        )
    path = project / "conf" / env / "sweep.yml"
    text = path.read_text("utf-8") if path.exists() else ""
    overrides = {"seeds": list(dict.fromkeys(seeds.split(",")))} if seeds else {}
    try:
        return Plan.model_validate((yaml.safe_load(text) or {}) | overrides)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        raise InputError(f'{path}: "{key}" is {first["input"]!r}. {first["msg"]}.') from None
    except (yaml.YAMLError, TypeError) as error:
        raise InputError(f"{path}: not a YAML mapping ({error}).") from None


def _merged(*overrides: Any) -> Json:
    """Merge nested parameters. Later ones win."""
    return cast(Json, OmegaConf.to_container(OmegaConf.merge(*overrides)))


def _planned_runs(
    project: Path, env: str, plan: Plan, common: Json, folder: Path
) -> list[_SweepRun]:
    """Every run is validated here, so that a mistake shows before any training starts."""
    runs = []
    fingerprints: dict[tuple[str, Track], str] = {}  # the seed does not change the data
    for setting, overrides in plan.settings.items():
        for seed in plan.seeds_for(setting):
            merged = _merged(overrides, common, {"seed": seed})
            parameters = migrated_parameters(project / "conf", merged)
            study = load_study(project, env, parameters)
            for track in plan.tracks or study.tracks:
                if (setting, track) not in fingerprints:
                    found = load_data_fingerprint(project, env, parameters, track)
                    fingerprints[setting, track] = found
                data_fingerprint = fingerprints[setting, track]
                out = _work_folder(folder / "work", study, track, data_fingerprint)
                run = _SweepRun(
                    setting=setting,
                    seed=seed,
                    track=track,
                    parameters=parameters | {"out": str(out)},
                    results=folder / "runs" / safe_name(setting) / f"{track}-seed-{seed}",
                    keys=_run_keys(study, track, data_fingerprint),
                )
                runs.append(run)
    return runs


def _settings_behind(dataset: str, study: Study, track: Track, data_fingerprint: str) -> Json:
    """The settings of every node that a dataset depends on."""
    settings: Json = {}
    for node in pipelines[track].to_outputs(f"{track}.{dataset}").nodes:
        settings |= settings_of(node, study, data_fingerprint)
    return settings


def _work_folder(parent: Path, study: Study, track: Track, data_fingerprint: str) -> Path:
    """Settings that train the same model share a folder, and so its checkpoints and predictions."""
    settings = _settings_behind("training", study, track, data_fingerprint)
    settings["images.resample_classes"] = None
    folders = [
        parent / f"{track}-{fingerprint(_without(settings, omitted))[:12]}"
        for omitted in omitted_parameters(settings)
    ]
    return next((folder for folder in folders if folder.exists()), folders[0])


def _run_keys(study: Study, track: Track, data_fingerprint: str) -> list[str]:
    """The fingerprints that a finished run of this study may have. A new run gets the first."""
    prepared_with = _settings_behind("schema", study, track, data_fingerprint)
    keys = []
    for omitted in omitted_parameters(study.flat()):
        decisive = study.model_dump(exclude={*PATHS, "runtime"})
        for dotted in omitted:
            *groups, name = dotted.split(".")
            del reduce(getitem, groups, decisive)[name]
        if not decisive["privacy"]:  # as before there was such a group
            del decisive["privacy"]
        keys.append(fingerprint(decisive, _without(prepared_with, omitted)))
    return keys


def _without(settings: Json, names: set[str]) -> Json:
    return {name: value for name, value in settings.items() if name not in names}


def _parent_run(project: Path, env: str, folder: Path) -> mlflow.ActiveRun:
    """Start the MLflow run of the whole sweep. A restarted sweep continues its earlier run."""
    with KedroSession.create(project, env=env) as session:
        cast(KedroSession, session).load_context()  # kedro-mlflow sets the server and experiment
    file = folder / "mlflow.json"
    run = mlflow.start_run(_resumable_run_id(file), run_name=f"sweep {env}")
    write_json(file, {"run": run.info.run_id})
    return run


def _resumable_run_id(file: Path) -> str | None:
    if not file.exists():
        return None
    run_id = read_json(file)["run"]
    try:
        is_deleted = mlflow.get_run(run_id).info.lifecycle_stage != "active"
    except mlflow.MlflowException:
        return None
    return None if is_deleted else run_id


def _execute(project: Path, env: str, run: _SweepRun) -> None:
    # kedro-mlflow would warn that a run is already active.
    logging.getLogger("kedro_mlflow").setLevel(logging.ERROR)
    run_id = mlflow.start_run(run_name=f"{run.setting}, seed {run.seed}", nested=True).info.run_id
    status = "FAILED"
    try:
        with (
            redirect_stdout(sys.stderr),  # one run's summary is only progress in a sweep
            KedroSession.create(project, env=env, runtime_params=run.parameters) as session,
        ):
            cast(KedroSession, session).run(pipeline_names=[run.track])
        status = "FINISHED"
    finally:
        # kedro-mlflow starts the run again for each node, and each start needs its own end.
        while _active_run_id() == run_id:
            mlflow.end_run(status)
    reports = Path(run.parameters["out"], "08_reporting", run.track)
    with atomic_folder(run.results) as staging:
        shutil.copytree(reports, staging, dirs_exist_ok=True)
        write_json(staging / _FINISHED, {"key": run.keys[0]})


def _active_run_id() -> str | None:
    active = mlflow.active_run()
    return active.info.run_id if active else None


def _tables_of(runs: list[_SweepRun]) -> dict[str, list[pd.DataFrame]]:
    """Every run's tables, under names such as "ehr/estimator_errors"."""
    tables: dict[str, list[pd.DataFrame]] = {}
    for run in runs:
        for file in sorted((run.results / "tables").glob("*.csv")):
            table = read_csv(file, ["site", "model"]).assign(setting=run.setting, seed=run.seed)
            tables.setdefault(f"{run.track}/{file.stem}", []).append(table)
    return tables
