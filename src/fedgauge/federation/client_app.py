"""The ClientApp: it opens the site's store, runs one step there, and replies with aggregates."""

import importlib
import logging
from datetime import UTC, datetime
from pathlib import Path

from flwr.app import Context, Message, RecordDict, UserConfig
from flwr.clientapp import ClientApp

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.federation.messages import Envelope, Header, size_of
from fedgauge.federation.site import Site
from fedgauge.parameters import TRACKS, Study
from fedgauge.store.sites import SiteStore

logger = logging.getLogger(__name__)
app = ClientApp()


def answer(message: Message, context: Context) -> Message:
    """Paths and limits come from the node's own configuration, never from the message."""
    config = context.node_config
    request = Envelope.of(message.content)
    header, local, sender = request.open(Header), bool(config.get("local")), ""
    try:
        reply = Envelope({"absent": True})
        if header.track in TRACKS and header.track in config:
            store = SiteStore(Path(str(config[header.track])))
            sender = store.info.name
            reply = _run_step(header, request, store, config)
    except InputError as error:
        private = isinstance(error, PrivateInputError) and not local
        if private:
            logger.error("%s", error)
        reply = Envelope({"error": error.public if private else str(error)})  # type: ignore[attr-defined]
    except Exception as error:
        if local:
            raise
        logger.exception("A step failed")  # a library's message may quote a patient's data
        reply = Envelope({"error": f"it failed with {type(error).__name__}; its own log says why"})
    content = Envelope(reply.body, reply.arrays, sender).content()
    if "log" in config:
        _log_sent(Path(str(config["log"])), header, reply, content)
    return Message(content, reply_to=message)


for register in (app.query, app.train, app.evaluate):
    register()(answer)


def _run_step(header: Header, request: Envelope, store: SiteStore, config: UserConfig) -> Envelope:
    track, step, study = header.track, header.step, Study.parse(header.study)
    site = Site(store, study, max(study.min_cell, int(config.get("min-cell", 1))), header.key)
    network = study.images.network
    allowed = config.get("local") or network == config.get("network")
    if track == "images" and ":" in network and not allowed:
        raise InputError(
            f'It has not allowed the network "{network}": see fedgauge site --network.'
        )
    stages = importlib.import_module(f"fedgauge.federation.{track}.stages")
    steps = {known.name: known for known in stages.STEPS}
    if step not in steps:
        raise InputError(f"It knows no step {step!r}. Install the coordinator's version there.")
    if step != "hello" and store.info.n < site.min_cell:
        raise InputError(f"It has fewer than min_cell ({site.min_cell}) cases.")
    return steps[step].answer(site, request)


def _log_sent(path: Path, header: Header, reply: Envelope, content: RecordDict) -> None:
    holds = [*reply.body, *([f"{len(reply.arrays)} model arrays"] if reply.arrays else [])]
    step = ascii(f"{header.track}.{header.step}")[1:-1][:60]
    when = datetime.now(UTC).isoformat(timespec="seconds")
    with path.open("a", encoding="utf-8") as log:
        log.write(f"{when}\t{step}\t{size_of(content)} bytes\t{', '.join(holds) or 'nothing'}\n")
