"""What a user asks of an assessment: the flags of `fedgauge assess`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fedgauge.errors import InputError, require_fraction
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.positive_class import negative_then_positive
from fedgauge.inputs.priors import Prior, parse_prior
from fedgauge.metrics.minimums import Minimum
from fedgauge.records import FloatArray

# One value of an outcome column, or several.
Labels: TypeAlias = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Options(Roles):
    """The keywords of `fedgauge.assess`, which describes them."""

    class_prior: Prior | None = None
    prevalence: float | None = None
    minimum: Minimum | None = None
    threshold: float | None = None
    labels_are_random: bool = False
    network: str | None = None
    accept: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.class_prior is not None and self.prevalence is not None:
            raise InputError("Give either a class prior or a prevalence, not both.")
        require_fraction("prevalence", self.prevalence)

    def prior(self, class_names: list[str], positive: str | None) -> FloatArray | None:
        """The stated class distribution, whichever flag gave it, or None."""
        if self.prevalence is None:
            return parse_prior(self.class_prior, class_names)
        if len(class_names) != 2:
            raise InputError(
                f"A prevalence is for two classes, and there are {len(class_names)}. Give a "
                "class prior."
            )
        order = negative_then_positive(class_names, positive, "A prevalence")
        return np.array([1 - self.prevalence, self.prevalence])[order]


def as_names(given: object) -> tuple[str, ...]:
    """Turn one name or value, several or None into a tuple of texts without repeats."""
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(str(name) for name in several if name != ""))


def as_text(given: object) -> str | None:
    """A site or a class may be named by a number."""
    return None if given is None else str(given)
