"""What MLflow records of a run, so that runs can be told apart and compared."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Node
from mlflow.data.code_dataset_source import CodeDatasetSource
from mlflow.data.meta_dataset import MetaDataset

from fedgauge.parameters.study import PATHS, TRACKS, Study, Track, flatten
from fedgauge.project.internals import MAX_PARAM_VAL_LENGTH
from fedgauge.project.mlflow_view import set_up_views
from fedgauge.records import Json, fingerprint

# These change no result, so they are left out of a run's name.
_NOT_IN_NAME = re.compile(r"out$|data_source$|privacy\.codebook$|purpose\.|runtime\.(?!kind$)")
# In characters. MLflow's database allows 250 for a run's name.
_LONGEST_NAME = 200
_LONGEST_VALUE = 40
_SLICES = ("node_names", "from_nodes", "to_nodes", "from_inputs", "to_outputs", "tags")
_BUILT_IN_DATA = {"ehr": "simulated cohort", "images": "handwritten digits"}
_USELESS = ("no_ranking", "no_better_than_constant")  # the codes of such a model's warnings


class TrackingHooks:
    """Names the MLflow run, and logs its parameters and data sets.

    Each hook runs after kedro-mlflow's, which chooses the experiment and starts the run.
    """

    def __init__(self) -> None:
        self._run_is_unnamed = False
        self._study = Study()
        self._logged_tracks: set[str] = set()

    @hook_impl(trylast=True)
    def after_context_created(self, context: Any) -> None:
        run = context.mlflow.tracking.run
        self._run_is_unnamed = run.name is None and run.id is None

    @hook_impl
    def after_catalog_created(self, parameters: Json) -> None:
        self._study = Study.parse(parameters["parameters"])

    @hook_impl(trylast=True)
    def before_pipeline_run(self, run_params: Json, catalog: DataCatalog) -> None:
        self._logged_tracks = set()
        run = mlflow.active_run()
        if run is None:
            return
        if self._run_is_unnamed:
            overridden = flatten(run_params["runtime_params"])
            part = [*(run_params["pipeline_names"] or ()), *(run_params["namespaces"] or ())]
            if any(run_params.get(name) for name in _SLICES):
                part.append("part")
            mlflow.set_tag("mlflow.runName", run_name(self._study, part, list(overridden)))
        set_up_views(run.info.experiment_id)
        _log_parameters(self._study, catalog.load("params:study"))

    @hook_impl(trylast=True)
    def before_node_run(self, node: Node, catalog: DataCatalog) -> None:
        """Log a track's data set at its first node, where missing data fail the run properly."""
        for track in TRACKS:
            if track == node.namespace and track not in self._logged_tracks and mlflow.active_run():
                self._logged_tracks.add(track)
                digest = catalog.load(f"{track}.data_fingerprint")
                # This kind of data set has no rows, and this source has no path.
                name = data_name(self._study, track)
                dataset = MetaDataset(CodeDatasetSource({}), name, digest)  # type: ignore[abstract]
                mlflow.log_input(dataset, context=track)


def tag_objections(track: Track, objections: Sequence[tuple[str, str]]) -> None:
    """Tag the active run with the warnings on its model card, each given as a code and a text."""
    if mlflow.active_run() is None:
        return
    codes = dict.fromkeys(code for code, _ in objections)
    is_useless = any(code in _USELESS for code in codes)
    mlflow.set_tag(f"{track}.useless", str(is_useless).lower())
    mlflow.set_tag(f"{track}.warnings", ", ".join(codes) or "none")


def run_name(study: Study, part: Sequence[str] = (), overridden: Sequence[str] = ()) -> str:
    """Name a run by what differs from the defaults, as in "seed=1, table=ist.csv".

    Parameters
    ----------
    study : Study
    part : sequence of str
        The pipelines and namespaces that were chosen. They begin the name, unless they are the
        ones that the study runs anyway.
    overridden : sequence of str
        The dotted names of the parameters that were set with --params. They come first, since
        MLflow's table shows only the start of a long name.
    """
    changed = {key: value for key, value in study.changed().items() if not _NOT_IN_NAME.match(key)}
    keys = sorted(changed, key=lambda key: (key not in overridden, key != "seed"))
    name = ", ".join(f"{key}={_as_text(key, changed[key])}" for key in keys) or "defaults"
    chosen = [item for item in dict.fromkeys(part) if item not in ("__default__", study.only_track)]
    if chosen:
        name = f"{'+'.join(chosen)}: {name}"
    return _shortened(name, _LONGEST_NAME)


def data_name(study: Study, track: Track) -> str:
    """Return a short name for a track's data, such as its file's name without the folder."""
    if study.runtime.kind == "deployed":
        return "the sites' own data"
    path = study.data_path(track)
    return Path(path).name if path else _BUILT_IN_DATA[track]


def _as_text(key: str, value: Any) -> str:
    if key in PATHS:
        value = Path(value).name
    elif isinstance(value, list):
        value = "+".join(map(str, value))
    return _shortened(str(value), _LONGEST_VALUE)


def _shortened(text: str, longest: int) -> str:
    """A text that is cut ends in a hash, so that different texts stay different."""
    if len(text) <= longest:
        return text
    return f"{text[: longest - 7]}…{fingerprint(text)[:6]}"


def _log_parameters(study: Study, rooted: Study) -> None:
    """Log each parameter under its own name, so that runs can be compared side by side."""
    simulated = {f"{track}.simulated": study.is_simulated(track) for track in TRACKS}
    values = study.flat() | simulated | {"study": rooted}
    mlflow.log_params(
        {_mlflow_key(name): str(value)[:MAX_PARAM_VAL_LENGTH] for name, value in values.items()}
    )


def _mlflow_key(name: str) -> str:
    """A minimum's name may hold a class's name, with characters that MLflow refuses."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", name)
