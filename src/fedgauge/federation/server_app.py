"""The ServerApp. It runs one task, and reads and writes only in the study's output folder."""

import importlib
import logging
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedgauge.errors import InputError
from fedgauge.federation.connection import Sites
from fedgauge.federation.task import Task
from fedgauge.parameters.study import Study
from fedgauge.records import Json
from fedgauge.store.files import read_json, write_json
from fedgauge.store.layout import Layout

logger = logging.getLogger(__name__)
app = ServerApp()

# The two files in a job folder.
REQUEST = "request.json"
RESULT = "result.json"


@app.main()
def main(grid: Grid, context: Context) -> None:
    """Run the task requested in the folder `run_config["job"]`, and write its result there.

    The job folder is two levels below the study's output folder.
    """
    job = Path(str(context.run_config["job"]))
    try:
        outcome = {"result": _run_task(grid, read_json(job / REQUEST), job)}
    except InputError as error:
        outcome = {"error": {"message": str(error)}}
    if job.exists():
        write_json(job / RESULT, outcome, indent=None)


def _run_task(grid: Grid, request: Json, job: Path) -> Json:
    track, task_name = request["task"].split(".")
    study = Study.parse(request["study"])
    earlier_stages = request["given"]

    def report(line: str) -> None:
        if not (job / REQUEST).exists():
            raise InputError("This task was stopped, because another run uses its output folder.")
        if line and study.runtime.kind == "deployed":
            logger.info("%s", line)

    package = "private" if study.is_private else track
    stages = importlib.import_module(f"fedgauge.federation.{package}.stages")
    functions = {function.__name__: function for function in stages.TASKS}
    sites = Sites(grid, study, track, report)
    task = Task(sites, study, Layout(job.parent.parent, track), earlier_stages)
    if "data_prep" not in earlier_stages:  # this task is data_prep, which finds the sites
        return functions[task_name](task) | {"nodes": sites.nodes}
    sites.key = task.roster.key
    sites.reconnect(earlier_stages["data_prep"]["nodes"], *stages.GREETING)
    return functions[task_name](task) | {"lost": sites.lost}
