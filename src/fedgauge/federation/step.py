"""A step: one typed request to a site, the function that answers it there, and its typed reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_type_hints

from fedgauge.federation.messages import Envelope
from fedgauge.federation.site import Site
from fedgauge.records import Record

Q = TypeVar("Q", bound=Record)
R = TypeVar("R", bound=Record)
Kind = Literal["query", "train", "evaluate"]


@dataclass(frozen=True)
class Step(Generic[Q, R]):
    name: str
    kind: Kind  # Flower's message type
    function: Callable[[Site, Q], R]
    request_type: type[Q]
    reply_type: type[R]

    def answer(self, site: Site, request: Envelope) -> Envelope:
        if self.kind == "train":
            site.require_trainer()
        return Envelope.around(self.function(site, request.open(self.request_type)))


def at_site(kind: Kind) -> Callable[[Callable[[Site, Q], R]], Step[Q, R]]:
    """Make a function of `site` and `request` a step. Outside sites refuse to "train"."""

    def make(function: Callable[[Site, Q], R]) -> Step[Q, R]:
        hints = get_type_hints(function)
        return Step(function.__name__, kind, function, hints["request"], hints["return"])

    return make
