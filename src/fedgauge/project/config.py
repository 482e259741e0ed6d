"""Reading and validating a study's configuration."""

import os
import warnings
from pathlib import Path
from typing import Any

from kedro.config import MissingConfigException, OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.framework.project import settings
from kedro.io import DataCatalog
from omegaconf.errors import OmegaConfBaseException

from fedgauge.errors import InputError, suggestion
from fedgauge.parameters.study import PATHS, Study, Track
from fedgauge.project.data import DataLocation
from fedgauge.project.template import packaged_conf
from fedgauge.records import Json
from fedgauge.store.migrations import conf_format, migrate
from fedgauge.store.migrations.stored import StoredCatalog, StoredParameters

# Kedro and kedro-mlflow call this on every run, and a user can do nothing about the warning.
warnings.filterwarnings("ignore", message=r"register_new_resolver\(\) is deprecated")

_ROOTED = {"out", "privacy"}  # the parameters that nodes get as `Study.rooted` gives them
_CATALOG_TABLE = "fedgauge.datasets.catalog_table.CatalogTableDataset"
_CATALOG_FINGERPRINT = "fedgauge.datasets.catalog_table.CatalogFingerprintDataset"


class StudyConfigLoader(OmegaConfigLoader):
    """Kedro's loader, with the parameters and the catalog migrated to today's format.

    In the catalog, `${runtime_params:NAME}` gives any parameter, whether it was set in a file or
    with --params.
    """

    def __init__(
        self,
        conf_source: str | Path,
        env: str | None = None,
        runtime_params: Json | None = None,
        **options: Any,
    ) -> None:
        self._loader_options = options
        super().__init__(conf_source, env, runtime_params, **options)

    def __getitem__(self, key: str) -> dict[str, Any]:
        try:
            if key == "catalog" and key not in self:
                return self._migrated_catalog()
            config = super().__getitem__(key)
        except MissingConfigException as error:
            if key == "credentials":
                return {}
            if key == "parameters":
                raise InputError(
                    f"{error}. A study is a folder under conf/; check --env."
                ) from None
            raise
        except OmegaConfBaseException as error:
            if key == "credentials":  # the error may quote a password
                raise InputError(
                    "The credentials cannot be put together. Set each environment variable that "
                    "credentials.yml names, and write ${ in a password as %24%7B."
                ) from None
            raise InputError(f"The {key} cannot be put together: {error}") from None
        if key == "parameters":
            return migrated_parameters(Path(self.conf_source), config)
        return config

    @property
    def study(self) -> Study:
        """The validated parameters."""
        return Study.parse(self["parameters"])

    def _migrated_catalog(self) -> Json:
        study = self.study
        # The newest loader supplies `${globals:...}` for the whole process, so ours comes last.
        packaged = packaged_catalog(study)
        values = _values_for_catalog(study)
        loader = OmegaConfigLoader(self.conf_source, self.env, values, **self._loader_options)
        catalog = StoredCatalog(Path(self.conf_source), loader["catalog"], packaged)
        migrate(catalog, conf_format(catalog.path))
        table = catalog.entries["ehr.table"]
        self._require_credentials(table.get("credentials"))
        return catalog.entries | _entries_for_replaced_table(table, study)

    def _require_credentials(self, name: object) -> None:
        """The name is not quoted, since a URL with a password may have been written there."""
        if isinstance(name, str) and name not in self["credentials"]:
            folder = Path(self.conf_source, self.env or "local")
            raise InputError(
                f"The credentials that the catalog's ehr.table names are not in {folder}/"
                "credentials.yml. Add them there."
            )


class StudyContext(KedroContext):
    """Kedro's context, in which every parameter is validated and has its default."""

    @property
    def params(self) -> dict[str, Any]:
        """The study's parameters, with `out` as an absolute path, and with the codebook read."""
        study = Study.parse(super().params)
        return study.model_dump() | study.rooted(self.project_path).model_dump(include=_ROOTED)


def migrated_parameters(conf: Path, parameters: Json) -> Json:
    """Bring `parameters`, which were read from the folder `conf`, up to today's format."""
    stored = StoredParameters(conf, parameters)
    migrate(stored, conf_format(conf))
    return stored.parameters


def _entries_for_replaced_table(entry: Json, study: Study) -> Json:
    """If a study reads ehr.table with another library's dataset, fingerprint that table's rows."""
    if entry.get("type", "").startswith("fedgauge."):
        return {}
    if study.table is None:
        raise InputError(
            'The catalog replaces ehr.table, but the parameter "table" is not set, which stands '
            'for the built-in data. Give your data a name, as in "table: admissions".'
        )
    wrapped = {"dataset": entry, "metadata": {"kedro-viz": {"layer": "raw"}}}
    return {
        "ehr.table": {"type": _CATALOG_TABLE, **wrapped},
        "ehr.data_fingerprint": {"type": _CATALOG_FINGERPRINT, **wrapped},
    }


def _values_for_catalog(study: Study) -> Json:
    values = study.model_dump()
    for name in PATHS:
        if values[name]:
            values[name] = os.path.expanduser(values[name])
    return values


def packaged_catalog(study: Study) -> Json:
    """Return the entries of the package's own catalog, with the paths of `study` filled in."""
    loader = OmegaConfigLoader(packaged_conf(), "base", _values_for_catalog(study), base_env="base")
    return loader["catalog"]


def catalog_parameters(study: Study, project: Path) -> Json:
    """Return the `params:` entries of a catalog that is built without a Kedro session.

    There is one for each parameter and group, and `params:study` holds them all. Relative paths
    start at the folder `project`.
    """
    rooted = study.rooted(project)
    values = {}
    for name, value in (study.model_dump() | rooted.model_dump(include=_ROOTED)).items():
        values[name] = value
        if isinstance(value, dict):
            values |= {f"{name}.{member}": item for member, item in value.items()}
    values["study"] = rooted
    return {f"params:{name}": value for name, value in values.items()}


def load_study(project: Path, env: str | None, parameters: Json, conf: str | None = None) -> Study:
    """Read a study's parameters without starting a Kedro session.

    Parameters
    ----------
    project : Path
        The project's folder, for which `bootstrap_project` has been called.
    env : str or None
        The study's folder under conf/, as for --env.
    parameters : dict
        Overrides, as for --params.
    conf : str, optional
        Another conf/, as for --conf-source.

    Returns
    -------
    Study
        With absolute paths.
    """
    return _loader(project, env, parameters, conf).study.rooted(project)


def load_data_fingerprint(project: Path, env: str, parameters: Json, track: Track) -> str:
    """Return the fingerprint of a track's data. The other arguments are those of `load_study`."""
    loader = _loader(project, env, parameters, None)
    name = f"{track}.data_fingerprint"
    entry = loader["catalog"][name]
    if entry["type"] != _CATALOG_FINGERPRINT:
        return DataLocation.of(loader.study.rooted(project), track).fingerprint()
    return DataCatalog.from_config({name: entry}, loader["credentials"]).load(name)


def _loader(
    project: Path, env: str | None, parameters: Json, conf: str | None
) -> StudyConfigLoader:
    source = conf or str(project / settings.CONF_SOURCE)
    env = env or os.environ.get("KEDRO_ENV")
    if env and Path(source).is_dir() and not Path(source, env).is_dir():
        studies = [path.name for path in Path(source).iterdir() if path.is_dir()]
        raise InputError(f'There is no study "{env}" under {source}.{suggestion(env, studies)}')
    return StudyConfigLoader(source, env, parameters, **settings.CONFIG_LOADER_ARGS)
