"""The interface through which a pipeline's node runs a task on the federation."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from fedgauge.errors import InputError
from fedgauge.federation.server_app import REQUEST, RESULT
from fedgauge.records import Json
from fedgauge.store.files import read_json, write_json


class Runtime(ABC):
    """Runs the ServerApp, which takes its request from a job folder and leaves its result there."""

    def run(self, task: str, settings: Json, folder: Path) -> Json:
        """Run one task and return its result.

        Parameters
        ----------
        task : str
            The track and the task's name, such as "ehr.federated_training".
        settings : dict
            The study's parameters under "study", and the earlier stages' content under "given".
        folder : Path
            The study's output folder.

        Raises
        ------
        InputError
            If the task fails because of its data, its settings or a site.
        """
        jobs = folder.resolve() / ".jobs"
        jobs.mkdir(parents=True, exist_ok=True)
        prefix = task.partition(".")[0] + "-"
        for orphan in jobs.glob(f"{prefix}*"):  # left by a run that was killed
            shutil.rmtree(orphan, ignore_errors=True)
        with tempfile.TemporaryDirectory(
            dir=jobs, prefix=prefix, ignore_cleanup_errors=True
        ) as job:
            write_json(Path(job, REQUEST), {"task": task, **settings}, indent=None)
            self.run_server_app(Path(job))
            outcome = read_json(Path(job, RESULT))
        if "error" in outcome:
            raise InputError(outcome["error"]["message"])
        return dict(outcome["result"])

    @abstractmethod
    def run_server_app(self, job: Path) -> None:
        """Run the ServerApp until it has written its result into the folder `job`."""
