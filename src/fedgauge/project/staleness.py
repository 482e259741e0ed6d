"""Refusing stored results that no longer match the study.

The pipeline's graph says which parameters, data and earlier stages each result depends on.
"""

from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline

from fedgauge.parameters.study import Study
from fedgauge.records import Json
from fedgauge.store.stages import Stage, decisive_settings, recorded_settings


def settings_of(node: Node, study: Study, data_fingerprint: str) -> Json:
    """Return the settings of `study` that can change the result of `node`, by dotted name.

    If the node reads the study's data, their fingerprint is included as "data".
    """
    names = [name.removeprefix("params:") for name in node.inputs if name.startswith("params:")]
    parameters = {name: study.parameter(name) for name in names}
    if f"{node.namespace}.data_fingerprint" in node.inputs:
        parameters["data"] = data_fingerprint
    return decisive_settings(parameters)


def upstream_of(node: Node, graph: Pipeline) -> list[Node]:
    """Return the nodes of `graph` that `node` depends on, in the order in which they run."""
    produced = [name for name in node.inputs if name in graph.all_outputs()]
    return graph.to_outputs(*produced).nodes if produced else []


class StalenessHooks:
    """Checks, before a node runs, that every stored stage upstream of it is up to date.

    `graph` is the whole pipeline, by default the project's.
    """

    def __init__(self, graph: Pipeline | None = None) -> None:
        self._graph = graph

    @hook_impl
    def before_node_run(self, node: Node, catalog: DataCatalog, inputs: dict[str, Any]) -> None:
        upstream = upstream_of(node, self._graph or pipelines["__default__"])
        if not upstream:
            return
        study = catalog.load("params:study")
        data_fingerprint = catalog.load(f"{node.namespace}.data_fingerprint")
        fresh: list[str] = []
        for earlier in upstream:
            settings = recorded_settings(settings_of(earlier, study, data_fingerprint))
            for name in earlier.outputs:
                dataset: Any = catalog[name]
                if getattr(dataset, "holds", None) is Stage and dataset.exists():
                    stage = inputs.get(name) or dataset.load()
                    stage.require_fresh(settings, fresh)
                    fresh.append(stage.fingerprint)
