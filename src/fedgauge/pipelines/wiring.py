"""Helpers for writing a pipeline's graph."""

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters.study import EXECUTION, Track

# The datasets that every estimator's node takes, by the name of its argument
TRAINING_RESULTS = {"schema": "schema", "training": "training", "caches": "prediction_caches"}


def inputs(*parameters: str, **datasets: str) -> dict[str, str]:
    """Map a node's arguments to catalog entries.

    Each of `parameters` is passed under its own name. `datasets` maps an argument to a dataset.
    """
    return datasets | {name: f"params:{name}" for name in parameters}


def federated_inputs(*parameters: str, **datasets: str) -> dict[str, str]:
    """Like `inputs`, with the parameters that a node needs in order to reach the sites."""
    return inputs(*parameters, *EXECUTION, **datasets)


def on_track(track: Track, *nodes: Node) -> Pipeline:
    """Put `nodes` and their datasets in the namespace `track`. Parameters stay shared."""
    parameters = {name for node in nodes for name in node.inputs if name.startswith("params:")}
    return Pipeline(nodes, namespace=track, parameters=parameters)
