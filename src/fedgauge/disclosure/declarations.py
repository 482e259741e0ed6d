"""How a type says what it holds, and which rules its values must meet before they leave a site."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel

from fedgauge.disclosure import cells

Rule: TypeAlias = Callable[[Any, int], str | None]
"""Takes a value and `min_cell`, and says what is wrong with the value, or returns None."""

R = TypeVar("R", bound=type[BaseModel])


@dataclass(frozen=True)
class Declaration:
    """What the values of a type hold, in a sentence for a hospital's reviewer, and their rules."""

    holds: str
    rules: tuple[Rule, ...]


DECLARATIONS: dict[type, Declaration] = {}
"""By exact type: a subclass may hold more than its parent, so it must declare for itself."""


def declares(holds: str, *rules: Rule) -> Callable[[R], R]:
    """Return a class decorator that allows a record to pass the gate.

    Parameters
    ----------
    holds : str
        What the record's own fields hold. Records inside it have their own declarations.
    *rules : Rule
        What the gate checks of each value. A sum over all of a site's patients needs no rule,
        because a site with fewer than `min_cell` patients answers no step.
    """

    def register(kind: R) -> R:
        DECLARATIONS[kind] = Declaration(holds, rules)
        return kind

    return register


def no_small_cell(*fields: str) -> Rule:
    """The rule that each count in these fields is missing, zero, or at least `min_cell`."""

    def breach(value: Any, min_cell: int) -> str | None:
        for field in fields:
            counts = getattr(value, field)
            counts = list(counts.values()) if isinstance(counts, dict) else counts
            if any(cells.is_small(count, min_cell) for count in np.ravel(np.array(counts, float))):
                return f'"{field}" describes fewer than {min_cell} patients'
        return None

    return breach


def both_outcomes(events: str, total: str) -> Rule:
    """The rule that each group whose number of `events` is given has patients of both outcomes."""

    def breach(value: Any, min_cell: int) -> str | None:
        if getattr(value, events) is None:
            return None
        groups = zip(np.ravel(getattr(value, events)), np.ravel(getattr(value, total)), strict=True)
        if all(cells.is_mixed(count, size - count, min_cell) for count, size in groups):
            return None
        return f'"{events}" shows a group in which nearly everyone has the same outcome'

    return breach
