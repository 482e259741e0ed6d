"""The deployed runtime: the ServerApp runs in this process, as one Flower run for each task."""

import logging
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from flwr.app import Context, RecordDict

from fedgauge.errors import InputError, listing
from fedgauge.federation import server_app
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.grid import (
    LostMessagesError,
    LostSuperLinkError,
    SuperLinkGrid,
    failures_as_lost_messages,
)
from fedgauge.federation.runtime.heartbeat import sending_heartbeats
from fedgauge.federation.runtime.superlink import START_SECONDS, Node, SuperLink
from fedgauge.parameters import groups
from fedgauge.progress import without_bars
from fedgauge.store.files import read_json

logger = logging.getLogger(__name__)

_MAX_ATTEMPTS = 6  # the first attempt, and the five restarts that docs/coordinator.md promises
_STATUS_POLL_SECONDS = 0.5
# After a SuperLink restarts, sites retry every second. One that rejoins in the middle of the next
# attempt would interrupt it, so the coordinator gives them this long first.
_REJOIN_PAUSE_SECONDS = 3


class DeployedRuntime(Runtime):
    """Runs tasks on sites that have joined a SuperLink, as the `runtime` parameters describe it.

    A task whose messages are lost is run again, and resumes from its last finished round.
    """

    def __init__(self, settings: groups.Runtime) -> None:
        self.settings = settings
        self._interrupted_run: int | None = None

    def run_server_app(self, job: Path) -> None:
        settings = self.settings
        wait_seconds = min(START_SECONDS, settings.timeout)
        prepared = read_json(job / server_app.REQUEST)["given"].get("data_prep")
        with SuperLink(
            settings.superlink, settings.root_certificates, settings.control_port
        ) as link:
            link.wait()
            for attempt in range(1, _MAX_ATTEMPTS + 1):
                try:
                    with failures_as_lost_messages():
                        if prepared:
                            _wait_for_nodes(link, prepared["nodes"].values(), wait_seconds)
                        else:
                            self._wait_for_all_registered(link, wait_seconds)
                        self._attempt(link, job)
                    return
                except LostMessagesError as loss:
                    if attempt == _MAX_ATTEMPTS:
                        raise InputError(
                            f"{loss}. This stage has now been interrupted {attempt} times, so see "
                            "that machine's log. Finished rounds are kept: rerun to resume."
                        ) from None
                    logger.warning("%s. Resuming from the last finished round.", loss)
                    wait_seconds = settings.rejoin_timeout
                    if isinstance(loss, LostSuperLinkError):
                        link.wait(settings.rejoin_timeout)
                        time.sleep(_REJOIN_PAUSE_SECONDS)

    def _wait_for_all_registered(self, link: SuperLink, seconds: float) -> None:
        """Wait for every site: one that misses data_prep would be left out of the whole study."""
        offline = _wait_for_nodes(link, link.nodes(), seconds)
        if not offline:
            return
        problem = f"The registered sites {listing(offline)} are not online"
        if self.settings.min_sites is None:
            raise InputError(
                f"{problem}. Start them, remove them with fedgauge unregister, or set "
                '"runtime.min_sites".'
            )
        logger.warning("%s, so the study continues without them", problem)

    def _attempt(self, link: SuperLink, job: Path) -> None:
        """Run the ServerApp once, in a new Flower run."""
        if self._interrupted_run is not None:  # otherwise sites would first answer its messages
            link.stop_run(self._interrupted_run)
        with link.claim_run() as client:
            grid = SuperLinkGrid(link, client, self.settings.rejoin_timeout)
            context = Context(
                run_id=grid.run.run_id,
                node_id=flower.SUPERLINK_NODE_ID,
                node_config={},
                state=RecordDict(),
                run_config={"job": str(job)},
            )
            self._interrupted_run = grid.run.run_id  # until `_end_run` succeeds
            heartbeat = flower.SendTaskHeartbeatRequest()
            try:
                with (
                    sending_heartbeats(lambda: client.SendTaskHeartbeat(heartbeat)),
                    without_bars(),
                ):
                    server_app.app(grid, context)
            except LostSuperLinkError:
                raise  # the SuperLink cannot be told that the run has ended
            except BaseException:
                self._end_run(link, client, flower.SubStatus.FAILED)
                raise
            self._end_run(link, client, flower.SubStatus.COMPLETED)

    def _end_run(self, link: SuperLink, client: flower.RuntimeHttpClient, status: str) -> None:
        with suppress(InputError):  # a run that cannot be ended here expires within a minute
            client.PushTaskOutput(flower.PushTaskOutputRequest(sub_status=status))
            self._interrupted_run = None
            link.clear_finished_runs()


def _wait_for_nodes(link: SuperLink, node_ids: Collection[int], seconds: float) -> list[Node]:
    """Wait until these nodes are online, or none has joined for `seconds`. Return those offline."""
    fewest_offline = len(node_ids) + 1
    deadline = 0.0
    while True:
        nodes = link.nodes().values()
        offline = [node for node in nodes if node.id in node_ids and not node.online]
        if not offline:
            return []
        if len(offline) < fewest_offline:
            fewest_offline = len(offline)
            deadline = time.monotonic() + seconds
            logger.info(
                "Waiting for the sites %s to join, for up to %g s", listing(offline), seconds
            )
        if time.monotonic() > deadline:
            return offline
        time.sleep(_STATUS_POLL_SECONDS)
