"""The coordinator's view of the sites: ask them something, and get checked replies by name."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping

from flwr.app import Message
from flwr.serverapp import Grid

from fedgauge.errors import SiteError, listing
from fedgauge.federation.messages import Envelope, Header, size_of
from fedgauge.federation.site import Hello, HelloRequest
from fedgauge.federation.step import Q, R, Step
from fedgauge.parameters import Study, Track
from fedgauge.progress import progress

logger = logging.getLogger(__name__)

_NOT_FOR_SITES = {"out": True, "table": True, "image_data": True, "runtime": True}
_POLL_SECONDS, _REMINDER_SECONDS = 0.01, 30


class Sites:
    def __init__(
        self,
        grid: Grid,
        study: Study,
        track: Track,
        hello: Step[HelloRequest, Hello],
        report: Callable[[str], None],
    ) -> None:
        """`report` is told what is being waited for, and raises if the task is no longer wanted."""
        self.grid, self.study, self.track, self.report = grid, study, track, report
        self.hello, self.key = hello, ""
        self.lost: dict[str, str] = {}
        self.bytes_sent = self.bytes_received = 0
        self.nodes: dict[str, int] = {}
        self._settings = study.model_dump(exclude=_NOT_FOR_SITES)

    def recall(self, nodes: Mapping[str, int]) -> None:
        """Use the nodes of data_prep if they are all connected, which saves a greeting."""
        if set(nodes.values()) <= set(self.grid.get_node_ids()):
            self.nodes = dict(nodes)
        else:
            self.greet()

    def greet(self, details: bool = False) -> dict[str, Hello]:
        """Learn which node is which site. Nodes without data for this track are passed over."""
        nodes = {f"node {node}": node for node in self.grid.get_node_ids()}
        self.nodes, found, named = nodes, {}, {}
        for label, reply in self._exchange(self.hello, nodes, HelloRequest(details=details)):
            if isinstance(reply, str):
                logger.warning("%s did not introduce itself: %s", label, reply)
            elif "refused" in reply.body:
                logger.warning("%s takes no part: %s", label, reply.body["refused"])
            elif "error" in reply.body:
                raise SiteError(str(reply.body["error"]))
            elif "absent" not in reply.body:
                hello = reply.open(Hello)
                if hello.name in found:
                    raise SiteError(
                        f'Two nodes call themselves "{hello.name}". Rename or stop one.'
                    )
                found[hello.name], named[hello.name] = hello, nodes[label]
        self.nodes = named
        return dict(sorted(found.items()))

    def ask(
        self,
        step: Step[Q, R],
        names: Collection[str],
        request: Q | Callable[[str], Q],
        *,
        check: Callable[[R], str | None] | None = None,
        least: int | None = None,
    ) -> dict[str, R]:
        """The replies in order of name, whatever order they came in.

        A site that is silent, or whose reply fails `check`, stops the run, unless `least` sites
        still answer well. Then it is noted in `lost`, and not asked again in this task.
        """
        failed = {n: self.lost.get(n, "it is not connected") for n in names if n not in self.nodes}
        replies = {}
        if not failed or least is not None:
            present = [name for name in names if name not in failed]
            for name, sent in self._exchange(step, present, request):
                reply = (
                    sent if isinstance(sent, str) else _checked(name, sent, step.reply_type, check)
                )
                if isinstance(reply, str):
                    failed[name] = reply
                else:
                    replies[name] = reply
        if failed and (least is None or len(replies) < least):
            raise SiteError(_explain(failed, step.name))
        for name in sorted(failed.keys() - self.lost.keys()):
            logger.warning('Going on without site "%s": %s', name, failed[name])
            self.nodes.pop(name, None)
        self.lost |= failed
        return dict(sorted(replies.items()))

    def ask_outside(
        self, step: Step[Q, R], names: Collection[str], request: Q | Callable[[str], Q]
    ) -> dict[str, R]:
        """Ask sites that the model does not depend on. With `min_sites`, any may be lost."""
        least = None if self.study.runtime.min_sites is None else 0
        return self.ask(step, names, request, least=least)

    def _exchange(
        self, step: Step[Q, R], names: Collection[str], request: Q | Callable[[str], Q]
    ) -> Iterator[tuple[str, Envelope | str]]:
        """Each site's reply as it arrives, or why there is none."""
        runtime = self.study.runtime
        header = Header(
            track=self.track,
            step=step.name,
            study=self._settings,
            key=self.key,
            study_name=runtime.study or "",
        )
        title, training = f"{self.track}: {step.name}", step.kind == "train"
        self.report("" if training else f"{title}, at {len(names)} sites")
        shared, contents = None, []
        for name in names:
            content = shared
            if content is None:
                own = request(name) if callable(request) else request
                content = Envelope.around(own, header).content()
                shared = None if callable(request) else content
            self.bytes_sent += size_of(content)
            contents.append((content, self.nodes[name]))
        deadline = time.monotonic() + runtime.timeout  # no later than the messages expire
        messages = [Message(*to_node, step.kind, ttl=runtime.timeout) for to_node in contents]
        names_of = {self.nodes[name]: name for name in names}
        ids = list(self.grid.push_messages(messages)) if messages else []
        waiting = {i: names_of[m.metadata.dst_node_id] for i, m in zip(ids, messages, strict=True)}
        del messages, contents
        replies = self._collect(waiting, title, deadline)
        for _ in names if training else progress(names, title):
            yield next(replies)

    def _collect(
        self, waiting: dict[str, str], title: str, deadline: float
    ) -> Iterator[tuple[str, Envelope | str]]:
        waiting, reminder = dict(waiting), time.monotonic() + _REMINDER_SECONDS
        late = f"it did not answer within runtime.timeout ({self.study.runtime.timeout:g} s)"
        while waiting:
            for reply in self.grid.pull_messages(list(waiting)):
                name = waiting.pop(reply.metadata.reply_to_message_id, None)
                if name is not None:
                    expired = reply.has_error() and time.monotonic() > deadline
                    yield name, late if expired else self._open(reply)
            if (now := time.monotonic()) > deadline:
                break
            if waiting and now > reminder:
                reminder, sites = now + _REMINDER_SECONDS, listing(sorted(waiting.values()))
                self.report(f"{title}: waiting for {sites}, for up to {deadline - now:.0f} s more")
            time.sleep(_POLL_SECONDS if waiting else 0)
        for name in waiting.values():
            yield name, late

    def _open(self, reply: Message) -> Envelope | str:
        if reply.has_error():
            return reply.error.reason or "its node failed"
        self.bytes_received += size_of(reply.content)
        try:
            return Envelope.of(reply.content)
        except (KeyError, ValueError, TypeError):
            return "its reply is unreadable"


def _checked(
    name: str, sent: Envelope, kind: type[R], check: Callable[[R], str | None] | None
) -> R | str:
    """The reply, or why it cannot be used."""
    if "refused" in sent.body:
        return str(sent.body["refused"])
    if sent.sender != name:
        return "its node now serves other data. Rerun data_prep"
    if "error" in sent.body:
        return str(sent.body["error"])
    try:
        reply = sent.open(kind)
        return (check and check(reply)) or reply
    except (KeyError, ValueError, TypeError):
        return "its reply lacks what was asked for"


def _explain(failed: Mapping[str, str], step: str) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in sorted(failed.items()):
        by_reason.setdefault(reason, []).append(name)
    lines = [f'Site {listing(names)}, at step "{step}": {why}' for why, names in by_reason.items()]
    return "\n".join(
        lines[:3] + ([f"{len(lines) - 3} more sites failed."] if len(lines) > 3 else [])
    )
