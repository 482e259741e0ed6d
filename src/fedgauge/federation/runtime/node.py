"""A site's node: one process that takes each message to the installed ClientApp, and stays warm.

It stands in for Flower's SuperNode, which would run whatever app the SuperLink hands it.
"""

import logging
import time
from contextlib import suppress
from pathlib import Path

from flwr.app import Context, Error, Message, RecordDict, UserConfig
from flwr.app.message import make_message
from flwr.common.constant import ErrorCode
from flwr.supercore.error import ApiErrorCode
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError

from fedgauge.errors import InputError
from fedgauge.federation import client_app
from fedgauge.federation.runtime.bundle import BUNDLE_HASH
from fedgauge.federation.runtime.fleet import Fleet, NotStoredError
from fedgauge.federation.runtime.heartbeat import beating
from fedgauge.federation.runtime.https import RefusedError, UnreachableError, when_reachable
from fedgauge.store.files import read_json, write_json
from fedgauge.version import __version__

logger = logging.getLogger(__name__)

JOIN_SECONDS, OUTAGE_SECONDS = 15, 3600
_JOINED = "node.json"  # in the store, from joining until leaving
_PAUSE_SECONDS = 0.01


class SiteNode:
    def __init__(self, fleet: Fleet, store: Path, config: UserConfig) -> None:
        self._fleet, self._config, self._joined = fleet, config, store / _JOINED
        self._own_run: int | None = None  # the last that was found to be fedgauge's

    def serve(self, wait: float | None = None) -> None:
        """Answer until stopped, refused, or without a SuperLink for `wait` seconds."""
        fleet = self._fleet
        unfinished = read_json(self._joined)["node"] if self._joined.exists() else None
        try:
            node = when_reachable(
                lambda: fleet.join(unfinished), JOIN_SECONDS if wait is None else wait
            )
            try:
                write_json(self._joined, {"node": node})
                logger.info("Joined the SuperLink at %s as node %d", fleet.address, node)
                self._answer_all(OUTAGE_SECONDS if wait is None else wait)
            finally:
                with suppress(InputError):
                    fleet.leave()
                    self._joined.unlink(missing_ok=True)
        except RefusedError as refusal:
            raise fleet.explain(refusal) from None

    def _answer_all(self, wait: float) -> None:
        while True:
            with suppress(UnreachableError), beating(self._fleet.beat):
                while True:
                    if request := self._fleet.poll():
                        self._handle(request)
                    else:
                        time.sleep(_PAUSE_SECONDS)
            when_reachable(self._fleet.rejoin, wait)
            logger.warning("The connection to the SuperLink broke, and is made again")

    def _handle(self, request: Message) -> None:
        run = request.metadata.run_id
        try:
            self._send(self._reply(request), request)
        except ObjectPullError:
            logger.warning("A message of run %d was withdrawn before it had arrived", run)
        except RefusedError as refusal:
            if refusal.code != ApiErrorCode.FLEET_RUN_STATUS_NOT_ALLOWED:
                raise
            logger.warning("Run %d has ended, so its message goes unanswered", run)

    def _reply(self, request: Message) -> Message:
        run = request.metadata.run_id
        if run != self._own_run:
            app = self._fleet.run(run)
            if app.fab_hash != BUNDLE_HASH:
                name = ascii(f"{app.fab_id} {app.fab_version}"[:80])
                return self._refuse(
                    request,
                    f"the app {name} (hash {app.fab_hash[:12]!a})",
                    f"it runs only its own installed fedgauge {__version__}",
                )
            self._own_run = run
        context = Context(run, self._fleet.node.node_id, self._config, RecordDict(), {})
        try:
            content = self._fleet.content(request)
            return client_app.app(make_message(request.metadata, content), context)
        except (KeyError, ValueError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            return self._refuse(request, "a message", "it is not one of fedgauge's")

    def _refuse(self, request: Message, what: str, why: str) -> Message:
        run = request.metadata.run_id
        logger.warning("Refused %s of run %d: %s", what, run, why)
        client_app.log_sent(self._config, f"run {run}", len(why), f"refused {what}")
        return Message(Error(ErrorCode.INVALID_FAB, f"refused {what}: {why}"), reply_to=request)

    def _send(self, reply: Message, request: Message) -> None:
        try:
            self._fleet.send(reply)
        except NotStoredError as refusal:
            run = request.metadata.run_id
            logger.error("The SuperLink did not take a reply of run %d: %s", run, refusal)
            if not refusal.announced:
                error = Error(ErrorCode.UNKNOWN, f"the SuperLink refused its reply: {refusal}")
                with suppress(NotStoredError):
                    self._fleet.send(Message(error, reply_to=request))
