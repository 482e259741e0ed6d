"""The deployed runtime: each task is one `flwr run` on a SuperLink whose host shares OUT."""

import contextlib
import json
import logging
import time
from pathlib import Path

from fedgauge import parameters
from fedgauge.errors import InputError, listing
from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.superlink import SuperLink
from fedgauge.federation.server_app import PROGRESS, RESULT
from fedgauge.records import Json
from fedgauge.store.files import write_bytes
from fedgauge.version import __version__

logger = logging.getLogger(__name__)

# The bundle only names the apps. Every machine runs the fedgauge that was installed on it.
_MODULE = "from fedgauge.federation import {0}_app\n\napp = {0}_app.app\n"
_PROJECT = f"""\
[project]
name = "fedgauge-apps"
version = "{__version__}"
description = "The ServerApp and ClientApp of the installed fedgauge"
license = "Apache-2.0"
dependencies = []

[tool.flwr.app]
publisher = "fedgauge"

[tool.flwr.app.components]
serverapp = "fedgauge_server:app"
clientapp = "fedgauge_client:app"

[tool.flwr.app.config]
job = ""
"""
_LOOK_SECONDS, _STATUS_SECONDS, _JOIN_SECONDS, _ORPHAN_SECONDS = 0.2, 30, 60, 300


class DeployedRuntime(Runtime):
    def __init__(self, settings: parameters.Runtime) -> None:
        self.settings = settings
        self.superlink = SuperLink(settings.superlink, settings.root_certificates)

    def run(self, task: str, settings: Json, folder: Path) -> Json:
        if task.endswith(".data_prep"):
            self._wait_for_nodes()
        return super().run(task, settings, folder)

    def _wait_for_nodes(self) -> None:
        """A site that is absent from data_prep would silently be no part of the study."""
        deadline = time.monotonic() + min(_JOIN_SECONDS, self.settings.timeout)
        while away := [
            node for node, status in self.superlink.nodes().items() if status != "online"
        ]:
            if time.monotonic() > deadline:
                problem = f"The registered nodes {listing(away)} are not online"
                if self.settings.min_sites is None:
                    raise InputError(
                        f'{problem}. Start them, unregister them, or set "runtime.min_sites".'
                    )
                logger.warning("%s, so the study goes on without them", problem)
                return
            time.sleep(2)

    def run_server_app(self, job: Path) -> None:
        bundle = job / "fedgauge-apps"
        bundle.mkdir()
        (bundle / "pyproject.toml").write_text(_PROJECT)
        for side in ("server", "client"):
            (bundle / f"fedgauge_{side}.py").write_text(_MODULE.format(side))
        (job / "run.toml").write_text(
            f"job = {json.dumps(str(job), ensure_ascii=False)}", encoding="utf-8"
        )
        unfinished = job.with_name(job.name.partition("-")[0] + ".run")
        self._outwait(unfinished)
        run = self.superlink.call(
            "run", str(bundle), options=("--run-config", str(job / "run.toml"))
        )["run-id"]
        write_bytes(unfinished, run.encode())
        self._follow(job, run)
        unfinished.unlink()

    def _state(self, run: str) -> Json:
        return self.superlink.call("list", options=("--run-id", run))["runs"][0]

    def _outwait(self, unfinished: Path) -> None:
        """A run whose coordinator died ends by itself once its sites have answered. Let it: a
        SuperNode can lose its next message if a run is stopped with one in flight.
        """
        if not unfinished.exists():
            return
        run, deadline = unfinished.read_text(), time.monotonic() + _ORPHAN_SECONDS
        logger.info("Waiting for the interrupted run %s to end", run)
        with contextlib.suppress(InputError):  # the SuperLink may have forgotten it
            while not self._state(run)["status"].startswith("finished"):
                if time.monotonic() > deadline:
                    self.superlink.call("stop", run)
                time.sleep(2)

    def _follow(self, job: Path, run: str) -> None:
        """Pass on the ServerApp's progress until it has written its result."""
        shown, next_status = 0, time.monotonic() + _STATUS_SECONDS
        while True:
            finished = (job / RESULT).exists()
            lines = (
                (job / PROGRESS).read_text("utf-8").split("\n")[:-1]
                if (job / PROGRESS).exists()
                else []
            )
            for line in lines[shown:]:
                logger.info("%s", line)
            shown = len(lines)
            if finished:
                return
            if time.monotonic() > next_status:
                state = self._state(run)
                if state["status"].startswith("finished") and not (job / RESULT).exists():
                    raise InputError(
                        f"Flower's run {run} ended as {state['status']} with no result "
                        f"({state['status-details']}). "
                        "The SuperLink's host needs this fedgauge, and must see "
                        f"{job.parent.parent} at the same path."
                    )
                next_status = time.monotonic() + _STATUS_SECONDS
            time.sleep(_LOOK_SECONDS)
