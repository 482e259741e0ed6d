"""A study over seeds and settings, as nested MLflow runs. What is finished is not run again."""

import logging
import shutil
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
from fedgauge.parameters import PATHS, Group, Study, Track
from fedgauge.project.config import load_study, migrated_parameters
from fedgauge.project.data import DataLocation
from fedgauge.project.staleness import settings_of
from fedgauge.records import Json, fingerprint
from fedgauge.report import sweep_tables
from fedgauge.store.files import atomic_folder, read_json, safe_name, write_bytes, write_json
from fedgauge.store.lock import locked
from fedgauge.store.migrations import omitted_parameters
from fedgauge.store.spreadsheets import read_csv

logger = logging.getLogger(__name__)
_DONE = "finished.json"


class Plan(Group):
    """A study's sweep.yml. `published` holds a paper's figures in percent, to show beside ours."""

    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    settings: dict[str, dict[str, Any]] = Field(default={"default": {}}, min_length=1)
    tracks: list[Track] | None = None  # None: the one with data, or else both
    setting_seeds: dict[str, list[int]] = {}  # for a costly setting, the only seeds to run
    published: dict[str, dict[str, dict[str, float | str]]] = {}


def run_sweep(project: Path, env: str, seeds: str | None, params: str) -> str:
    """Returns the tables in Markdown."""
    plan = _read_plan(project, env, seeds)
    bootstrap_project(project)
    common = OmegaConf.from_dotlist([item for item in params.split(",") if item])

    def parameters(*overrides: Json) -> Any:
        return OmegaConf.to_container(OmegaConf.merge(*overrides[:1], common, *overrides[1:]))

    folder = Path(load_study(project, env, parameters({})).out) / "sweeps" / env
    runs = []
    for name, overrides in plan.settings.items():
        for seed in (s for s in plan.seeds if s in plan.setting_seeds.get(name, plan.seeds)):
            given = migrated_parameters(project / "conf", parameters(overrides, {"seed": seed}))
            study = load_study(project, env, given)
            for track in plan.tracks or study.tracks:
                out = _work_folder(folder / "work", study, track)
                runs.append((name, seed, track, given | {"out": str(out)}, _run_keys(study, track)))
    with locked(folder), _parent_run(project, env, folder):
        tables: dict[str, list[pd.DataFrame]] = {}
        for number, (name, seed, track, given, keys) in enumerate(runs, start=1):
            kept = folder / "runs" / safe_name(name) / f"{track}-seed-{seed}"
            done = (kept / _DONE).exists() and read_json(kept / _DONE)["key"] in keys
            title = f"{name} with seed {seed}" + ": finished already" * done
            logger.info("Run %d of %d, %s", number, len(runs), title)
            if not done:
                _run(project, env, track, given, f"{name}, seed {seed}", kept, keys[0])
            for file in sorted((kept / "tables").glob("*.csv")):
                table = read_csv(file, ["site", "model"]).assign(setting=name, seed=seed)
                tables.setdefault(f"{track}/{file.stem}", []).append(table)
        files = sweep_tables.files(tables, plan.published)
        with atomic_folder(folder / "tables", keep=lambda name: True) as written:
            for file_name, text in files.items():
                write_bytes(written / file_name, text.encode())
        mlflow.log_artifacts(str(folder / "tables"), "tables")
    logger.info("The tables are in %s", folder / "tables")
    return "\n".join(text for file_name, text in files.items() if file_name.endswith(".md"))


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
    try:
        given = (yaml.safe_load(path.read_text("utf-8")) if path.exists() else None) or {}
        return Plan.model_validate(
            given | ({"seeds": list(dict.fromkeys(seeds.split(",")))} if seeds else {})
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f'{path}: "{".".join(map(str, first["loc"]))}" is {first["input"]!r}. {first["msg"]}.'
        ) from None
    except (yaml.YAMLError, TypeError) as error:
        raise InputError(f"{path}: not a YAML mapping ({error}).") from None


def _settings_behind(dataset: str, study: Study, track: Track) -> Json:
    nodes = pipelines[track].to_outputs(f"{track}.{dataset}").nodes
    data = DataLocation.of(study, track).fingerprint()
    return {key: value for node in nodes for key, value in settings_of(node, study, data).items()}


def _work_folder(parent: Path, study: Study, track: Track) -> Path:
    """Settings that train the same model share a folder, and so its checkpoints and predictions."""
    settings = _settings_behind("training", study, track) | {"images.resample_classes": None}
    folders = [
        parent / f"{track}-{fingerprint(_without(settings, omitted))[:12]}"
        for omitted in omitted_parameters(settings)
    ]
    return next((folder for folder in folders if folder.exists()), folders[0])


def _run_keys(study: Study, track: Track) -> list[str]:
    """The fingerprints that a finished run of this study may have. A new run gets the first."""
    prepared_with = _settings_behind("schema", study, track)
    keys = []
    for omitted in omitted_parameters(study.flat()):
        decisive = study.model_dump(exclude={*PATHS, "runtime"})
        for dotted in omitted:
            *groups, name = dotted.split(".")
            del reduce(getitem, groups, decisive)[name]
        keys.append(fingerprint(decisive, _without(prepared_with, omitted)))
    return keys


def _without(settings: Json, names: set[str]) -> Json:
    return {name: value for name, value in settings.items() if name not in names}


def _parent_run(project: Path, env: str, folder: Path) -> Any:
    """A sweep that is restarted goes on under the same run."""
    with KedroSession.create(project, env=env) as session:
        cast(KedroSession, session).load_context()  # kedro-mlflow sets the server and experiment
    known = read_json(folder / "mlflow.json")["run"] if (folder / "mlflow.json").exists() else None
    try:
        known = known if known and mlflow.get_run(known).info.lifecycle_stage == "active" else None
    except mlflow.MlflowException:
        known = None
    run = mlflow.start_run(known, run_name=f"sweep {env}")
    write_json(folder / "mlflow.json", {"run": run.info.run_id})
    return run


def _run(
    project: Path, env: str, track: Track, given: Json, name: str, kept: Path, key: str
) -> None:
    logging.getLogger("kedro_mlflow").setLevel(logging.ERROR)  # it warns of the run we open for it
    child, status = mlflow.start_run(run_name=name, nested=True).info.run_id, "FAILED"
    try:
        with KedroSession.create(project, env=env, runtime_params=given) as session:
            cast(KedroSession, session).run(pipeline_names=[track])
        status = "FINISHED"
    finally:  # kedro-mlflow opens the run again for each node
        while (active := mlflow.active_run()) and active.info.run_id == child:
            mlflow.end_run(status)
    with atomic_folder(kept) as folder:
        shutil.copytree(Path(given["out"], "08_reporting", track), folder, dirs_exist_ok=True)
        write_json(folder / _DONE, {"key": key})
