"""Refusing stored results that no longer match the study. What they depend on is the graph."""

from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline

from fedgauge.parameters import Study
from fedgauge.records import Json
from fedgauge.store.stages import Stage, decisive_settings, recorded_settings


def settings_of(node: Node, study: Study, data: str) -> Json:
    """What a node's result would be stamped with now. `data` is the data's fingerprint."""
    names = [name.removeprefix("params:") for name in node.inputs if name.startswith("params:")]
    read = {"data": data} if f"{node.namespace}.data_fingerprint" in node.inputs else {}
    return decisive_settings({name: study.parameter(name) for name in names} | read)


def upstream_of(node: Node, graph: Pipeline) -> list[Node]:
    """In the order in which they run."""
    made = [name for name in node.inputs if name in graph.all_outputs()]
    return graph.to_outputs(*made).nodes if made else []


class StalenessHooks:
    def __init__(self, graph: Pipeline | None = None) -> None:
        self._graph = graph

    @hook_impl
    def before_node_run(self, node: Node, catalog: DataCatalog, inputs: dict[str, Any]) -> None:
        """Every stored stage upstream must have the stamp that its node would give it now."""
        if not (upstream := upstream_of(node, self._graph or pipelines["__default__"])):
            return
        study, data = map(catalog.load, ("params:study", f"{node.namespace}.data_fingerprint"))
        fresh: list[str] = []
        for earlier in upstream:
            for name in earlier.outputs:
                dataset: Any = catalog[name]
                if getattr(dataset, "holds", None) is Stage and dataset.exists():
                    stage = inputs.get(name) or dataset.load()
                    stage.require_fresh(recorded_settings(settings_of(earlier, study, data)), fresh)
                    fresh.append(stage.fingerprint)
