"""Kedro's project settings."""

import importlib
import logging
import os
import warnings

from fedgauge.project.config import StudyConfigLoader, StudyContext
from fedgauge.project.console import ProgressHooks
from fedgauge.project.forecast import ForecastHooks
from fedgauge.project.guards import GuardHooks
from fedgauge.project.hooks import StudyHooks
from fedgauge.project.page import PageHooks
from fedgauge.project.pyfunc import ModelHooks
from fedgauge.project.staleness import StalenessHooks
from fedgauge.project.tracking import TrackingHooks

# Importing kedro-mlflow makes MLflow warn about type hints, and no warning filter hides that.
with warnings.catch_warnings(record=True):
    importlib.import_module("kedro_mlflow.mlflow")
# On import it also lowers its own logger's level, whatever conf/logging.yml says.
logging.getLogger("kedro_mlflow").setLevel(logging.WARNING)

# `kedro mlflow ui` would start eight workers for jobs, which fedgauge does not use.
os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")

HOOKS = (
    GuardHooks(),
    StudyHooks(),
    TrackingHooks(),
    StalenessHooks(),
    ModelHooks(),
    ProgressHooks(),
    ForecastHooks(),
    PageHooks(),
)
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
