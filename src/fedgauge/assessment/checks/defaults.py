"""Values that stand in for missing ones: a default on which patients pile up, or a code."""

import numpy as np

from fedgauge.assessment.checks.check import about_column, share_lower_bound
from fedgauge.messages import Message
from fedgauge.records import IntArray

_PILE_UP = 0.04  # the further share of the patients who may have one value
_STANDS_OUT = 5  # a pile-up is this many times as common as any other value


def piles(counts: IntArray, n: int, usual_tie: float = 0.0) -> list[int]:
    """Find the values that are far too common in `n` rows, from their `counts` in order of value.

    `usual_tie` is the share of the reference's patients who had its commonest value. If it is
    NaN, none is found. The lowest and the highest value may both be piles, so no other value is
    measured against them.
    """
    inner = np.pad(counts[1:-1], 1)[: len(counts)]
    return [
        place
        for place in map(int, np.flatnonzero(counts > _PILE_UP * n))
        if counts[place] >= _STANDS_OUT * np.delete(inner, place).max(initial=0)
        and share_lower_bound(counts[place], n) > 2 * usual_tie + _PILE_UP
    ]


def pile_up(name: str, value: float, share: float) -> Message:
    """The problem that a `share` of the patients have one `value`."""
    if share == 1:
        text = f"is {value:g} for every patient. Check for a default value."
        return about_column("constant", name, text, broken=True)
    text = (
        f"is exactly {value:g} for {share:.0%} of patients, which looks like a default for "
        "patients who were not scored. Empty those cells."
    )
    return about_column("pile_up", name, text, broken=True)


def code_for_unknown(name: str, value: float, count: int) -> Message:
    """The problem that `count` patients have a `value` that stands for no value."""
    text = f"is {value:g} in {count} rows, which looks like a code for unknown. Empty those cells."
    return about_column("sentinel", name, text, broken=True)
