"""How `auto` weighs the explanations of a shift, and how wrong it allows itself to be.

The functions take numbers or arrays alike, so that the benchmark fits the very code that ships.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fedgauge.estimators.intervals import Z


@dataclass(frozen=True)
class Candidates:
    """One model's value of one metric under each explanation, and the signs of shift."""

    plain: Any
    at_source: Any
    at_mixture: Any
    at_prior: Any  # NaN without a prior
    residual: Any  # measured less expected, on the validation cases
    source_gain: Any  # what that explanation adds to the model's plain accuracy
    mixture_gain: Any
    novelty: Any
    moved: Any
    weakness: Any  # its validation errors, over those of always naming the commonest class
    variance: Any  # from sampling, on these cases


def weights(c: Candidates, gate: Sequence[float]) -> tuple[Any, Any]:
    """The weights of `at_source` and `at_mixture`. Neither may ever raise the accuracy.

    A class mix that has moved, in cases that look new, is put down to collapse. One that has moved
    towards classes that the model finds hard has usually moved further than the model can see.
    """
    signs = gate[0] + gate[1] * np.log(c.novelty + 0.05)
    harder = np.clip(c.source_gain / 0.05, 0, 1)
    return special.expit(signs) * (c.source_gain < 0), gate[2] * harder * (c.mixture_gain < 0)


def blended(c: Candidates, gate: Sequence[float]) -> Any:
    """A stated prior settles the question, and needs no weighing."""
    source, mixture = weights(c, gate)
    free = c.plain + source * (c.at_source - c.plain) + mixture * (c.at_mixture - c.plain)
    return np.clip(np.where(np.isnan(c.at_prior), free, c.at_prior) + c.residual, 0, 1)


def mode(prior: bool, logits: bool) -> str:
    """What was known decides how wrong an estimate may be."""
    return ("prior" if prior else "free") + ("" if logits else "_votes")


def error_terms(c: Candidates, estimate: Any, side: int) -> Any:
    """The grounds for error below (side -1) or above (+1) the estimate, as the last axis.

    They are: none; novelty; a moved class mix that a weak model cannot be trusted to see; and how
    far another explanation lies on that side. A prior that the plain estimate disputes may be a
    rough one.
    """
    novel = c.novelty / (c.novelty + 1)
    beyond = [
        side * (value + c.residual - estimate) for value in (c.plain, c.at_source, c.at_mixture)
    ]
    free = np.sqrt(novel) * np.maximum(np.max(beyond, axis=0), 0)
    disputed = np.maximum(beyond[0], 0) * (1 - novel) ** 2
    room = np.sqrt(estimate if side < 0 else 1 - estimate)
    terms = [room, novel * room, novel * c.weakness * np.sqrt(c.moved)]
    return np.stack([*terms, np.where(np.isnan(c.at_prior), free, disputed)], axis=-1)


def margin(c: Candidates, estimate: Any, side: int, widths: Sequence[float], variance: Any) -> Any:
    """How far the interval reaches on one side: the error between shifts, and from sampling."""
    return np.sqrt((error_terms(c, estimate, side) @ np.asarray(widths)) ** 2 + Z**2 * variance)
