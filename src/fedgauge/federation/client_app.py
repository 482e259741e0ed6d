"""The ClientApp: it opens the site's store, runs one step there, and replies with aggregates."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from flwr.app import Context, Message, UserConfig
from flwr.clientapp import ClientApp

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.federation.messages import Envelope, Header, size_of
from fedgauge.federation.permissions import Permissions, is_private, steps_of
from fedgauge.federation.site import Site
from fedgauge.models.networks.pretrained import is_code
from fedgauge.parameters.study import TRACKS, Study
from fedgauge.store.ledger import LEDGER
from fedgauge.store.sites import SiteStore

logger = logging.getLogger(__name__)
app = ClientApp()

_LOGGED_STEP_LENGTH = 60  # a step's name comes from the coordinator, and could be of any length


def answer(message: Message, context: Context) -> Message:
    """Answer one message of any type, and record the reply in the site's log."""
    request = Envelope.of(message.content)
    header = request.open(Header)
    reply = reply_to(header, request, context.node_config)
    content = reply.content()
    parts = list(reply.body)
    if reply.arrays:
        parts.append(f"{len(reply.arrays)} model arrays")
    step = ascii(f"{header.track}.{header.step}")[1:-1]  # escaped, so that it cannot add a line
    summary = ", ".join(parts) or "nothing"
    log_sent(context.node_config, step[:_LOGGED_STEP_LENGTH], size_of(content), summary)
    return Message(content, reply_to=message)


app.query()(answer)
app.train()(answer)
app.evaluate()(answer)


def reply_to(header: Header, request: Envelope, config: UserConfig) -> Envelope:
    """Run the step that a request names.

    Parameters
    ----------
    header, request
        The request's header, and the whole request.
    config : UserConfig
        The node's configuration. Paths and limits come from here, never from the request.

    Returns
    -------
    Envelope
        The step's reply. If there is none, the body has one key: "absent" if the site has no data
        for the track, "refused" if its operator does not allow the request, or "error".
    """
    if header.track not in TRACKS or header.track not in config:
        return Envelope({"absent": True})
    refusal = Permissions.of(config).refusal(header.study_name, f"{header.track}.{header.step}")
    if refusal:
        logger.warning("Refused a request: %s", refusal)
        return Envelope({"refused": refusal})
    local = bool(config.get("local"))
    sender = ""
    try:
        store = SiteStore(Path(str(config[header.track])))
        sender = store.info.name
        reply = _run_step(header, request, store, config)
    except InputError as error:
        if isinstance(error, PrivateInputError) and not local:
            logger.error("%s", error)
            reply = Envelope({"error": error.public})
        else:
            reply = Envelope({"error": str(error)})
    except Exception as error:
        if local:
            raise
        logger.exception("A step failed")  # a library's message may quote a patient's data
        reply = Envelope({"error": f"it failed with {type(error).__name__}; its own log says why"})
    return Envelope(reply.body, reply.arrays, sender)


def _run_step(header: Header, request: Envelope, store: SiteStore, config: UserConfig) -> Envelope:
    study = Study.parse(header.study)
    min_cell = max(study.min_cell, int(config.get("min-cell", 1)))
    site = Site(
        store,
        study,
        min_cell,
        header.key,
        is_local=bool(config.get("local")),
        study_name=header.study_name,
        ledger=Path(str(config.get("ledger", store.path / LEDGER))),
        budget=Permissions.of(config).budget,
    )
    network = study.images.network
    may_import = config.get("local") or network == config.get("network")
    if header.track == "images" and is_code(network) and not may_import:
        raise InputError(
            f'It has not allowed the network "{network}": see fedgauge site --network.'
        )
    step = steps_of([header.track]).get(f"{header.track}.{header.step}")
    if step is None:
        raise InputError(
            f"It knows no step {header.step!r}. Install the coordinator's version there."
        )
    if is_private(f"{header.track}.{header.step}") != study.is_private:
        kind = "a private study" if study.is_private else "a study without privacy.epsilon"
        raise InputError(f"It does not answer the step {step.name!r} in {kind}.")
    return step.answer(site, request)


def log_sent(config: UserConfig, step: str, size: int, summary: str) -> None:
    """Add a reply's step, size in bytes and parts to the site's log, if it keeps one.

    Raises an InputError if the log cannot be written, so that no reply is sent without a record.
    """
    if "log" not in config:
        return
    path = Path(str(config["log"]))
    when = datetime.now(UTC).isoformat(timespec="seconds")
    try:
        with path.open("a", encoding="utf-8") as log:
            log.write(f"{when}\t{step}\t{size} bytes\t{summary}\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from None
