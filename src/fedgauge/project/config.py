"""Reading a study's configuration, and completing it from the package's own."""

import os
import warnings
from pathlib import Path
from typing import Any

from kedro.config import MissingConfigException, OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.framework.project import settings
from omegaconf.errors import OmegaConfBaseException

from fedgauge.errors import InputError, suggestion
from fedgauge.parameters import PATHS, Study
from fedgauge.project.template import packaged_conf
from fedgauge.records import Json
from fedgauge.store.migrations import conf_format, migrate
from fedgauge.store.migrations.stored import StoredCatalog, StoredParameters

# Kedro and kedro-mlflow call this on every run, and a user can do nothing about it.
warnings.filterwarnings("ignore", message=r"register_new_resolver\(\) is deprecated")


class StudyConfigLoader(OmegaConfigLoader):
    """Offers each parameter to the catalog as `${runtime_params:NAME}`, however it was set.

    It also migrates the parameters and the catalog to today's format.
    """

    _parameters: Json = {}

    def __getitem__(self, key: str) -> dict[str, Any]:
        self._parameters = _for_catalog(self.study) if key == "catalog" else {}
        try:
            own = super().__getitem__(key)
        except MissingConfigException as error:
            if key == "parameters":
                raise InputError(
                    f"{error}. A study is a folder under conf/; check --env."
                ) from None
            raise
        except OmegaConfBaseException as error:
            raise InputError(f"The {key} cannot be put together: {error}") from None
        conf = Path(self.conf_source)
        if key == "parameters":
            return migrated_parameters(conf, own)
        if key == "catalog":
            catalog = StoredCatalog(conf, own, packaged_catalog(self.study))
            migrate(catalog, conf_format(conf))
            return catalog.entries
        return own

    @property
    def study(self) -> Study:
        return Study.parse(self["parameters"])

    def _get_runtime_value(self, variable: str, *default: Any) -> Any:
        if variable in self._parameters:
            return self._parameters[variable]
        return super()._get_runtime_value(variable, *default)


def migrated_parameters(conf: Path, parameters: Json) -> Json:
    """Bring parameters that were read from the folder `conf` up to today's format."""
    stored = StoredParameters(conf, parameters)
    migrate(stored, conf_format(conf))
    return stored.parameters


def _for_catalog(study: Study) -> Json:
    paths = {name: os.path.expanduser(v) for name in PATHS if (v := getattr(study, name))}
    return study.flat() | paths


def packaged_catalog(study: Study) -> Json:
    values = Study.from_flat(_for_catalog(study)).model_dump()
    loader = OmegaConfigLoader(packaged_conf(), "base", values, base_env="base")
    return loader["catalog"]


def catalog_parameters(study: Study, project: Path) -> Json:
    """Every parameter, validated and with its default; and all of them as `params:study`."""
    rooted = study.rooted(project)
    names = {".".join(key.split(".")[:depth]) for key in study.flat() for depth in (1, 2)}
    values = {name: study.parameter(name) for name in names} | {"out": rooted.out, "study": rooted}
    return {f"params:{name}": value for name, value in values.items()}


class StudyContext(KedroContext):
    def _get_parameters(self) -> dict[str, Any]:
        validated = catalog_parameters(Study.parse(self.params), self.project_path)
        return super()._get_parameters() | validated


def load_study(project: Path, env: str | None, parameters: Json, conf: str | None = None) -> Study:
    """A study's parameters, with no session started. The project must have been bootstrapped."""
    source = conf or str(project / settings.CONF_SOURCE)
    env = env or os.environ.get("KEDRO_ENV")
    if env and Path(source).is_dir() and not Path(source, env).is_dir():
        studies = [path.name for path in Path(source).iterdir() if path.is_dir()]
        raise InputError(f'There is no study "{env}" under {source}.{suggestion(env, studies)}')
    loader = StudyConfigLoader(source, env, parameters, **settings.CONFIG_LOADER_ARGS)
    return loader.study.rooted(project)
