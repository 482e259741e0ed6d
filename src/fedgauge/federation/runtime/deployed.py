"""The deployed runtime: the ServerApp runs in this process, as one Flower run for each task."""

import logging
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from flwr.app import Context, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID, SubStatus
from flwr.proto.runtime_pb2 import PushTaskOutputRequest, SendTaskHeartbeatRequest

from fedgauge import parameters
from fedgauge.errors import InputError, listing
from fedgauge.federation import server_app
from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.grid import (
    LostMessagesError,
    LostSuperLinkError,
    SuperLinkGrid,
    noticing_loss,
)
from fedgauge.federation.runtime.heartbeat import beating
from fedgauge.federation.runtime.superlink import START_SECONDS, Node, SuperLink
from fedgauge.progress import without_bars
from fedgauge.store.files import read_json

logger = logging.getLogger(__name__)

_ATTEMPTS, _LOOK_SECONDS = 6, 0.5
_SETTLE_SECONDS = 3  # sites try a SuperLink every second; one that rejoins later costs an attempt


class DeployedRuntime(Runtime):
    """A task that loses messages is run again, and goes on from its last finished round."""

    def __init__(self, settings: parameters.Runtime) -> None:
        self.settings = settings
        self._unfinished: int | None = None  # the run of an attempt that broke off

    def run_server_app(self, job: Path) -> None:
        settings, patience = self.settings, min(START_SECONDS, self.settings.timeout)
        prepared = read_json(job / server_app.REQUEST)["given"].get("data_prep")
        with SuperLink(
            settings.superlink, settings.root_certificates, settings.control_port
        ) as link:
            link.wait()
            for attempt in range(1, _ATTEMPTS + 1):
                try:
                    with noticing_loss():
                        if prepared:
                            _wait_for(link, prepared["nodes"].values(), patience)
                        else:
                            self._wait_for_everyone(link, patience)
                        self._attempt(link, job)
                    break
                except LostMessagesError as loss:
                    if attempt == _ATTEMPTS:
                        raise InputError(
                            f"{loss}. This stage has now broken off {attempt} times, so see that "
                            "machine's log. Finished rounds are kept: rerun to go on from there."
                        ) from None
                    logger.warning("%s. Going on from the last finished round.", loss)
                    patience = settings.rejoin_timeout
                    if isinstance(loss, LostSuperLinkError):
                        link.wait(settings.rejoin_timeout)
                        time.sleep(_SETTLE_SECONDS)

    def _wait_for_everyone(self, link: SuperLink, seconds: float) -> None:
        """A site that is absent from data_prep would silently be no part of the study."""
        if away := _wait_for(link, link.nodes(), seconds):
            problem = f"The registered sites {listing(away)} are not online"
            if self.settings.min_sites is None:
                raise InputError(
                    f"{problem}. Start them, remove them with fedgauge unregister, or set "
                    '"runtime.min_sites".'
                )
            logger.warning("%s, so the study goes on without them", problem)

    def _attempt(self, link: SuperLink, job: Path) -> None:
        if self._unfinished is not None:  # or sites would first answer its messages
            link.stop_run(self._unfinished)
        with link.claim_run() as client:
            grid = SuperLinkGrid(link, client, self.settings.rejoin_timeout)
            run, status = grid.run.run_id, SubStatus.FAILED
            context = Context(run, SUPERLINK_NODE_ID, {}, RecordDict(), {"job": str(job)})
            self._unfinished = run
            try:
                beat = SendTaskHeartbeatRequest()
                with beating(lambda: client.SendTaskHeartbeat(beat)), without_bars():
                    server_app.app(grid, context)
                status = SubStatus.COMPLETED
            except LostSuperLinkError:
                status = ""
                raise
            finally:
                with suppress(InputError):  # a run that is not ended here expires in a minute
                    if status:
                        client.PushTaskOutput(PushTaskOutputRequest(sub_status=status))
                        self._unfinished = None
                        link.clear_finished_runs()


def _wait_for(link: SuperLink, wanted: Collection[int], seconds: float) -> list[Node]:
    """The nodes that are still not online, once none has joined for this long."""
    fewest, deadline = len(wanted) + 1, 0.0
    while away := [n for n in link.nodes().values() if n.id in wanted and not n.online]:
        if len(away) < fewest:
            fewest, deadline = len(away), time.monotonic() + seconds
            logger.info("Waiting for the sites %s to join, for up to %g s", listing(away), seconds)
        if time.monotonic() > deadline:
            break
        time.sleep(_LOOK_SECONDS)
    return away
