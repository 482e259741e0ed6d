"""A release as an MLflow model. MLflow stores this module's name and the release, and no pickle."""

from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from mlflow.models import ModelSignature
from mlflow.types.schema import ColSpec, Schema

import fedgauge
from fedgauge.errors import InputError, listing
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.project.invented import invented_patients
from fedgauge.release.folder import SCHEMA, Release

_CASE_ID = "case_id"  # not the input's own name, so that the result can be joined to the input
_REASON = "reason"
_POSITION = "fedgauge_row"  # a column that is added to the input, to match results to rows
_DTYPES = {"string": "str", "double": "float64", "long": "Int64"}  # by MLflow's type


class ReleaseModel:
    """The model that `mlflow.pyfunc.load_model` wraps.

    Attributes
    ----------
    inputs : list of str
        The columns that the model needs. Their letter case and spacing do not matter.
    outputs : dict of str to str
        The columns of a result, each with its MLflow type.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        release = Release.open(Path(path))
        self._id_column: str | None
        if not release.card.is_classifier:
            schema = release.read(TableSchema, SCHEMA)
            self.inputs = [column.name for column in schema.columns]
            if release.card.from_scores:
                self.inputs = self.inputs[:1]  # the other columns do not affect the risk
            self._id_column = schema.id_column
            results = {"risk": "double", "flagged": "long"}
        else:
            self.inputs = ["file"]
            self._id_column = "file"
            results = {"predicted": "string"}
            for name in release.read(ImageSchema, SCHEMA).class_names:
                results[f"probability_{name}"] = "double"
            if release.card.threshold is not None:
                results["flagged"] = "long"
        self.outputs = {_CASE_ID: "string", **results, _REASON: "string"}

    def predict(self, model_input: Any) -> pd.DataFrame:
        """Give one row for each input row, with the input's index.

        Parameters
        ----------
        model_input : DataFrame, or anything from which one can be made
            The patients, or a column ``file`` of image paths.

        Returns
        -------
        DataFrame
            ``case_id``, the columns of `fedgauge.predict`, and ``reason``. The id is the file, or
            the release's id column if the input has it, or else the index. A row that could not
            be read has empty results, and only such a row has a reason.

        Raises
        ------
        InputError
            If a column that the model needs is missing.
        """
        rows = pd.DataFrame(model_input)
        names = {name_key(str(name)): name for name in rows.columns}
        missing = [name for name in self.inputs if name_key(name) not in names]
        if missing:
            raise InputError(
                f"The input has no column {listing(missing)}. Its columns are "
                f"{listing(rows.columns)}. Add each missing column, empty where a value is unknown."
            )
        id_column = names.get(name_key(self._id_column or ""))
        ids = rows.index.to_flat_index().map(str) if id_column is None else rows[id_column]
        results = self._results(rows).assign(**{_CASE_ID: ids.to_numpy()})
        dtypes = {name: _DTYPES[kind] for name, kind in self.outputs.items()}
        results = results.reindex(columns=list(dtypes)).astype(dtypes).fillna({_REASON: ""})
        return results.set_axis(rows.index)

    def _results(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The results of `fedgauge.predict`, with exactly one row for each of `rows`."""
        positions = pd.Index([f"row {number}" for number in range(len(rows))])
        try:
            numbered = rows.assign(**{_POSITION: positions})
            found = fedgauge.predict(self.path, numbered, id_column=_POSITION)
        except InputError as error:  # as when the only file is unreadable
            return pd.DataFrame({_REASON: str(error)}, index=positions)
        found = found.set_index(_POSITION)
        results = found[found.index.isin(positions)].reindex(positions)
        several_images = ~positions.isin(found.index)  # their ids end in the number of a page
        reason = "The file holds several images. List each in a row of its own, as FILE#1, FILE#2."
        results[_REASON] = np.where(several_images, reason, results.get(_REASON, ""))
        return results

    def signature(self) -> ModelSignature:
        """Only the outputs are declared. MLflow would match input columns by their exact case."""
        columns = [
            ColSpec(kind, name, required=name in (_CASE_ID, _REASON))
            for name, kind in self.outputs.items()
        ]
        return ModelSignature(outputs=Schema([*columns]))


def _load_pyfunc(path: str) -> ReleaseModel:
    """MLflow loads a model by calling the function of this name."""
    return ReleaseModel(path)


def log_release(release: Release, name: str) -> str:
    """Log a release as a model of this name in the active MLflow run, and return its URI."""
    model = ReleaseModel(str(release.path))
    logged = mlflow.pyfunc.log_model(
        name=name,
        loader_module=__name__,
        data_path=model.path,
        signature=model.signature(),
        input_example=_input_example(release),
        metadata={"input_columns": model.inputs},
        pip_requirements=[f"fedgauge=={fedgauge.__version__}"],
    )
    return str(logged.model_uri)


def _input_example(release: Release) -> pd.DataFrame:
    """Everyone who can see the run can see this example, so its values are invented."""
    if release.card.is_classifier:
        return pd.DataFrame({"file": ["images/example.png"]})
    return invented_patients(release, count=3)


class ModelHooks:
    """Kedro hooks that log each release that a run writes."""

    @hook_impl(trylast=True)
    def before_pipeline_run(self, catalog: DataCatalog) -> None:
        self._catalog = catalog

    @hook_impl
    def after_dataset_saved(self, dataset_name: str) -> None:
        track, _, entry = dataset_name.partition(".")
        if entry != "release" or mlflow.active_run() is None:
            return
        release = self._catalog.load(dataset_name)
        log_release(release, f"{track}_release")
