"""Kedro's project settings."""

import os

from fedgauge.pipelines.config import StudyConfigLoader
from fedgauge.pipelines.hooks import StudyHooks

HOOKS = (StudyHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONFIG_LOADER_CLASS = StudyConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    # A study sets single parameters, and keeps the rest of each group from conf/base.
    "merge_strategy": {"parameters": "soft", "mlflow": "soft"},
    "custom_resolvers": {"env": lambda name, default: os.environ.get(name) or default},
}
