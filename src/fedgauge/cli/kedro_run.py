"""`kedro run`, which here keeps to a study's track, and ends on our message, not a traceback."""

import copy
from pathlib import Path
from typing import Any

import click
from kedro.framework.cli import project
from kedro.framework.project import pipelines

from fedgauge.cli.failure import plain_errors
from fedgauge.errors import InputError, listing, suggestion

_NODES = ("node_names", "from_nodes", "to_nodes")


def _run(**options: Any) -> Any:
    from fedgauge.project.config import load_study
    from fedgauge.project.guards import require_sequential

    assert project.run.callback is not None
    with plain_errors():
        is_async = options["is_async"] or (options.get("runner_params") or {}).get("is_async")
        require_sequential(options["runner"] or "", bool(is_async))
        root = Path(click.get_current_context().obj.project_path)
        study = load_study(root, options["env"], options["params"], options["conf_source"])
        chosen = [name for name in (options["pipeline"], *(options["pipelines"] or ())) if name]
        _require_known(chosen)
        if study.only_track:
            _keep_to_track(study.only_track, chosen, options)
        return project.run.callback(**options)


def _require_known(names: list[str]) -> None:
    known = [name for name in pipelines if name != "__default__"]
    for name in set(names) - set(pipelines):
        raise InputError(
            f'Unknown pipeline "{name}".{suggestion(name, known)} '
            f"They are {listing(known, len(known))}."
        )


def _keep_to_track(track: str, chosen: list[str], options: dict[str, Any]) -> None:
    """With data for one track, the other's built-in data run only if that track is named."""
    other = "images" if track == "ehr" else "ehr"
    filters = (*_NODES, "namespaces", "from_inputs", "to_outputs")
    named = [*chosen, *(name for key in filters for name in options[key] or ())]
    if any(name.partition(".")[0] == other for name in named):
        return
    if chosen and not any(
        node.namespace == track for name in chosen for node in pipelines[name].nodes
    ):
        raise InputError(
            f"{listing(chosen)} is for the {other} track, and this study has data only for "
            f"{track}. To run it on the built-in data, add --namespaces {other}."
        )
    if named:
        options["namespaces"] = [track]
    else:
        options["pipelines"] = [track]


run = copy.copy(project.run)
run.callback = _run
cli = click.Group("fedgauge", commands={"run": run})
