"""A site's node: one long-running process that hands each message to the installed ClientApp.

It replaces Flower's SuperNode, which would run whatever app the SuperLink hands it.
"""

import logging
import time
from contextlib import suppress
from pathlib import Path

from flwr.app import Context, Error, Message, RecordDict, UserConfig

from fedgauge.errors import InputError
from fedgauge.federation import client_app
from fedgauge.federation.runtime import flower_internals as flower
from fedgauge.federation.runtime.bundle import BUNDLE_HASH
from fedgauge.federation.runtime.fleet import Fleet, NotStoredError
from fedgauge.federation.runtime.heartbeat import sending_heartbeats
from fedgauge.federation.runtime.https import (
    RefusedError,
    UnreachableError,
    retry_while_unreachable,
)
from fedgauge.federation.runtime.transfer import DownloadError
from fedgauge.store.files import read_json, write_json
from fedgauge.version import __version__

logger = logging.getLogger(__name__)

# How long to wait for the SuperLink. At the start a wrong address is likely, and later an outage.
_JOIN_SECONDS = 15
_OUTAGE_SECONDS = 3600
_NODE_FILE = "node.json"  # holds the node's id, in the store, from joining until leaving
_POLL_PAUSE_SECONDS = 0.01


class SiteNode:
    """Answers the coordinator's requests at one site.

    Parameters
    ----------
    fleet : Fleet
        The connection to the SuperLink.
    store : Path
        The site's working folder.
    config : UserConfig
        The node configuration for the ClientApp, from `site_setup.node_config`.
    """

    def __init__(self, fleet: Fleet, store: Path, config: UserConfig) -> None:
        self._fleet = fleet
        self._config = config
        self._node_file = store / _NODE_FILE
        self._verified_run: int | None = None  # the latest run that was found to be fedgauge's

    def serve(self, wait: float | None = None) -> None:
        """Join the SuperLink, and answer requests until the process is stopped.

        Raises an InputError if the SuperLink refuses the site, or is silent for `wait` seconds.
        """
        fleet = self._fleet
        join_seconds = _JOIN_SECONDS if wait is None else wait
        outage_seconds = _OUTAGE_SECONDS if wait is None else wait
        previous_node = read_json(self._node_file)["node"] if self._node_file.exists() else None
        try:
            node_id = retry_while_unreachable(lambda: fleet.join(previous_node), join_seconds)
            try:
                write_json(self._node_file, {"node": node_id})
                logger.info("Joined the SuperLink at %s as node %d", fleet.address, node_id)
                while True:
                    self._answer_until_disconnected()
                    retry_while_unreachable(fleet.rejoin, outage_seconds)
                    logger.warning("The connection to the SuperLink broke, and has been restored")
            finally:
                with suppress(InputError):
                    fleet.leave()
                    self._node_file.unlink(missing_ok=True)
        except RefusedError as refusal:
            raise fleet.explain(refusal) from None

    def _answer_until_disconnected(self) -> None:
        with suppress(UnreachableError), sending_heartbeats(self._fleet.send_heartbeat):
            while True:
                request = self._fleet.poll()
                if request is None:
                    time.sleep(_POLL_PAUSE_SECONDS)
                else:
                    self._handle(request)

    def _handle(self, request: Message) -> None:
        run_id = request.metadata.run_id
        try:
            self._send(self._reply(request), request)
        except DownloadError:
            logger.warning("A message of run %d was withdrawn before it had arrived", run_id)
        except RefusedError as refusal:
            if refusal.code != flower.ApiErrorCode.FLEET_RUN_STATUS_NOT_ALLOWED:
                raise
            logger.warning("Run %d has ended, so its message is not answered", run_id)

    def _reply(self, request: Message) -> Message:
        """Return the ClientApp's reply, or a refusal if the request is not fedgauge's."""
        run_id = request.metadata.run_id
        if run_id != self._verified_run:
            bundle = self._fleet.app_of(run_id)
            if bundle.hash != BUNDLE_HASH:
                return self._refuse(
                    request,
                    f"the app {bundle.name[:80]!a} (hash {bundle.hash[:12]!a})",
                    f"it runs only its own installed fedgauge {__version__}",
                )
            self._verified_run = run_id
        context = Context(
            run_id=run_id,
            node_id=self._fleet.node.node_id,
            node_config=self._config,
            state=RecordDict(),
            run_config={},
        )
        try:
            request.content = self._fleet.download_content(request)
            return client_app.app(request, context)
        except InputError:
            raise
        except (KeyError, ValueError, TypeError):
            return self._refuse(request, "a message", "it is not one of fedgauge's")

    def _refuse(self, request: Message, what: str, reason: str) -> Message:
        run_id = request.metadata.run_id
        logger.warning("Refused %s of run %d: %s", what, run_id, reason)
        client_app.log_sent(self._config, f"run {run_id}", len(reason), f"refused {what}")
        error = Error(flower.ErrorCode.INVALID_FAB, f"refused {what}: {reason}")
        return Message(error, reply_to=request)

    def _send(self, reply: Message, request: Message) -> None:
        """Send a reply. If it is not stored, try to tell the coordinator why."""
        try:
            self._fleet.send(reply)
        except NotStoredError as refusal:
            run_id = request.metadata.run_id
            logger.error("The SuperLink did not take a reply of run %d: %s", run_id, refusal)
            if not refusal.announced:
                reason = f"the SuperLink refused its reply: {refusal}"
                error = Error(flower.ErrorCode.UNKNOWN, reason)
                with suppress(NotStoredError):
                    self._fleet.send(Message(error, reply_to=request))
