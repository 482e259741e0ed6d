"""Comparing one column at a site with the federation's: is it broken, or only different?"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import share_lower_bound
from fedgauge.errors import listing
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.schema import ABSENT, UNKNOWN, Column
from fedgauge.inputs.tables.table import Table
from fedgauge.records import FloatArray, IntArray

_SENTINELS = {0, -1, -7, -8, -9, 77, 88, 99, -99, 777, 888, 998, 999, -999, 9999, -9999, 99999}
_SITE_TO_SITE = 12.0  # a Dirichlet concentration: how much real sites' category shares differ
_DECISIVE = 4.0  # a log likelihood ratio
_SELECTED = "These patients seem to be chosen by it. If they were not, check the export"


@dataclass(frozen=True)
class Finding:
    """`broken` is a fault in the export. Otherwise it may be a real difference in patients."""

    kind: str
    broken: bool
    text: str
    otherwise: "Finding | None" = None  # what it is, if the other columns explain it


def check_missing(column: Column, filled: int, n: int, ever_empty: bool) -> Finding | None:
    """`ever_empty`: a site that trained the model did not record this column either."""
    empty = share_lower_bound(n - filled, n)
    text = (
        f"is empty for {1 - filled / n:.0%} of patients, against {column.missing:.0%} in the "
        "federation"
    )
    if empty > 0.5 and 1 - filled / n >= 0.9 and column.missing < 0.5 and not ever_empty:
        return Finding("emptied", True, f"{text}. Check that it was exported")
    return Finding("missing_values", False, text) if empty > column.missing + 0.2 else None


def beyond(column: Column, values: FloatArray, slack: float = 0.0) -> np.ndarray:
    """Outside the federation's range. A rare flag has none: its percentiles are all one value."""
    reach = (slack + 0.005) * column.span if column.high > column.low else 1.005 * column.span
    return np.asarray((values < column.low - reach) | (values > column.high + reach))


def check_numbers(column: Column, values: FloatArray, at_sites: FloatArray) -> Finding | None:
    """`values` are the filled cells, and `at_sites` the federation's sites' upper quartiles."""
    n, usual = len(values), f"the model expects {column.expectation()}"
    outside = values[beyond(column, values)]
    if len(outside):
        distinct, counts = np.unique(outside, return_counts=True)
        value, count = distinct[counts.argmax()], counts.max()
        far = beyond(column, value[None], 0.25)[0]
        if (value in _SENTINELS and count >= 2 and far) or (
            count >= len(outside) * 0.8 and count > 4 and far
        ):
            text = (
                f"is {value:g} for {count} of {n} patients, which looks like a code for unknown; "
                f"{usual}"
            )
            return Finding(
                "sentinel", share_lower_bound(count, n) > 0.02, f"{text}. Empty those cells"
            )
    lower, median, upper = np.percentile(values, [25, 50, 75])
    q1, q2, q3 = column.quartiles
    rescaled = q1 > 0 and n >= 10 and (0 < upper < min(q1, q3 / 5) or lower > max(q3, q1 * 5))
    rescaled = rescaled and not ((upper / 2.5 < at_sites) & (at_sites < 2.5 * upper)).any()
    far_out = share_lower_bound(beyond(column, outside, 0.1).sum(), n) > 0.07
    text = f"has a median of {median:.4g}, against {q2:g} in the federation"
    if _is_a_tail(column, values, len(outside)) and not (rescaled and median < q1):
        held = f"from {values.min():.4g} to {values.max():.4g}"
        return Finding("selected", False, f"runs only {held}. {_SELECTED}")
    if rescaled or far_out or share_lower_bound(len(outside), n) > 0.5:
        ratio = f", about {median / q2:.2g} times as much" if q2 and median / q2 > 0 else ""
        text = f"{text}{ratio}, and {len(outside) / n:.0%} of its values are out of range; {usual}"
        return Finding("unit", True, f"{text}. Check its unit")
    if n >= 20 and values.min() == values.max() and q1 < median < q3:
        return Finding(
            "constant", True, f"is {median:g} for every patient. Check for a default value"
        )
    stray = share_lower_bound(beyond(column, outside, 0.25).sum(), n) > 0.015
    if stray or share_lower_bound(len(outside), n) > 0.05:
        return Finding(
            "range", False, f"is out of range for {len(outside) / n:.0%} of patients; {usual}"
        )
    above, below = (share_lower_bound(side.sum(), n) for side in (values > q3, values < q1))
    return Finding("case_mix", False, text) if max(above, below) > 0.5 else None


def of_a_score(found: Finding | None, column: Column, values: FloatArray) -> Finding | None:
    """Sicker patients can have many times the risk. Only scores out of range show another scale."""
    if found and found.kind == "unit" and beyond(column, values).mean() < 0.5:
        return Finding("case_mix", False, found.text.removesuffix(". Check its unit"))
    return found


def _is_a_tail(column: Column, values: FloatArray, outside: int) -> bool:
    """Patients chosen by this column stay mostly in range, and on one side of its median."""
    (low, high), (q1, q2, q3) = np.percentile(values, [2, 98]), column.quartiles
    one_grade = column.span <= 10 and float(low).is_integer() and q1 < q3
    chosen = one_grade if low == high else low > q2 or high < q2
    return len(values) >= 20 and outside < len(values) / 2 and chosen


def fit_of(counts: np.ndarray, shares: FloatArray) -> float:
    """The log likelihood of a site's counts, where sites' shares scatter about the federation's."""
    alpha = _SITE_TO_SITE * np.asarray(shares) + 0.05
    terms = special.gammaln(counts + alpha) - special.gammaln(alpha)
    return float(
        terms.sum() + special.gammaln(alpha.sum()) - special.gammaln(alpha.sum() + counts.sum())
    )


def are_swapped(one: tuple[FloatArray, FloatArray], other: tuple[FloatArray, FloatArray]) -> bool:
    """Whether two columns' (counts, shares) each fit the other's shares, and far better."""
    gains = [fit_of(a[0], b[1]) - fit_of(*a) for a, b in ((one, other), (other, one))]
    return min(gains) > 1 and sum(gains) > 1.5 * _DECISIVE


def check_categories(column: Column, codes: IntArray, table: Table) -> Finding | None:
    codes, shares = codes[codes != ABSENT], np.array(column.shares)
    n, unknown = len(codes), int((codes == UNKNOWN).sum())
    counts = np.bincount(codes[codes >= 0], minlength=len(shares))
    unlisted = max(1 - shares.sum(), 0)  # categories too rare for the federation to name
    if share_lower_bound(unknown, n) > unlisted + 0.01:
        found, keys = categories(table.column(column.name))
        common = np.argsort(-np.bincount(found[found >= 0]), kind="stable")
        unknown_names = [keys[i] for i in common if keys[i] not in column.categories]
        vanished = ((counts == 0) & (shares * n >= 4)).any()
        text = (
            f"holds {listing(unknown_names, 4)} for {unknown} of {n} patients; the model expects "
            f"{column.expectation()}"
        )
        broken = share_lower_bound(unknown, n) > unlisted + (0.04 if vanished else 0.4)
        return Finding("recoded" if broken else "unknown_category", broken, f"{text}. Recode it")
    if not counts.sum():
        return None
    reordered = np.sort(shares)[np.argsort(np.argsort(counts, kind="stable"), kind="stable")]
    moved = np.abs(counts / counts.sum() - shares / shares.sum())
    most = int(moved.argmax())
    text = (
        f'is "{column.categories[most]}" for {counts[most] / n:.0%} of patients, against '
        f"{shares[most]:.0%} in the federation"
    )
    if n >= 15 and np.count_nonzero(counts) == 1 and shares[counts.argmax()] < 0.8:
        only = column.categories[counts.argmax()]
        return Finding("selected", False, f'is "{only}" for every patient. {_SELECTED}')
    by_chance = max(special.gammaln(len(shares) + 1) - special.gammaln(5), 0) / 2  # many orders
    if (
        n >= 15
        and moved.sum() > 0.5
        and fit_of(counts, reordered) - fit_of(counts, shares) > _DECISIVE + by_chance
    ):
        return Finding(
            "recoded",
            True,
            f"{text}, as if its codes had been exchanged. Check what each code means",
            otherwise=Finding("case_mix", False, text),
        )
    differs = moved[most] > 0.15 + 2 * np.sqrt(0.25 / n)
    return Finding("case_mix", False, text) if differs else None
