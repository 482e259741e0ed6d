"""The coordinator's view of the sites: ask them something, and get checked replies by name."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

from flwr.app import Message
from flwr.serverapp import Grid

from fedgauge.errors import SiteError, listing
from fedgauge.federation.messages import Parcel, size_of
from fedgauge.parameters import Study, Track
from fedgauge.progress import progress
from fedgauge.records import Record
from fedgauge.store.sites import Role

logger = logging.getLogger(__name__)

Kind = Literal["query", "train", "evaluate"]
Check = Callable[[Parcel], str | None]
_NOT_FOR_SITES = {"out": True, "table": True, "image_data": True, "runtime": True}
_POLL_SECONDS = 0.5


class Hello(Record):
    """A site introduces itself. One with fewer than `min_cell` cases gives no counts."""

    name: str
    role: Role | None
    digest: str
    min_cell: int
    n: int | None = None
    labelled: int = 0
    events: int | None = None
    missing: float | None = None


class Sites:
    def __init__(
        self, grid: Grid, study: Study, track: Track, report: Callable[[str], None]
    ) -> None:
        """`report` is told what is being waited for, and raises if the task is no longer wanted."""
        self.grid, self.study, self.track, self.report = grid, study, track, report
        self.key = ""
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
        for label, reply in self._exchange("query", "hello", nodes, Parcel({"details": details})):
            if isinstance(reply, str):
                logger.warning("%s did not introduce itself: %s", label, reply)
            elif "error" in reply.body:
                raise SiteError(str(reply["error"]))
            elif "absent" not in reply.body:
                hello = Hello(**reply.body)
                if hello.name in found:
                    raise SiteError(
                        f'Two nodes call themselves "{hello.name}". Rename or stop one.'
                    )
                found[hello.name], named[hello.name] = hello, nodes[label]
        self.nodes = named
        return dict(sorted(found.items()))

    def ask(
        self,
        kind: Kind,
        step: str,
        names: Collection[str],
        request: Parcel | Callable[[str], Parcel],
        *,
        check: Check | None = None,
        least: int | None = None,
    ) -> dict[str, Parcel]:
        """The replies in order of name, whatever order they came in.

        A site that is silent, or whose reply fails `check`, stops the run, unless `least` sites
        still answer well. Then it is noted in `lost`, and not asked again in this task.
        """
        failed = {n: self.lost.get(n, "it is not connected") for n in names if n not in self.nodes}
        replies = {}
        if not failed or least is not None:
            present = [name for name in names if name not in failed]
            for name, reply in self._exchange(kind, step, present, request):
                problem = reply if isinstance(reply, str) else _problem(name, reply, check)
                if problem:
                    failed[name] = problem
                elif isinstance(reply, Parcel):
                    replies[name] = reply
        if failed and (least is None or len(replies) < least):
            raise SiteError(_explain(failed, step))
        for name in sorted(failed.keys() - self.lost.keys()):
            logger.warning('Going on without site "%s": %s', name, failed[name])
            self.nodes.pop(name, None)
        self.lost |= failed
        return dict(sorted(replies.items()))

    def ask_outside(
        self, step: str, names: Collection[str], request: Parcel | Callable[[str], Parcel]
    ) -> dict[str, Parcel]:
        """Ask sites that the model does not depend on. With `min_sites`, any may be lost."""
        least = None if self.study.runtime.min_sites is None else 0
        return self.ask("evaluate", step, names, request, least=least)

    def _exchange(
        self,
        kind: Kind,
        step: str,
        names: Collection[str],
        request: Parcel | Callable[[str], Parcel],
    ) -> Iterator[tuple[str, Parcel | str]]:
        header = {"track": self.track, "step": step, "study": self._settings, "key": self.key}
        self.report("" if kind == "train" else f"{self.track}: {step}, at {len(names)} sites")
        shared, messages = None, []
        for name in names:
            content = shared
            if content is None:
                parcel = request(name) if callable(request) else request
                content = Parcel(parcel.body | header, parcel.arrays).content()
                shared = None if callable(request) else content
            self.bytes_sent += size_of(content)
            messages.append(Message(content, self.nodes[name], kind))
        names_of = {self.nodes[name]: name for name in names}
        ids = list(self.grid.push_messages(messages)) if messages else []
        waiting = {i: names_of[m.metadata.dst_node_id] for i, m in zip(ids, messages, strict=True)}
        del messages
        replies = self._collect(waiting)
        for _ in (
            progress(range(len(waiting)), f"{self.track}: {step}") if kind != "train" else names
        ):
            yield next(replies)

    def _collect(self, waiting: dict[str, str]) -> Iterator[tuple[str, Parcel | str]]:
        waiting, timeout = dict(waiting), self.study.runtime.timeout
        deadline = time.monotonic() + timeout
        while waiting:
            for reply in self.grid.pull_messages(list(waiting)):
                name = waiting.pop(reply.metadata.reply_to_message_id, None)
                if name is not None:
                    yield name, self._open(reply)
            if time.monotonic() > deadline:
                break
            time.sleep(_POLL_SECONDS if waiting else 0)
        for name in waiting.values():
            yield name, f"it did not answer within runtime.timeout ({timeout:g} s)"

    def _open(self, reply: Message) -> Parcel | str:
        if reply.has_error():
            return f"its node failed or went offline ({reply.error.reason})"
        self.bytes_received += size_of(reply.content)
        try:
            return Parcel.of(reply.content)
        except (KeyError, ValueError, TypeError):
            return "its reply is unreadable"


def _problem(name: str, reply: Parcel, check: Check | None) -> str | None:
    if reply.sender != name:
        return "its node now serves other data. Rerun data_prep"
    if "error" in reply.body:
        return str(reply["error"])
    try:
        return check(reply) if check else None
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
