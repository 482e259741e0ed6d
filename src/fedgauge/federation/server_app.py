"""The ServerApp. It runs one task, and reads and writes only the folder that it is given."""

import importlib
import logging
from collections.abc import Callable
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedgauge.errors import InputError
from fedgauge.federation.sites import Sites
from fedgauge.federation.task import Task
from fedgauge.parameters import Study
from fedgauge.records import Json
from fedgauge.store.files import read_json, write_json
from fedgauge.store.layout import Layout

logger = logging.getLogger(__name__)
app = ServerApp()

REQUEST, RESULT = "request.json", "result.json"


@app.main()
def main(grid: Grid, context: Context) -> None:
    """`job` is a folder inside OUT that holds the request and receives the result."""
    job = Path(str(context.run_config["job"]))
    try:
        outcome = {"result": _run(grid, read_json(job / REQUEST), job.parent.parent)}
    except InputError as error:
        outcome = {"error": {"message": str(error)}}
    write_json(job / RESULT, outcome, indent=None)


def _run(grid: Grid, request: Json, out: Path) -> Json:
    track, name = request["task"].split(".")
    study, given = Study.parse(request["study"]), request["given"]
    tasks: dict[str, Callable[[Task], Json]]
    tasks = importlib.import_module(f"fedgauge.federation.{track}.tasks").TASKS
    task = Task(Sites(grid, study, track), study, Layout(out, track), given)
    if "data_prep" in given:
        task.sites.key = task.roster.key
        for site, hello in task.sites.greet().items():
            if site in task.roster.sites and hello.digest != task.roster.sites[site].digest:
                raise InputError(f'The data of site "{site}" have changed. Rerun data_prep.')
    result = tasks[name](task)
    return result | {"lost": task.sites.lost}
