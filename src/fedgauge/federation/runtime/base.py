"""The one call through which a pipeline's node reaches the sites."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from fedgauge.errors import InputError
from fedgauge.federation.server_app import REQUEST, RESULT
from fedgauge.records import Json
from fedgauge.store.files import read_json, write_json


class Runtime(ABC):
    def run(self, task: str, settings: Json, folder: Path) -> Json:
        """Run a task such as "ehr.federated_training", with `folder` as OUT."""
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
        """Return once the ServerApp has written the job's result."""
