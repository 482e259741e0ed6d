"""The ClientApp: it opens the site's store, runs one step there, and replies with aggregates."""

import importlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from flwr.app import Context, Message, RecordDict, UserConfig
from flwr.clientapp import ClientApp

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.federation.messages import Parcel, size_of
from fedgauge.federation.site import Node
from fedgauge.parameters import TRACKS, Study
from fedgauge.store.sites import SiteStore

logger = logging.getLogger(__name__)
app = ClientApp()

Step = Callable[[Node, Parcel], Parcel]


def answer(message: Message, context: Context) -> Message:
    """Paths and limits come from the node's own configuration, never from the message."""
    config = context.node_config
    request = Parcel.of(message.content)
    local = bool(config.get("local"))
    track, sender = request["track"], ""
    try:
        reply = Parcel({"absent": True})
        if track in TRACKS and track in config:
            store = SiteStore(Path(str(config[track])))
            sender = store.card.name
            reply = _run_step(request, store, config)
    except InputError as error:
        private = isinstance(error, PrivateInputError) and not local
        if private:
            logger.error("%s", error)
        reply = Parcel({"error": error.public if private else str(error)})  # type: ignore[attr-defined]
    except Exception as error:
        if local:
            raise
        logger.exception("A step failed")  # a library's message may quote a patient's data
        reply = Parcel({"error": f"it failed with {type(error).__name__}; its own log says why"})
    content = Parcel(reply.body, reply.arrays, sender).content()
    if "log" in config:
        _log_sent(Path(str(config["log"])), request, reply, content)
    return Message(content, reply_to=message)


for register in (app.query, app.train, app.evaluate):
    register()(answer)


def _run_step(request: Parcel, store: SiteStore, config: UserConfig) -> Parcel:
    track, step = request["track"], request["step"]
    study = Study.parse(request["study"])
    node = Node(store, study, max(study.min_cell, int(config.get("min-cell", 1))), request["key"])
    network = study.images.network
    allowed = config.get("local") or network == config.get("network")
    if track == "images" and ":" in network and not allowed:
        raise InputError(
            f'It has not allowed the network "{network}": see fedgauge site --network.'
        )
    steps: dict[str, Step] = importlib.import_module(f"fedgauge.federation.{track}.steps").STEPS
    if step not in steps:
        raise InputError(f"It knows no step {step!r}. Install the coordinator's version there.")
    if step != "hello" and store.card.n < node.min_cell:
        raise InputError(f"It has fewer than min_cell ({node.min_cell}) cases.")
    return steps[step](node, request)


def _log_sent(path: Path, request: Parcel, reply: Parcel, content: RecordDict) -> None:
    holds = [*reply.body, *([f"{len(reply.arrays)} model arrays"] if reply.arrays else [])]
    step = ascii(f"{request['track']}.{request['step']}")[1:-1][:60]
    when = datetime.now(UTC).isoformat(timespec="seconds")
    with path.open("a", encoding="utf-8") as log:
        log.write(f"{when}\t{step}\t{size_of(content)} bytes\t{', '.join(holds) or 'nothing'}\n")
