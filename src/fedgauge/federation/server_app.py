"""The ServerApp. It runs one task, and reads and writes only the folder that it is given."""

import importlib
import logging
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedgauge.errors import InputError
from fedgauge.federation.connection import Sites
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
        outcome = {"result": _run(grid, read_json(job / REQUEST), job)}
    except InputError as error:
        outcome = {"error": {"message": str(error)}}
    if job.exists():
        write_json(job / RESULT, outcome, indent=None)


def _run(grid: Grid, request: Json, job: Path) -> Json:
    def report(line: str) -> None:
        if not (job / REQUEST).exists():  # another run has taken over this folder
            raise InputError("This task was given up.")
        if line and study.runtime.kind == "deployed":
            logger.info("%s", line)

    track, name = request["task"].split(".")
    study, given = Study.parse(request["study"]), request["given"]
    stages = importlib.import_module(f"fedgauge.federation.{track}.stages")
    tasks = {known.__name__: known for known in stages.TASKS}
    sites = Sites(grid, study, track, stages.data_prep.hello, report)
    task = Task(sites, study, Layout(job.parent.parent, track), given)
    if "data_prep" not in given:
        return tasks[name](task) | {"nodes": sites.nodes}
    sites.key = task.roster.key
    sites.recall(given["data_prep"]["nodes"])
    return tasks[name](task) | {"lost": sites.lost}
