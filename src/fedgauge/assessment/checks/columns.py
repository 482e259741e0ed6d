"""Comparing one column at a site with the source's: is it broken, or only different?

Each function returns a finding, or None. A finding is a problem if the column looks broken, and a
caution if it may show a real difference in patients. `TableChecks` then weighs it by how much the
model relies on the column. The limits were set on the tables that docs/accuracy.md names.
"""

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import share_lower_bound
from fedgauge.errors import listing
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.schema import ABSENT, UNKNOWN, Column
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.records import BoolArray, FloatArray, IntArray

# Numbers that records often hold in place of "unknown".
SENTINELS = {0, -1, -7, -8, -9, 77, 88, 99, -99, 777, 888, 998, 999, -999, 9999, -9999, 99999}

_SITE_TO_SITE = 12.0  # a Dirichlet concentration: how much real sites' category shares differ
_FEW_CATEGORIES = 10
_DECISIVE = 4.0  # a log likelihood ratio
_SELECTED = "These patients seem to be chosen by it. If they were not, check the export."


def finding(code: str, column: str, text: str, *, broken: bool) -> Message:
    """A finding about a column. `text` continues the sentence that begins with its name."""
    return Message(code, f'Column "{column}" {text}', "problem" if broken else "caution", (column,))


def check_missing(column: Column, filled: int, n: int, ever_empty: bool) -> Message | None:
    """Check the number of `filled` cells out of `n`.

    `ever_empty` says that one of the source's sites did not record this column either.
    """
    surely_empty = share_lower_bound(n - filled, n)
    empty = 1 - filled / n
    text = f"is empty for {empty:.0%} of patients, against {column.missing:.0%} in the federation."
    if surely_empty > 0.5 and empty >= 0.9 and column.missing < 0.5 and not ever_empty:
        return finding("emptied", column.name, f"{text} Check that it was exported.", broken=True)
    if surely_empty > column.missing + 0.2:
        return finding("missing_values", column.name, text, broken=False)
    return None


def outside_range(column: Column, values: FloatArray, slack: float = 0.0) -> BoolArray:
    """Which values lie outside the source's range, by more than `slack` times its width.

    A rare flag has no range, since all its percentiles are one value.
    """
    reach = (slack + 0.005) * column.span if column.high > column.low else 1.005 * column.span
    return np.asarray((values < column.low - reach) | (values > column.high + reach))


def check_numbers(
    column: Column, values: FloatArray, at_sites: FloatArray, knows_few_sites: bool
) -> Message | None:
    """Check a column's filled `values`. `at_sites` are the source sites' upper quartiles.

    If the source `knows_few_sites`, its range is narrower than that of sound sites may be.
    """
    n = len(values)
    expected = f"the model expects {column.expectation()}"
    outside = values[outside_range(column, values)]
    if code := _code_for_unknown(column, outside):
        value, count = code
        text = (
            f"is {value:g} for {count} of {n} patients, which looks like a code for unknown; "
            f"{expected}. Empty those cells."
        )
        return finding("sentinel", column.name, text, broken=share_lower_bound(count, n) > 0.02)

    def surely_outside(slack: float) -> float:
        return share_lower_bound(outside_range(column, outside, slack).sum(), n)

    lower, median, upper = np.percentile(values, [25, 50, 75])
    q1, q2, q3 = column.quartiles
    far_smaller = 0 < upper < min(q1, q3 / 5)
    far_larger = lower > max(q3, q1 * 5)
    like_a_known_site = ((upper / 2.5 < at_sites) & (at_sites < 2.5 * upper)).any()
    rescaled = q1 > 0 and n >= 10 and (far_smaller or far_larger) and not like_a_known_site
    if _is_a_tail(column, values, len(outside)) and not (rescaled and median < q1):
        text = f"runs only from {values.min():.4g} to {values.max():.4g}. {_SELECTED}"
        return finding("selected", column.name, text, broken=False)
    slack = 1.0 if knows_few_sites else 0.1
    if rescaled or surely_outside(slack) > 0.07 or surely_outside(0) > 0.5:
        ratio = f", about {median / q2:.2g} times as much" if q2 and median / q2 > 0 else ""
        text = (
            f"has a median of {median:.4g}, against {q2:g} in the federation{ratio}, and "
            f"{len(outside) / n:.0%} of its values are out of range; {expected}. Check its unit."
        )
        return finding("unit", column.name, text, broken=True)
    if n >= 20 and values.min() == values.max() and q1 < median < q3:
        text = f"is {median:g} for every patient. Check for a default value."
        return finding("constant", column.name, text, broken=True)
    if surely_outside(0.25) > 0.015 or surely_outside(0) > 0.05:
        text = f"is out of range for {len(outside) / n:.0%} of patients; {expected}."
        return finding("range", column.name, text, broken=False)
    return check_case_mix(column, values)


def check_case_mix(column: Column, values: FloatArray) -> Message | None:
    """Note a column of which most `values` lie above, or below, the source's middle half."""
    q1, q2, q3 = column.quartiles
    on_one_side = max((values > q3).sum(), (values < q1).sum())
    if share_lower_bound(on_one_side, len(values)) <= 0.5:
        return None
    text = f"has a median of {np.median(values):.4g}, against {q2:g} in the federation."
    return finding("case_mix", column.name, text, broken=False)


def _code_for_unknown(column: Column, outside: FloatArray) -> tuple[float, int] | None:
    """The commonest out-of-range value and its count, if it looks like a code."""
    if not len(outside):
        return None
    distinct, counts = np.unique(outside, return_counts=True)
    value = distinct[counts.argmax()]
    count = int(counts.max())
    is_usual_code = value in SENTINELS and count >= 2
    dominates = count >= 0.8 * len(outside) and count > 4
    is_far = outside_range(column, value[None], 0.25)[0]
    return (float(value), count) if is_far and (is_usual_code or dominates) else None


def _is_a_tail(column: Column, values: FloatArray, outside: int) -> bool:
    """Patients chosen by this column stay mostly in range, and on one side of its median."""
    low, high = np.percentile(values, [2, 98])
    q1, q2, q3 = column.quartiles
    if low == high:  # one grade of a short scale
        chosen = column.span <= 10 and float(low).is_integer() and q1 < q3
    else:
        chosen = low > q2 or high < q2
    return len(values) >= 20 and outside < len(values) / 2 and bool(chosen)


def _log_likelihood(counts: np.ndarray, shares: FloatArray) -> float:
    """Of a site's category counts, if sites' shares scatter about the source's `shares`."""
    alpha = _SITE_TO_SITE * np.asarray(shares) + 0.05
    terms = special.gammaln(counts + alpha) - special.gammaln(alpha)
    normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha.sum() + counts.sum())
    return float(terms.sum() + normaliser)


def are_swapped(one: tuple[FloatArray, FloatArray], other: tuple[FloatArray, FloatArray]) -> bool:
    """Whether two columns, each given as (counts, shares), fit each other's shares far better."""
    gains = [
        _log_likelihood(counts, other_shares) - _log_likelihood(counts, own_shares)
        for (counts, own_shares), (_, other_shares) in ((one, other), (other, one))
    ]
    return min(gains) > 1 and sum(gains) > 1.5 * _DECISIVE


def check_categories(
    column: Column, codes: IntArray, table: Table, *, may_be_exchanged: bool = True
) -> Message | None:
    """Check a column's category `codes`.

    `may_be_exchanged` is False if other columns show that its codes still mean what they did.
    """
    codes = codes[codes != ABSENT]
    n = len(codes)
    shares = np.array(column.shares)
    counts = np.bincount(codes[codes >= 0], minlength=len(shares))
    if unknown := _unknown_categories(column, codes, counts, table):
        return unknown
    if not counts.sum():
        return None
    if n >= 15 and np.count_nonzero(counts) == 1 and shares[counts.argmax()] < 0.8:
        text = f'is "{column.categories[counts.argmax()]}" for every patient. {_SELECTED}'
        return finding("selected", column.name, text, broken=False)

    moved = np.abs(counts / counts.sum() - shares / shares.sum())
    most = int(moved.argmax())
    text = (
        f'is "{column.categories[most]}" for {counts[most] / n:.0%} of patients, against '
        f"{shares[most]:.0%} in the federation"
    )
    ranks = np.argsort(np.argsort(counts, kind="stable"), kind="stable")
    gain = _log_likelihood(counts, np.sort(shares)[ranks]) - _log_likelihood(counts, shares)
    # With many categories, some order of them fits well by chance.
    by_chance = max(special.gammaln(len(shares) + 1) - special.gammaln(5), 0) / 2
    if may_be_exchanged and n >= 15 and moved.sum() > 0.5 and gain > _DECISIVE + by_chance:
        text += ", as if its codes had been exchanged. Check what each code means."
        return finding("recoded", column.name, text, broken=True)
    if moved[most] > 0.15 + 2 * np.sqrt(0.25 / n):
        return finding("case_mix", column.name, f"{text}.", broken=False)
    return None


def _unknown_categories(
    column: Column, codes: IntArray, counts: IntArray, table: Table
) -> Message | None:
    n = len(codes)
    n_unknown = int((codes == UNKNOWN).sum())
    shares = np.array(column.shares)
    unlisted = max(1 - shares.sum(), 0)  # categories too rare for the source to name
    excess = share_lower_bound(n_unknown, n) - unlisted
    if excess <= 0.01:
        return None
    found, keys = categories(table.column(column.name))
    commonest_first = np.argsort(-np.bincount(found[found >= 0]), kind="stable")
    names = [keys[i] for i in commonest_first if keys[i] not in column.categories]
    text = (
        f"holds {listing(names, 4)} for {n_unknown} of {n} patients; the model expects "
        f"{column.expectation()}. Recode it."
    )
    # Of many categories, such as reasons for admission, a sound site may lack the rarer ones.
    is_expected = (shares * n >= 4) & ((len(shares) <= _FEW_CATEGORIES) | (shares >= 0.25))
    one_has_vanished = ((counts == 0) & is_expected).any()
    broken = bool(excess > (0.04 if one_has_vanished else 0.4))
    return finding("recoded" if broken else "unknown_category", column.name, text, broken=broken)
