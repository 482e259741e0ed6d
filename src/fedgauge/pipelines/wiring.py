"""Helpers for writing a pipeline's graph."""

from kedro.pipeline import Node, Pipeline

from fedgauge.parameters import EXECUTION, Track


def inputs(*parameters: str, **datasets: str) -> dict[str, str]:
    """A node's inputs: parameters, which it takes under their own names, and datasets."""
    return datasets | {name: f"params:{name}" for name in parameters}


def federated(*parameters: str, **datasets: str) -> dict[str, str]:
    """The same for a node that reaches the sites, and so must know how and where to run."""
    return inputs(*parameters, *EXECUTION, **datasets)


def on_track(track: Track, *nodes: Node) -> Pipeline:
    """Nodes and datasets get the track's name in front of theirs. Parameters are shared."""
    parameters = {name for node in nodes for name in node.inputs if name.startswith("params:")}
    return Pipeline(nodes, namespace=track, parameters=parameters)


TRAINED = {"schema": "schema", "training": "training", "caches": "prediction_caches"}
"""What every estimator's node takes."""
