"""One step from a format to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from fedgauge.records import Json
from fedgauge.store.migrations.stored import Stored

Kind = TypeVar("Kind", bound=Stored)
Change: TypeAlias = Callable[[Kind], None]


@dataclass
class Step:
    """The changes that bring files of the previous format up to `format`.

    Attributes
    ----------
    format : int
        The format that the step leads to.
    new_defaults : dict
        Each parameter that this format added or gave another default, with that default.
        Fingerprints leave out such a parameter while it has its default, so that results from
        before it existed do not go stale. The default must therefore keep the earlier behaviour.
    """

    format: int
    new_defaults: Json = field(default_factory=dict)
    _changes: list[tuple[type[Stored], Change[Any]]] = field(default_factory=list)

    def changes(self, kind: type[Kind]) -> Callable[[Change[Kind]], Change[Kind]]:
        """Register the decorated function, which changes one `kind` of stored data in place."""

        def register(change: Change[Kind]) -> Change[Kind]:
            self._changes.append((kind, change))
            return change

        return register

    def apply(self, stored: Stored) -> None:
        """Make each change for this kind of data, in the order in which they were registered."""
        for kind, change in self._changes:
            if isinstance(stored, kind):
                change(stored)
