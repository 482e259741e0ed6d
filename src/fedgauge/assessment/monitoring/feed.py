"""A period's data against the site's own earlier periods: a broken feed, or other patients.

A site differs from itself far less than from other sites, so these checks see faults that the
comparison with the release cannot, such as a fault in only a part of the rows.
"""

import math
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import share_lower_bound
from fedgauge.assessment.checks.columns import finding
from fedgauge.errors import listing
from fedgauge.estimators.risk.relations import rank_correlations
from fedgauge.messages import Message
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.records import FloatArray

MAX_ROWS = 2000  # of a period: an even sample of this size shows a column's distribution

# A stable site is tested on many columns in every period, so a change must be this many standard
# errors large. The other limits say how large it must be to matter.
_SURE = 4.0
_SURE_OF_A_COLUMN = 5.0
_MIN_UNIT_FACTOR = 1.5
_MIN_SCORE_FACTOR = 30  # sicker patients can have many times the risk
_MIN_FAULTY_SHARE = 0.08
_MIN_RELATION = 0.25  # a correlation that is watched
_MIN_RELATION_KEPT = 0.8
_MIN_MEAN_SHIFT = 0.25  # standard deviations
_MIN_VOLUME_KEPT = 0.75
_MIN_FLAGGED_SHIFT = 0.35  # log odds


def column_faults(
    names: Sequence[str], first: FloatArray, now: FloatArray, patients: int, score: str | None
) -> list[Message]:
    """Find the columns that are broken in this period.

    Parameters
    ----------
    names : sequence of str
        The column that each input comes from.
    first, now : ndarray of shape (n_cases, n_inputs)
        The first periods' inputs and this period's, with NaN where missing.
    patients : int
        The number of patients behind `now`.
    score : str or None
        The name of a vendor's score column.
    """
    # Tests of a proportion count patients, since a patient's rows are alike.
    size = 1 / (1 / min(patients, len(now)) + len(now) / max(patients, 1) / len(first))
    faults = {}
    for place, name in enumerate(names):
        found = _emptied(name, first[:, place], now[:, place], size)
        if found is None and names.count(name) == 1:
            before = first[~np.isnan(first[:, place]), place]
            here = now[~np.isnan(now[:, place]), place]
            found = _changed_values(name, before, here, size, is_score=name == score)
        if found:
            faults[name] = found
    if not faults and patients >= MIN_PATIENTS:
        return list(_weakened_relations(names, first, now, size))
    return list(faults.values())


def _has_risen(before: float, now: float, size: float) -> bool:
    """Whether a proportion has risen surely, and by enough to matter."""
    error = math.sqrt(0.25 / size)  # on the arcsine scale
    rise = math.asin(math.sqrt(now)) - math.asin(math.sqrt(before))
    return now - before > _MIN_FAULTY_SHARE and rise > _SURE_OF_A_COLUMN * error


def _emptied(name: str, before: FloatArray, here: FloatArray, size: float) -> Message | None:
    was = float(np.isnan(before).mean())
    n_empty = int(np.isnan(here).sum())
    empty = n_empty / len(here)
    vanished = empty == 1 and was ** min(len(here), len(before)) < 1e-9
    mostly = share_lower_bound(n_empty, len(here)) > was + 0.5
    in_part = _has_risen(was, empty, size) and empty > 2 * was + _MIN_FAULTY_SHARE
    if not (vanished or mostly or in_part):
        return None
    text = (
        f"is empty for {empty:.0%} of patients, against {was:.0%} at first. Check that it is still "
        "exported."
    )
    return finding("emptied", name, text, broken=True)


def _changed_values(
    name: str, before: FloatArray, here: FloatArray, size: float, is_score: bool
) -> Message | None:
    if min(len(before), len(here)) < MIN_PATIENTS:
        return None
    factor = _unit_factor(before, here, _MIN_SCORE_FACTOR if is_score else _MIN_UNIT_FACTOR)
    if factor:
        text = f"holds about {factor:.2g} times what it did at first. Check its unit."
        return finding("unit", name, text, broken=True)

    values, counts = np.unique(here, return_counts=True)
    commonest = values[counts.argmax()]
    share = counts.max() / len(here)
    was = float((before == commonest).mean())
    if was < share / 3 and len(np.unique(before)) > 10 and _has_risen(was, share, size):
        text = (
            f"is exactly {commonest:g} for {share:.0%} of patients, against {was:.0%} at first. "
            "Check for a default value."
        )
        return finding("pile_up", name, text, broken=True)

    low, high = np.quantile(before, [0.005, 0.995])
    if is_score and low > 0:  # risks crowd near 0, so only a ratio shows one to be too small
        low, high = low / 2, high + 0.1 * (high - low)
    else:
        low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    was, share = (float(((own < low) | (own > high)).mean()) for own in (before, here))
    if high > low and _has_risen(was, share, size):
        text = (
            f"is outside its earlier range for {share:.0%} of patients. Check whether some rows "
            "have another unit."
        )
        return finding("unit", name, text, broken=True)
    return None


def _unit_factor(before: FloatArray, here: FloatArray, least: float) -> float | None:
    """Another unit multiplies low, middling and high values alike. Other patients seldom do."""
    old, new = (np.quantile(np.abs(values), [0.25, 0.5, 0.75, 0.9]) for values in (before, here))
    usable = (old > 0) & (new > 0)
    if usable.sum() < 2 or (old > 0).sum() > usable.sum():
        return None
    log_factors = np.log(new[usable] / old[usable])
    typical = float(np.median(log_factors))
    are_alike = np.abs(log_factors - typical).max() < 0.4 * abs(typical)
    logs = [np.log(np.abs(values[values != 0])) for values in (before, here)]
    error = math.sqrt(sum(values.var() / len(values) for values in logs))
    is_large = abs(typical) > max(math.log(least), 1.5 * _SURE * error)
    return math.exp(typical) if are_alike and is_large else None


def _weakened_relations(
    names: Sequence[str], first: FloatArray, now: FloatArray, size: float
) -> Iterator[Message]:
    """A column whose values are wrong in some rows correlates less with the other columns.

    A narrower population weakens correlations too, so that much is allowed for.
    """
    before = rank_correlations(first)[0]
    here, n_complete = rank_correlations(now)
    with warnings.catch_warnings(action="ignore"):  # about a column that is always empty
        narrowing = np.nan_to_num(np.nanstd(now, axis=0) / np.nanstd(first, axis=0)).clip(0, 1)
    expected = before * np.outer(narrowing, narrowing)
    column = np.array(names, dtype=object)
    watched = (np.abs(expected) >= _MIN_RELATION) & (column[:, None] != column)
    watched &= np.abs(before) < 0.999
    # Fisher's z has a standard error of about 1.06 / √n for rank correlations. Rare flags have
    # heavier tails, which the other condition below guards against.
    fall = np.arctanh(np.abs(expected).clip(max=0.999))
    fall -= np.arctanh((np.sign(expected) * here).clip(-0.999, 0.999))
    evidence = fall * np.sqrt(size * n_complete / len(now)) / 1.06
    is_weak = np.sign(expected) * here < _MIN_RELATION_KEPT * np.abs(expected)
    evidence = np.where(watched & is_weak & _are_common(now), evidence, 0)
    if evidence.max() > _SURE_OF_A_COLUMN:
        worst = int(np.where(evidence > _SURE, evidence, 0).sum(axis=1).argmax())
        partner = names[int(evidence[worst].argmax())]
        text = (
            f'varies with "{partner}" less than it did at first. Check whether one of them is '
            "wrong, or out of step, in some of the rows."
        )
        yield finding("relations", names[worst], text, broken=True)


def _are_common(values: FloatArray) -> np.ndarray:
    """For each pair of inputs, whether both differ from their median in many rows."""
    with warnings.catch_warnings(action="ignore"):
        varying = (np.abs(values - np.nanmedian(values, axis=0)) > 0).sum(axis=0) >= MIN_PATIENTS
    return np.outer(varying, varying)


def shifted_columns(names: Sequence[str], first: FloatArray, now: FloatArray) -> Message | None:
    """Note the columns whose mean has moved surely and noticeably. Both arrays are on [0, 1]."""
    gap = np.abs(now.mean(axis=0) - first.mean(axis=0))
    deviation = np.concatenate([first, now]).std(axis=0) + 1e-9
    least = max(_MIN_MEAN_SHIFT, _SURE * math.sqrt(1 / len(first) + 1 / len(now)))
    moved = dict.fromkeys(np.array(names, dtype=object)[gap > least * deviation])
    text = f"The patients differ from those of the first periods in {listing(moved, 5)}."
    return Message("case_mix", text) if moved else None


def shrunken_volume(daily_rates: Sequence[float], cases: int, days: int) -> Message | None:
    """Find out whether `cases` in `days` are too few, given recent periods' cases a day."""
    if not daily_rates:
        return None
    expected = float(np.median(daily_rates)) * days
    lowest_usual = min(daily_rates) * days
    is_sure = special.pdtr(cases, expected) < special.ndtr(-_SURE)
    if not (is_sure and cases < min(_MIN_VOLUME_KEPT * expected, 0.9 * lowest_usual)):
        return None
    text = f"There are {cases:,} cases, where recent periods lead one to expect {expected:,.0f}."
    return Message("volume", text, "problem")


def changed_share_flagged(
    recent: Sequence[tuple[float, float]], share: float, size: float
) -> Message | None:
    """Compare the `share` flagged, of an effective `size`, with recent periods' (share, size)."""
    if not recent:
        return None
    shares, sizes = np.transpose(recent)
    was = float(np.average(shares, weights=sizes))
    pooled = (was * sizes.sum() + share * size) / (sizes.sum() + size)
    error = math.sqrt(pooled * (1 - pooled) * (1 / sizes.sum() + 1 / size))
    shift = abs(
        special.logit(np.clip(share, 1e-4, 1 - 1e-4)) - special.logit(np.clip(was, 1e-4, 1 - 1e-4))
    )
    if abs(share - was) <= _SURE * error or shift < _MIN_FLAGGED_SHIFT:
        return None
    text = f"The model flags {share:.0%} of patients, against {was:.0%} in recent periods."
    return Message("flagged", text, "problem", metric="flagged")
