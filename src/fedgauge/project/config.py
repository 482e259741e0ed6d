"""Reading a study's configuration."""

import os
from pathlib import Path
from typing import Any

from kedro.config import MissingConfigException, OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.framework.project import settings
from omegaconf.errors import OmegaConfBaseException

from fedgauge.errors import InputError, suggestion
from fedgauge.inputs.images.publishers import require_files
from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY
from fedgauge.records import Json


class StudyConfigLoader(OmegaConfigLoader):
    """Offers `${runtime_params:out}` to the catalog even when a study's file sets `out`."""

    def __getitem__(self, key: str) -> dict[str, Any]:
        try:
            return super().__getitem__(key)
        except MissingConfigException as error:
            if key == "parameters":
                raise InputError(
                    f"{error}. A study is a folder under conf/; check --env."
                ) from None
            raise
        except OmegaConfBaseException as error:
            raise InputError(f"The {key} cannot be put together: {error}") from None

    def _get_runtime_value(self, variable: str, *default: Any) -> Any:
        if variable == "out" and "out" not in self.runtime_params:
            return self["parameters"].get("out", *default)
        return super()._get_runtime_value(variable, *default)


class StudyContext(KedroContext):
    """Validates the parameters once, and offers them to every node as one typed value."""

    def _get_parameters(self) -> dict[str, Any]:
        study = Study.parse(self.params).rooted(self.project_path)
        return super()._get_parameters() | {STUDY: study}


def load_study(project: Path, env: str | None, parameters: Json, conf: str | None = None) -> Study:
    """A study's parameters, with no session started. The project must have been bootstrapped."""
    source = conf or str(project / settings.CONF_SOURCE)
    env = env or os.environ.get("KEDRO_ENV")
    if env and Path(source).is_dir() and not Path(source, env).is_dir():
        studies = [path.name for path in Path(source).iterdir() if path.is_dir()]
        raise InputError(f'There is no study "{env}" under {source}.{suggestion(env, studies)}')
    loader = StudyConfigLoader(source, env, parameters, **settings.CONFIG_LOADER_ARGS)
    return Study.parse(loader["parameters"]).rooted(project)


def require_data(study: Study, track: Track) -> None:
    path = study.data_path(track)
    if path is None or study.runtime.kind == "deployed":
        return
    if track == "images" and study.image_layout:
        require_files(study.image_layout, Path(path))
    if not Path(path).exists():
        where = f"Get the data from {study.data_source}, and put them there."
        raise InputError(
            f"{path}: no such file or folder. {where if study.data_source else 'Check the path.'}"
        )
