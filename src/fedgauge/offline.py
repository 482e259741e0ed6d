"""Environment variables that switch off our libraries' telemetry and other network calls."""

import os

SWITCHES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "KEDRO_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def switch_off_calls_home() -> None:
    """Set each variable that the user has not set. Call this before importing the libraries."""
    for name, value in SWITCHES.items():
        os.environ.setdefault(name, value)
