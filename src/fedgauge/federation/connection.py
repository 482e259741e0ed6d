"""The coordinator's connection to the sites: it sends requests, and returns checked replies."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from flwr.app import Message
from flwr.serverapp import Grid

from fedgauge.errors import SiteError, listing
from fedgauge.federation.messages import Envelope, Header, size_of
from fedgauge.federation.step import Q, R, Step
from fedgauge.parameters.study import Study, Track
from fedgauge.progress import progress
from fedgauge.records import Record

logger = logging.getLogger(__name__)

_COORDINATOR_ONLY = {"out", "table", "image_data", "runtime"}  # parameters that no site is sent
_POLL_SECONDS = 0.01
_REMINDER_SECONDS = 30  # how often to report which sites are still awaited
_REASONS_SHOWN = 3  # in one error message


class Sites:
    """The sites of one track, addressed by name.

    Parameters
    ----------
    grid : flwr.serverapp.Grid
        Carries the messages.
    study : Study
        The parameters. They are sent with every request, without the coordinator's paths.
    track : {"ehr", "images"}
        The track whose steps are requested.
    report : callable
        Takes a line of progress, which may be empty. It raises if the task is no longer wanted.

    Attributes
    ----------
    nodes : dict
        Each connected site's node id, by the site's name.
    lost : dict
        The sites that the task continues without, each with the reason.
    key : str
        The fingerprint of the data_prep run that requests build on.
    """

    def __init__(
        self,
        grid: Grid,
        study: Study,
        track: Track,
        report: Callable[[str], None],
    ) -> None:
        self.grid = grid
        self.study = study
        self.track = track
        self.report = report
        self.key = ""
        self.nodes: dict[str, int] = {}
        self.lost: dict[str, str] = {}
        self.bytes_sent = 0
        self.bytes_received = 0
        self._settings = study.model_dump(exclude=_COORDINATOR_ONLY)

    def reconnect(self, nodes: Mapping[str, int], hello: Step[Any, Any], request: Record) -> None:
        """Reuse the node ids from data_prep if all are connected, and otherwise call `greet`."""
        if set(nodes.values()) <= set(self.grid.get_node_ids()):
            self.nodes = dict(nodes)
        else:
            self.greet(hello, request)

    def greet(self, hello: Step[Q, R], request: Q) -> dict[str, R]:
        """Find out which node is which site, and return the sites' introductions by name.

        `hello` is the step in which a site introduces itself. Nodes that have no data for this
        track, or that refuse the study, are left out.
        """
        unnamed = {f"node {node_id}": node_id for node_id in self.grid.get_node_ids()}
        self.nodes = unnamed
        introductions = {}
        named = {}
        for label, reply in self._exchange(hello, unnamed, request):
            if isinstance(reply, str):
                logger.warning("%s did not introduce itself: %s", label, reply)
            elif "refused" in reply.body:
                logger.warning("%s takes no part: %s", label, reply.body["refused"])
            elif "error" in reply.body:
                raise SiteError(_explain({reply.sender or label: reply.body["error"]}, hello.name))
            elif "absent" not in reply.body:
                name = reply.sender
                if name in introductions:
                    raise SiteError(f'Two nodes call themselves "{name}". Rename or stop one.')
                introductions[name] = reply.open(hello.reply_type)
                named[name] = unnamed[label]
        self.nodes = named
        return dict(sorted(introductions.items()))

    def ask(
        self,
        step: Step[Q, R],
        names: Collection[str],
        request: Q | Callable[[str], Q],
        *,
        check: Callable[[R], str | None] | None = None,
        least: int | None = None,
    ) -> dict[str, R]:
        """Run a step at some sites.

        Parameters
        ----------
        step : Step
            The step to run.
        names : collection of str
            The sites to ask, in the order in which they should start.
        request : Record or callable
            One request for all, or a function that makes a site's request from its name.
        check : callable, optional
            Returns why a reply cannot be used, or None if it can.
        least : int, optional
            The fewest usable replies to continue with. By default every site must give one.
            A site that fails is added to `lost`, and is not asked again in this task.

        Returns
        -------
        dict
            The replies, sorted by the site's name so that their order of arrival has no effect.

        Raises
        ------
        SiteError
            If too few sites give a usable reply.
        """
        failed = {
            name: self.lost.get(name, "it is not connected")
            for name in names
            if name not in self.nodes
        }
        if failed and least is None:
            raise SiteError(_explain(failed, step.name))
        connected = [name for name in names if name not in failed]
        replies = {}
        for name, received in self._exchange(step, connected, request):
            reply = _validate(name, received, step.reply_type, check)
            if isinstance(reply, str):
                failed[name] = reply
            else:
                replies[name] = reply
        if failed and (least is None or len(replies) < least):
            raise SiteError(_explain(failed, step.name))
        for name in sorted(failed.keys() - self.lost.keys()):
            logger.warning('Continuing without site "%s": %s', name, failed[name])
            self.nodes.pop(name, None)
        self.lost |= failed
        return dict(sorted(replies.items()))

    def ask_outside(
        self, step: Step[Q, R], names: Collection[str], request: Q | Callable[[str], Q]
    ) -> dict[str, R]:
        """Like `ask`, for sites that the model does not depend on.

        If `runtime.min_sites` is set, any number of them may fail.
        """
        least = None if self.study.runtime.min_sites is None else 0
        return self.ask(step, names, request, least=least)

    def _exchange(
        self, step: Step[Q, R], names: Collection[str], request: Q | Callable[[str], Q]
    ) -> Iterator[tuple[str, Envelope | str]]:
        """Yield each site's name with its reply as it arrives, or with the reason for none."""
        title = f"{self.track}: {step.name}"
        is_training = step.kind == "train"  # `run_rounds` shows the progress of training
        self.report("" if is_training else f"{title}, at {len(names)} sites")
        waiting, deadline = self._send(step, names, request)
        replies = self._collect(waiting, title, deadline)
        for _ in names if is_training else progress(names, title):
            yield next(replies)

    def _send(
        self, step: Step[Q, R], names: Collection[str], request: Q | Callable[[str], Q]
    ) -> tuple[dict[str, str], float]:
        """Send the requests. Return the sites' names by message id, and the deadline to reply."""
        runtime = self.study.runtime
        header = Header(
            track=self.track,
            step=step.name,
            study=self._settings,
            key=self.key,
            study_name=runtime.study or "",
        )
        if callable(request):
            contents = [Envelope.around(request(name), header).content() for name in names]
        else:  # one object for all, which the grids serialise only once
            shared = Envelope.around(request, header).content()
            contents = [shared for _ in names]
        self.bytes_sent += sum(size_of(content) for content in contents)
        deadline = time.monotonic() + runtime.timeout  # no later than the messages expire
        messages = [
            Message(content, self.nodes[name], step.kind, ttl=runtime.timeout)
            for name, content in zip(names, contents, strict=True)
        ]
        message_ids = self.grid.push_messages(messages) if messages else []
        return dict(zip(message_ids, names, strict=True)), deadline

    def _collect(
        self, waiting: dict[str, str], title: str, deadline: float
    ) -> Iterator[tuple[str, Envelope | str]]:
        """Poll until every site in `waiting` has replied, or the deadline has passed."""
        next_reminder = time.monotonic() + _REMINDER_SECONDS
        too_late = f"it did not answer within runtime.timeout ({self.study.runtime.timeout:g} s)"
        while waiting:
            for reply in self.grid.pull_messages(list(waiting)):
                name = waiting.pop(reply.metadata.reply_to_message_id, None)
                if name is not None:
                    expired = reply.has_error() and time.monotonic() > deadline
                    yield name, too_late if expired else self._open(reply)
            now = time.monotonic()
            if not waiting or now > deadline:
                break
            if now > next_reminder:
                next_reminder = now + _REMINDER_SECONDS
                sites = listing(sorted(waiting.values()))
                self.report(f"{title}: waiting for {sites}, for up to {deadline - now:.0f} s more")
            time.sleep(_POLL_SECONDS)
        for name in waiting.values():
            yield name, too_late

    def _open(self, reply: Message) -> Envelope | str:
        if reply.has_error():
            return reply.error.reason or "its node failed"
        self.bytes_received += size_of(reply.content)
        try:
            return Envelope.of(reply.content)
        except (KeyError, ValueError, TypeError):
            return "its reply is unreadable"


def _validate(
    name: str,
    received: Envelope | str,
    reply_type: type[R],
    check: Callable[[R], str | None] | None,
) -> R | str:
    """Return a site's typed reply, or the reason why it cannot be used."""
    if isinstance(received, str):
        return received
    if "refused" in received.body:
        return str(received.body["refused"])
    if received.sender != name:
        return "its node now serves other data. Rerun data_prep"
    if "error" in received.body:
        return str(received.body["error"])
    try:
        reply = received.open(reply_type)
        problem = check(reply) if check else None
    except (KeyError, ValueError, TypeError):
        return "its reply lacks what was asked for"
    return problem or reply


def _explain(failed: Mapping[str, str], step: str) -> str:
    """Describe the failures, with one line for all sites that share a reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in sorted(failed.items()):
        by_reason.setdefault(reason, []).append(name)
    groups = list(by_reason.items())
    lines = [
        f'Site {listing(names)}, at step "{step}": {reason}'
        for reason, names in groups[:_REASONS_SHOWN]
    ]
    not_shown = sum(len(names) for _, names in groups[_REASONS_SHOWN:])
    if not_shown:
        lines.append(f"{not_shown} more sites failed.")
    return "\n".join(lines)
