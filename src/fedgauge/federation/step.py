"""A step: one typed request to a site, the function that answers it there, and its typed reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_type_hints

from fedgauge.disclosure.gate import let_out
from fedgauge.federation.messages import Envelope
from fedgauge.federation.site import Site
from fedgauge.records import Record

Q = TypeVar("Q", bound=Record)  # a step's request
R = TypeVar("R", bound=Record)  # a step's reply
Kind = Literal["query", "train", "evaluate"]


@dataclass(frozen=True)
class Step(Generic[Q, R]):
    """A function that runs at a site, with the types of its messages. `at_site` makes one."""

    name: str
    kind: Kind  # Flower's message type
    function: Callable[[Site, Q], R]
    request_type: type[Q]
    reply_type: type[R]

    def answer(self, site: Site, request: Envelope) -> Envelope:
        """Validate the request, run the function here, and pass its reply through the gate."""
        if self.kind == "train":
            site.require_trainer()
        reply = self.function(site, request.open(self.request_type))
        return Envelope.around(let_out(reply, site.min_cell))


def at_site(kind: Kind) -> Callable[[Callable[[Site, Q], R]], Step[Q, R]]:
    """Return a decorator that turns a function `(site, request) -> reply` into a `Step`.

    The step takes its name from the function, and its message types from the annotations.
    `kind` is Flower's message type. Outside sites refuse steps of the kind "train".
    """

    def make(function: Callable[[Site, Q], R]) -> Step[Q, R]:
        hints = get_type_hints(function)
        return Step(function.__name__, kind, function, hints["request"], hints["return"])

    return make
