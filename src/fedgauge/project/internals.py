"""The only module that uses names which Kedro, its plugins or MLflow do not make public.

Check each of these when one of those libraries is upgraded.
"""

from pathlib import Path

# kedro-viz chooses how to show a preview by the name of its return type. Its documentation says
# to import these types from this private module.
from kedro_datasets._typing import ImagePreview, JSONPreview, TablePreview

# kedro-mlflow cuts a long parameter to this length. We log some of the same parameters, and
# MLflow refuses a second, different value. MLflow's API reference does not list the constant.
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH

__all__ = [
    "EXPERIMENT_KIND",
    "MAX_PARAM_VAL_LENGTH",
    "MODEL_TRAINING",
    "SAVED_VIEW",
    "HasLocalPath",
    "ImagePreview",
    "JSONPreview",
    "TablePreview",
]

# The tag by which MLflow's web page chooses an experiment's view, and its value for the view of
# model training. Only the page's own source defines them.
EXPERIMENT_KIND = "mlflow.experimentKind"
MODEL_TRAINING = "custom_model_development"
# The prefix of the tags in which that page keeps its saved views of the table of runs.
SAVED_VIEW = "mlflow.sharedViewState."


class HasLocalPath:
    """A base for datasets that tells Kedro's plugins where the dataset's `path` is.

    kedro-mlflow's MlflowArtifactDataset finds what to upload through the attribute `_filepath`,
    and offers no public way.
    """

    path: Path

    @property
    def _filepath(self) -> Path:
        return self.path
