"""A period's columns against the site's own first periods: a broken feed, or other patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedgauge.assessment.checks.check import Check, share_lower_bound
from fedgauge.records import FloatArray

MOST_ROWS = 2000  # of a period: an even sample of this size shows a column's distribution
_RESCALED = 1.5  # the least factor between two units
_SCORE_RESCALED = 30  # sicker patients can have many times the risk
_NOTICEABLE, _SURE = 0.25, 4.0  # in standard deviations; in standard errors


def feed_faults(
    names: Sequence[str], first: FloatArray, now: FloatArray, score: str | None
) -> Iterator[Check]:
    """Both arrays are (cases, inputs), with NaN where empty. `names` are the inputs' columns."""
    for name, place in {name: place for place, name in enumerate(names)}.items():
        before, here = (values[~np.isnan(values)] for values in (first[:, place], now[:, place]))
        was, empty = 1 - len(before) / len(first), len(now) - len(here)
        vanished = not len(here) and was ** min(len(now), len(first)) < 1e-9
        if vanished or share_lower_bound(empty, len(now)) > was + 0.5:
            text = f"is empty for {empty / len(now):.0%} of patients, against {was:.0%} at first"
            yield _problem("emptied", name, f"{text}. Check that it is still exported")
        elif factor := _factor(before, here, _SCORE_RESCALED if name == score else _RESCALED):
            text = f"holds about {factor:.2g} times what it did at first"
            yield _problem("unit", name, f"{text}. Check its unit")


def _problem(kind: str, column: str, text: str) -> Check:
    message = f'Column "{column}" {text}.'
    return Check(kind=kind, severity="problem", message=message, columns=[column])


def _factor(before: FloatArray, here: FloatArray, least: float) -> float | None:
    """Another unit multiplies low, middling and high values alike. Other patients seldom do."""
    if min(len(before), len(here)) < 30:
        return None
    old, new = (np.quantile(np.abs(v), [0.25, 0.5, 0.75, 0.9]) for v in (before, here))
    if (usable := (old > 0) & (new > 0)).sum() < 2 or (old > 0).sum() > usable.sum():
        return None
    steps = np.log(new[usable] / old[usable])
    step = float(np.median(steps))
    alike = np.abs(steps - step).max() < 0.4 * abs(step) and abs(step) > np.log(least)
    logs = [np.log(np.abs(v[v != 0])) for v in (before, here)]
    error = np.sqrt(sum(v.var() / len(v) for v in logs))
    return float(np.exp(step)) if alike and abs(step) > 1.5 * _SURE * error else None


def shifted(names: Sequence[str], first: FloatArray, now: FloatArray) -> list[str]:
    """The columns whose mean has moved, surely and noticeably. Both arrays are on [0, 1]."""
    gap = np.abs(now.mean(axis=0) - first.mean(axis=0))
    deviation = np.concatenate([first, now]).std(axis=0) + 1e-9
    least = max(_NOTICEABLE, _SURE * np.sqrt(1 / len(first) + 1 / len(now)))
    return list(dict.fromkeys(np.array(names, dtype=object)[gap > least * deviation]))
