"""Kedro's project settings."""

import importlib
import os
import warnings

from fedgauge.project.config import StudyConfigLoader, StudyContext
from fedgauge.project.guards import GuardHooks
from fedgauge.project.hooks import StudyHooks
from fedgauge.project.pyfunc import ModelHooks
from fedgauge.project.staleness import StalenessHooks

# Importing kedro-mlflow makes MLflow warn about type hints, and no warning filter hides that.
with warnings.catch_warnings(record=True):
    importlib.import_module("kedro_mlflow.mlflow")

HOOKS = (GuardHooks(), StudyHooks(), StalenessHooks(), ModelHooks())
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONTEXT_CLASS = StudyContext
CONFIG_LOADER_CLASS = StudyConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    # A study sets single parameters, and keeps the rest of each group from conf/base.
    "merge_strategy": {"parameters": "soft", "mlflow": "soft"},
    "custom_resolvers": {"env": lambda name, default: os.environ.get(name) or default},
}
