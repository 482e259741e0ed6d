"""The project's own versions of Kedro's commands, which report errors plainly.

`kedro run` runs only the tracks that have data. `kedro package` says what to do in a study folder.
"""

import copy
from pathlib import Path
from typing import Any

import click
from kedro.framework.cli import project
from kedro.framework.project import pipelines

from fedgauge.cli.failure import plain_errors
from fedgauge.errors import InputError, listing, suggestion

# The options of `kedro run` whose values start with the name of a track
_FILTERS = ("node_names", "from_nodes", "to_nodes", "namespaces", "from_inputs", "to_outputs")


def _run(**options: Any) -> Any:
    from fedgauge.project.config import load_study
    from fedgauge.project.guards import require_sequential

    assert project.run.callback is not None
    with plain_errors():
        runner_parameters = options.get("runner_params") or {}
        is_async = options["is_async"] or runner_parameters.get("is_async")
        require_sequential(options["runner"] or "", bool(is_async))
        root = Path(click.get_current_context().obj.project_path)
        study = load_study(root, options["env"], options["params"], options["conf_source"])
        chosen = list(options["pipelines"] or ())
        if options["pipeline"]:
            chosen.insert(0, options["pipeline"])
        _require_known(chosen)
        options |= {"pipeline": None, "pipelines": chosen}  # Kedro warns of --pipeline
        if study.only_track:
            options |= _options_for_one_track(study.only_track, chosen, options)
        return project.run.callback(**options)


def _require_known(names: list[str]) -> None:
    known = [name for name in pipelines if name != "__default__"]
    for name in names:
        if name not in pipelines:
            raise InputError(
                f'Unknown pipeline "{name}".{suggestion(name, known)} '
                f"They are {listing(known, len(known))}."
            )


def _options_for_one_track(
    track: str, chosen: list[str], options: dict[str, Any]
) -> dict[str, list[str]]:
    """Limit the run to `track`, unless the user named the other track, which has built-in data."""
    other = "images" if track == "ehr" else "ehr"
    named = chosen + [name for key in _FILTERS for name in options[key] or ()]
    if any(name.partition(".")[0] == other for name in named):
        return {}
    namespaces = {node.namespace for name in chosen for node in pipelines[name].nodes}
    if chosen and track not in namespaces:
        raise InputError(
            f"{listing(chosen)} is for the {other} track, and this study has data only for "
            f"{track}. To run it on the built-in data, add --namespaces {other}."
        )
    return {"namespaces": [track]} if named else {"pipelines": [track]}


def _package() -> None:
    metadata = click.get_current_context().obj
    with plain_errors():
        if not (metadata.source_dir / metadata.package_name).is_dir():
            raise InputError(
                "A study folder has no code to package, since its pipelines come from the "
                "installed fedgauge. To give a hospital the model, send the folder "
                "data/06_models/TRACK/release. To repeat the study elsewhere, run fedgauge init "
                "there, and copy conf/ into the new folder, without any credentials."
            )
    assert project.package.callback is not None
    project.package.callback()


run, package = copy.copy(project.run), copy.copy(project.package)
run.callback, package.callback = _run, _package
cli = click.Group("fedgauge", commands=[run, package])
