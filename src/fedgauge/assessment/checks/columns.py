"""Comparing one column with a reference: is it broken, or only different?

A column is broken if too many of its cells are empty, hold foreign values or hold one value, or if
its values as a whole have moved too far. Each of those has one rule, whatever the column and the
reference. A lesser difference is a caution.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import about_column, share_lower_bound
from fedgauge.assessment.checks.profile import ColumnProfile, Profile
from fedgauge.assessment.checks.reference import TAIL, Expected
from fedgauge.inputs.tables.schema import UNKNOWN, Column
from fedgauge.messages import Message
from fedgauge.records import BoolArray, FloatArray, IntArray

FEWEST_VALUES = 20
"""Fewer values than this do not show how a column is distributed."""

_NOTICEABLE = 0.15  # a further share of the patients that is worth a caution
_PILE_UP = 0.04  # the further share of the patients who may have one value
_STANDS_OUT = 5  # a pile-up is this many times as common as any other value
_ONE_CODE = 0.8  # foreign numbers are a code for unknown if this share of them are one number
_LONGEST_SCALE = 10  # of grades, or of categories that a sound site is sure to have
_TOO_SMALL = 4  # a number is foreign if the lower end of a positive range is this many times it
_SCORE_FACTOR = 30  # a score's `Tolerance.factor`: sicker patients can have many times the risk
_SITE_TO_SITE = 12.0  # a Dirichlet concentration: how much sound sites' category shares differ
_DECISIVE = 4.0  # the log likelihood ratio at which categories' shares fit better in another order


def faults(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Yield the ways in which a column looks broken, the most telling first."""
    yield from _emptied(seen, expected)
    if not len(seen.values):
        return
    if expected.column.kind == "category":
        yield from _foreign_categories(seen, expected)
        return
    yield from _foreign_numbers(seen, expected)
    if _shows_a_distribution(seen, expected):
        yield from _rescaled(seen, expected)
        yield from _piled(seen, expected)


def cautions(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Yield the ways in which a column differs, as that of other patients may."""
    column = expected.column
    exceeds = expected.tolerance.exceeds
    n = len(seen.values)
    if is_selected(seen, expected):
        if column.kind == "category":
            text = f'is "{column.categories[seen.values[0]]}" for every patient.'
        else:
            text = f"runs only from {seen.values.min():.4g} to {seen.values.max():.4g}."
        text += " These patients seem to be chosen by it. If they were not, check the export."
        yield about_column("selected", column.name, text, broken=False)
    if exceeds(seen.n_empty, seen.n_rows, column.missing, _NOTICEABLE):
        yield about_column("missing_values", column.name, _emptiness(seen, expected), broken=False)
    if not n:
        return
    if column.kind == "category":
        if exceeds((seen.values == UNKNOWN).sum(), n, _unlisted(column), TAIL):
            yield about_column(
                "unknown_category", column.name, _unknown(seen, column), broken=False
            )
        counts = seen.category_counts(column.width)
        if any(
            exceeds(k, n, usual + _NOTICEABLE, 0)
            for k, usual in zip(counts, column.shares, strict=True)
        ):
            yield about_column("case_mix", column.name, f"{_shares(seen, expected)}.", broken=False)
        return
    outside = outside_range(column, seen.values).sum()
    far = outside_range(column, seen.values, expected.tolerance.reach).sum()
    is_unusual = exceeds(outside, n, 2 * TAIL, expected.tolerance.foreign) or exceeds(
        far, n, TAIL, 0
    )
    if is_unusual and not expected.score:
        text = f"is out of range for {outside / n:.0%} of patients; {_expectation(column)}."
        yield about_column("range", column.name, text, broken=False)
    q1, _, q3 = column.quartiles
    if exceeds(max((seen.values > q3).sum(), (seen.values < q1).sum()), n, 0.5, 0):
        yield about_column("case_mix", column.name, f"{_median(seen, expected)}.", broken=False)


def is_selected(seen: ColumnProfile, expected: Expected) -> bool:
    """Whether the patients seem chosen by this column: one category, or one end of its range."""
    column = expected.column
    if expected.score or not _shows_a_distribution(seen, expected):
        return False
    if column.kind == "category":
        only, *others = seen.ties[0]
        return bool(not others and only != UNKNOWN and column.shares[only] < 1 - _NOTICEABLE)
    low, high = np.quantile(seen.values, [TAIL, 1 - TAIL])
    q1, q2, q3 = column.quartiles
    is_one_end = low > q2 or high < q2 or (low == high and _is_short_scale(column) and q1 < q3)
    return bool(is_one_end and outside_range(column, seen.values).mean() < 0.5)


def is_shifted(seen: ColumnProfile, expected: Expected) -> bool:
    """Whether a predictor's median lies outside the reference's middle half."""
    column = expected.column
    if expected.score or column.kind == "category":
        return False
    q1, _, q3 = column.quartiles
    if (column.low, column.high) == (0, 1):  # a flag's median is one of its ends
        return False
    return not q1 <= seen.quartiles[1] <= q3


def outside_range(column: Column, values: FloatArray, reach: float = 0.0) -> BoolArray:
    """Which values lie outside a column's range, by more than `reach` times its width.

    A rare flag has no range, since all its percentiles are one value.
    """
    slack = (TAIL + (reach if column.high > column.low else 1)) * column.span
    return np.asarray((values < column.low - slack) | (values > column.high + slack))


def piles(counts: IntArray, n: int, usual_tie: float = 0.0) -> list[int]:
    """Find the values that are far too common in `n` rows, from their `counts` in order of value.

    `usual_tie` is the share of the reference's patients who had its commonest value. The lowest and
    the highest value may both be piles, so no other value is measured against them.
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


def code_for_unknown(name: str, value: float, count: int, n: int) -> Message:
    """The problem that `count` of `n` patients have a `value` that stands for no value."""
    text = (
        f"is {value:g} for {count} of {n} patients, which looks like a code for unknown. Empty "
        "those cells."
    )
    return about_column("sentinel", name, text, broken=True)


def _log_likelihood(counts: IntArray, shares: FloatArray | list[float]) -> float:
    """Of a site's category counts, if sites' shares scatter about the reference's `shares`."""
    alpha = _SITE_TO_SITE * np.asarray(shares) + 0.05
    terms = special.gammaln(counts + alpha) - special.gammaln(alpha)
    normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha.sum() + counts.sum())
    return float(terms.sum() + normaliser)


def _emptied(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    tolerance = expected.tolerance
    # A wholly empty column needs fewer rows to be sure.
    margin = tolerance.emptied if len(seen.values) else min(tolerance.emptied, 0.5)
    if tolerance.exceeds(seen.n_empty, seen.n_rows, expected.column.missing, margin):
        text = f"{_emptiness(seen, expected)} Check that it was exported."
        yield about_column("emptied", expected.column.name, text, broken=not expected.may_be_empty)


def _foreign_numbers(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Numbers that the reference cannot have held: a code, or another unit in some or all rows."""
    column, tolerance, score = expected.column, expected.tolerance, expected.score
    values = seen.values
    n = len(values)
    if score and score.is_probability:
        is_outside = (values < 0) | (values > 1)
        is_sure = bool(is_outside.any())
    else:
        is_outside = outside_range(column, values)
        is_sure = not score and tolerance.exceeds(is_outside.sum(), n, 0.5, 0)
        if not is_sure:
            is_outside = outside_range(column, values, tolerance.reach)
    is_foreign = is_outside
    if score and column.low >= 0:  # scores crowd near 0, so only a ratio shows one to be too small
        smallest = max(column.low / _TOO_SMALL, score.whole_numbers)
        is_foreign = is_outside | ((values != 0) & (values < smallest))
    foreign = values[is_foreign]
    if not (is_sure or tolerance.exceeds(len(foreign), n, 0, tolerance.foreign)):
        return
    distinct, counts = np.unique(foreign, return_counts=True)
    if counts.max() > _ONE_CODE * len(foreign):
        yield code_for_unknown(column.name, distinct[counts.argmax()], counts.max(), n)
    elif score and (is_outside if score.is_probability else is_foreign).mean() > 0.5:
        yield _other_scale(seen, column)
    else:
        text = (
            f"is out of range in {len(foreign)} of {n} rows, from {foreign.min():.4g} to "
            f"{foreign.max():.4g}; {_expectation(column)}. Check its unit."
        )
        yield about_column("unit", column.name, text, broken=True)


def _rescaled(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Another unit multiplies low, middling and high values alike. Other patients seldom do."""
    column = expected.column
    usual = np.array(column.quartiles)
    is_graded = _is_short_scale(column) and not (seen.ties[0] % 1).any()
    if usual[0] <= 0 or seen.quartiles[2] <= 0 or is_graded:
        return
    factor = _SCORE_FACTOR if expected.score else expected.tolerance.factor
    ratios = seen.quartiles / usual
    at_sites = np.array(expected.upper_quartiles) / seen.quartiles[2]
    has_moved = ratios.min() > factor or ratios.max() < 1 / factor
    on_one_side = max((seen.values > usual[1]).sum(), (seen.values < usual[1]).sum())
    is_sure = expected.tolerance.exceeds(on_one_side, len(seen.values), 0.5, 0)
    is_like_a_site = ((1 / factor < at_sites) & (at_sites < factor)).any()
    is_upper_end = ratios.min() > 1 and is_selected(seen, expected)
    if not (has_moved and is_sure) or is_like_a_site or is_upper_end:
        return
    if expected.score:
        yield _other_scale(seen, column)
    else:
        text = (
            f"{_median(seen, expected)}, about {ratios[1]:.2g} times as much; "
            f"{_expectation(column)}. Check its unit."
        )
        yield about_column("unit", column.name, text, broken=True)


def _piled(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """If the reference's ties are not known, only a constant column is surely wrong."""
    column = expected.column
    values, counts = seen.ties
    q1, _, q3 = column.quartiles
    if expected.score or _is_short_scale(column):  # a score's piles are judged with its outcomes
        return
    if len(values) == 1 and q1 < values[0] < q3:
        yield pile_up(column.name, values[0], 1)
    elif not math.isnan(expected.largest_tie):
        for place in piles(counts, len(seen.values), expected.largest_tie):
            yield pile_up(column.name, values[place], counts[place] / counts.sum())


def _foreign_categories(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Unknown categories are a fault if they have replaced a known one, or are the majority."""
    column, tolerance = expected.column, expected.tolerance
    n = len(seen.values)
    is_common = np.array(column.shares) * n >= 4
    is_common &= np.array(column.shares) > tolerance.foreign
    has_vanished = (is_common & (seen.category_counts(column.width) == 0)).any()
    margin = (
        tolerance.foreign
        if has_vanished and column.width <= _LONGEST_SCALE
        else tolerance.emptied / 2
    )
    if tolerance.exceeds((seen.values == UNKNOWN).sum(), n, _unlisted(column), margin):
        yield about_column("recoded", column.name, _unknown(seen, column), broken=True)


def exchanged_categories(seen: ColumnProfile, expected: Expected) -> Iterator[Message]:
    """Yield a problem if the reference's shares fit far better when given to other categories."""
    column = expected.column
    if column.kind == "number" or not expected.knows_sites:
        return
    counts, shares = seen.category_counts(column.width), np.array(column.shares)
    if not (_shows_a_distribution(seen, expected) and counts.any()):
        return
    ranks = np.argsort(np.argsort(counts, kind="stable"), kind="stable")
    gain = _log_likelihood(counts, np.sort(shares)[ranks]) - _log_likelihood(counts, shares)
    # With many categories, some order of them fits well by chance.
    by_chance = max(special.gammaln(len(shares) + 1) - special.gammaln(5), 0) / 2
    moved = np.abs(counts / counts.sum() - shares).sum()
    if gain > _DECISIVE + by_chance and moved > 0.5:
        text = (
            f"{_shares(seen, expected)}, as if its codes had been exchanged. Check their meaning."
        )
        yield about_column("recoded", column.name, text, broken=True)


def have_exchanged_shares(profile: Profile, one: Column, other: Column) -> bool:
    """Whether two columns have the same categories, and fit each other's shares far better."""
    if one.categories != other.categories:
        return False
    gains = []
    for column, swapped in ((one, other), (other, one)):
        counts = profile.columns[column.name].category_counts(column.width)
        gains.append(
            _log_likelihood(counts, swapped.shares) - _log_likelihood(counts, column.shares)
        )
    return min(gains) > 1 and sum(gains) > 1.5 * _DECISIVE


def _shows_a_distribution(seen: ColumnProfile, expected: Expected) -> bool:
    return len(seen.values) >= max(FEWEST_VALUES, expected.tolerance.fewest)


def _is_short_scale(column: Column) -> bool:
    """Whether a column of numbers holds a flag or a few grades, which act as categories."""
    return column.span <= _LONGEST_SCALE and column.low % 1 == 0 and column.high % 1 == 0


def _unlisted(column: Column) -> float:
    """The share of the categories that were too rare for the reference to name."""
    return max(1 - sum(column.shares), 0)


def _other_scale(seen: ColumnProfile, column: Column) -> Message:
    text = (
        f"runs from {seen.values.min():g} to {seen.values.max():g}, which is another scale than "
        f"the release's: it expects {column.expectation()}. Convert the column."
    )
    return about_column("scale", column.name, text, broken=True)


def _expectation(column: Column) -> str:
    return f"the model expects {column.expectation()}"


def _emptiness(seen: ColumnProfile, expected: Expected) -> str:
    return (
        f"is empty for {seen.n_empty / seen.n_rows:.0%} of patients, against "
        f"{expected.column.missing:.0%} {expected.source}."
    )


def _median(seen: ColumnProfile, expected: Expected) -> str:
    usual = expected.column.quartiles[1]
    return f"has a median of {seen.quartiles[1]:.4g}, against {usual:.4g} {expected.source}"


def _shares(seen: ColumnProfile, expected: Expected) -> str:
    column = expected.column
    shares = seen.category_counts(column.width) / len(seen.values)
    most = int(np.abs(shares - column.shares).argmax())
    return (
        f'is "{column.categories[most]}" for {shares[most]:.0%} of patients, against '
        f"{column.shares[most]:.0%} {expected.source}"
    )


def _unknown(seen: ColumnProfile, column: Column) -> str:
    return (
        f"holds an unknown category for {(seen.values == UNKNOWN).sum()} of {len(seen.values)} "
        f"patients; {_expectation(column)}. Recode it."
    )
