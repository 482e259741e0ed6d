"""`kedro run`, which here picks a study's track, and ends on our message, not a traceback."""

import copy
from pathlib import Path
from typing import Any

import click
from kedro.framework.cli import project
from kedro.framework.project import pipelines

from fedgauge.cli.failure import plain_errors
from fedgauge.errors import InputError, listing, suggestion


def _run(**options: Any) -> Any:
    """With data for only one track and no pipeline named, only that track runs."""
    from fedgauge.project.config import load_study

    assert project.run.callback is not None
    with plain_errors():
        root = Path(click.get_current_context().obj.project_path)
        study = load_study(root, options["env"], options["params"], options["conf_source"])
        _require_known(options.get("pipeline"), *(options.get("pipelines") or ()))
        if not any(options.get(name) for name in _CHOICES) and study.only_track:
            options["pipelines"] = [study.only_track]
        options |= {key: [_RENAMED.get(n, n) for n in options[key] or ()] for key in _NODES}
        return project.run.callback(**options)


def _require_known(*names: str | None) -> None:
    for name in names:
        if name and name not in pipelines:
            known = [other for other in pipelines if other != "__default__"]
            raise InputError(
                f'Unknown pipeline "{name}".{suggestion(name, known)} They are '
                f"{listing(known, len(known))}."
            )


_NODES = ("node_names", "from_nodes", "to_nodes")
_CHOICES = ("pipeline", "pipelines", "namespaces", *_NODES, "from_inputs", "to_outputs")
_RENAMED = {
    f"{track}.{old}": f"{track}.{new}"
    for old, new in (("deal_to_sites", "partition_by_site"), ("gather_stages", "join_with_truth"))
    for track in ("ehr", "images")
}
run = copy.copy(project.run)
run.callback = _run
cli = click.Group("fedgauge", commands={"run": run})
