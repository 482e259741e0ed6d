"""One column's summary statistics in the federation and at a site, for the report."""

import numpy as np

from fedgauge.assessment.checks.check import Difference
from fedgauge.assessment.checks.profile import ColumnProfile
from fedgauge.inputs.tables.schema import Column

_CATEGORIES_SHOWN = 3
_LEAST_MISSING_SHOWN = 0.005  # a smaller proportion would be printed as 0%


def column_difference(column: Column, seen: ColumnProfile, weight: float) -> Difference:
    """Describe a column in the federation and at the site.

    Parameters
    ----------
    column : Column
        The federation's summary of the column.
    seen : ColumnProfile
        The site's.
    weight : float
        The column's importance in the model.

    Returns
    -------
    Difference
        Two texts. They give a number's median and interquartile range, the proportion of yes, or
        those of the federation's most frequent categories, and then the proportion missing.
    """
    filled = seen.values
    site = ""
    if _is_yes_or_no(column, filled):
        federation = _share_of_yes(column)
        if len(filled):
            site = f"{filled.mean():.0%} yes"
    elif column.kind == "number":
        federation = _median_and_quartiles(column.quartiles)
        if len(filled):
            site = _median_and_quartiles(seen.quartiles.tolist())
    else:
        shown = np.argsort(column.shares, kind="stable")[::-1][:_CATEGORIES_SHOWN]
        federation = ", ".join(f"{column.categories[i]} {column.shares[i]:.0%}" for i in shown)
        if len(filled):
            site = ", ".join(f"{column.categories[i]} {(filled == i).mean():.0%}" for i in shown)
    return Difference(
        name=column.name,
        federation=_with_missing(federation, column.missing),
        site=_with_missing(site, seen.n_empty / seen.n_rows),
        weight=weight,
    )


def _is_yes_or_no(column: Column, filled: np.ndarray) -> bool:
    percentiles = {column.low, *column.quartiles, column.high}
    at_source = not np.isnan(column.yes_share) or percentiles <= {0, 1}
    return at_source and bool(np.isin(filled, (0, 1)).all())


def _share_of_yes(column: Column) -> str:
    """Where the share itself was not published, the quartiles give a range for it."""
    if not np.isnan(column.yes_share):
        return f"{column.yes_share:.0%} yes"
    quarters = sum(column.quartiles)
    return f"{quarters / 4:.0%} to {(quarters + 1) / 4:.0%} yes"


def _median_and_quartiles(quartiles: list[float]) -> str:
    lower, median, upper = quartiles
    return f"{median:.4g} ({lower:.4g} to {upper:.4g})"


def _with_missing(text: str, share: float) -> str:
    parts = [text] if text else []
    if share >= _LEAST_MISSING_SHOWN:
        parts.append(f"{share:.0%} missing")
    return "; ".join(parts)
