"""What a user asks of an assessment: the flags of `fedgauge assess`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from fedgauge.errors import InputError, listing, require_fraction, suggestion
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.per_patient import require_rule
from fedgauge.inputs.cases.positive_class import negative_then_positive
from fedgauge.inputs.priors import Prior, parse_prior
from fedgauge.inputs.tables.cells import name_key
from fedgauge.metrics.minimums import Minimum, as_pairs
from fedgauge.records import FloatArray

# One value of an outcome column, or several.
LabelValues: TypeAlias = str | int | Iterable[str | int]

# One threshold; or, for several models or findings, one for each, in order or by name.
Threshold: TypeAlias = float | str | Sequence[float | str] | Mapping[str, float]

_LISTS = ("group_by", "accept", "positive_label", "negative_label")


@dataclass(frozen=True)
class Options(Roles):
    """The keywords of `fedgauge.assess`, which describes them.

    Attributes
    ----------
    thresholds : Threshold or None
        As the user gave them. `for_part` turns them into the one `threshold`.
    model : str or None
        The name of the score column that is being judged, where there is no release.
    n_findings : int
        The number of findings that are judged together with this one, itself included.
    """

    class_prior: Prior | None = None
    prevalence: float | None = None
    minimum: Minimum | None = None
    thresholds: Threshold | None = None
    threshold: float | None = None
    labels_are_random: bool = False
    network: str | None = None
    accept: tuple[str, ...] = ()
    model: str | None = None
    n_findings: int = 1

    def __post_init__(self) -> None:
        if self.class_prior is not None and self.prevalence is not None:
            raise InputError("Give either a class prior or a prevalence, not both.")
        require_fraction("prevalence", self.prevalence)
        require_rule(self.per_patient)

    @classmethod
    def of(cls, threshold: Threshold | None = None, **keywords: Any) -> Self:
        """Take keywords as users give them: one value or several, and a number for a name."""
        for name in _LISTS:
            keywords[name] = as_names(keywords.get(name))
        for name in ("site", "positive_class"):
            keywords[name] = as_text(keywords.get(name))
        return cls(thresholds=threshold, **keywords)

    def for_part(self, name: str | None = None, names: Sequence[str] = ()) -> Self:
        """The options of the only model, or of the model or finding `name` among `names`."""
        return replace(
            self,
            threshold=_threshold_of(self.thresholds, name, names),
            minimum=_minimum_of(self.minimum, name, names),
        )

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


def _threshold_of(given: Threshold | None, name: str | None, names: Sequence[str]) -> float | None:
    if isinstance(given, Mapping):
        given = [f"{owner}={value}" for owner, value in given.items()]
    items = as_names(given) if isinstance(given, Real | str | None) else [*map(str, given)]  # type: ignore[arg-type]
    owners = [item.rpartition("=")[0].strip() for item in items]
    try:
        values = [float(item.rpartition("=")[2]) for item in items]
    except ValueError:
        raise InputError(f"The threshold is {listing(items)}. Give a number, like 0.15.") from None
    shared = [value for owner, value in zip(owners, values, strict=True) if not owner]
    if len(shared) > 1 and len(shared) != len(names):
        raise InputError(f"There are {len(shared)} thresholds. Give one, or one for each score.")
    for owner, value in zip(owners, values, strict=True):
        if owner and _named(owner, names, "threshold") == name:
            return value
    if len(shared) > 1:
        return shared[names.index(name)]
    return shared[0] if shared else None


def _minimum_of(given: Minimum | None, name: str | None, names: Sequence[str]) -> Minimum | None:
    """A minimum that is written NAME:METRIC=VALUE is for that model or finding alone."""
    if given is None or not names:
        return given
    shared = {}
    own = {}
    for key, value in as_pairs(given):
        owner, _, metric = key.rpartition(":")
        if not owner:
            shared[metric] = value
        elif _named(owner, names, "minimum") == name:
            own[metric.strip()] = value
    return shared | own or None


def _named(owner: str, names: Sequence[str], what: str) -> str:
    for name in names:
        if name_key(name) == name_key(owner):
            return name
    choice = f"Choose from {listing(names)}." if names else "Leave the name out."
    raise InputError(
        f'A {what} is for "{owner}", which is not here.{suggestion(owner, names)} {choice}'
    )


def as_names(given: object) -> tuple[str, ...]:
    """Turn one name or value, several or None into a tuple of texts without repeats."""
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(str(name) for name in several if name != ""))


def as_text(given: object) -> str | None:
    """A site or a class may be named by a number."""
    return None if given is None else str(given)
