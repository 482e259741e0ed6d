"""The project's pipelines: one for each stage, with both tracks, and one for each whole track."""

from importlib import import_module

from kedro.pipeline import Pipeline

from fedgauge.parameters.study import TRACKS

_STAGES = (
    "data_prep",
    "federated_training",
    "agreement_estimation",
    "baselines",
    "ofa",
    "assessment",
    "reporting",
)


def _create(name: str) -> Pipeline:
    return import_module(f"fedgauge.pipelines.{name}").create_pipeline()


def register_pipelines() -> dict[str, Pipeline]:
    """Return the pipelines by name. The default has every stage except tuning."""
    stages = {name: _create(name) for name in _STAGES}
    whole = Pipeline(stages.values())
    tracks = {str(track): whole.only_nodes_with_namespaces([track]) for track in TRACKS}
    return {"__default__": whole, **tracks, **stages, "tuning": _create("tuning")}
