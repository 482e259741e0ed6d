"""Agreeing on a schema from the federation sites' summaries of their columns."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.estimators.bins import rounded_apart
from fedgauge.inputs import limits
from fedgauge.inputs.tables.cells import cell_key, name_key, spellings
from fedgauge.inputs.tables.column_summary import MOST_CATEGORIES, ColumnSummary
from fedgauge.inputs.tables.leakage import evidence_of_leakage, may_be_follow_up
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.messages import Message
from fedgauge.parameters.study import Study

_ID_NAME = re.compile(
    r"(.*_)?(id|mrn|uuid|guid|ssn)|(patient|subject|record|case|stay)_?(id|no|nr|number)"
)
_DATE_NAME = re.compile(r"(.*_)?(date|dob|datetime|timestamp)(_.*)?|.?date|birthdate")
_SITE_NAMES = ("site", "center", "centre", "hospital")


def agree_schema(
    sites: Mapping[str, Mapping[str, ColumnSummary]], study: Study, may_be_empty: bool = False
) -> tuple[TableSchema, list[Message]]:
    """Choose the columns of a release, and describe them.

    A column that gives the outcome away, or that names the site, is left out unless the study lists
    it among its predictors. Dates, identifiers and free text are refused. So is a column that may
    be the length of follow-up, unless it is listed.

    Parameters
    ----------
    sites : mapping
        Each site's summaries, by the name of the column.
    may_be_empty : bool, default False
        Whether a schema without any column will do.

    Returns
    -------
    schema : TableSchema
    warnings : list of Message
        About the columns that are in it or were left out of it.
    """
    # A column is spelt as the first site that has it spells it.
    names = {name_key(name): name for site in reversed(list(sites.values())) for name in site}
    order = dict.fromkeys(name_key(name) for site in sites.values() for name in site)
    by_site = {site: {name_key(n): s for n, s in found.items()} for site, found in sites.items()}
    categorical = {name_key(name) for name in study.categorical_columns}
    listed = {name_key(name) for name in study.predictors or []}
    for name in study.categorical_columns:
        if name_key(name) not in names:
            raise InputError(
                f'categorical_columns names "{name}", which is not among the predictors.'
                + suggestion(name, names.values())
            )
    columns = []
    warnings = []
    refused = []
    for key in order:
        name = names[key]
        lacking = [site for site, found in by_site.items() if key not in found]
        if lacking:
            raise InputError(
                f'Column "{name}" is missing at {listing(lacking)}. Add it there, empty if it was '
                'not recorded, or list it in "exclude_columns".'
            )
        summaries = [found[key] for found in by_site.values()]
        if reason := _unusable(key, summaries, key in categorical):
            refused.append(f'"{name}" looks like {reason}')
            continue
        column = _column(name, summaries, key in categorical)
        leakage = evidence_of_leakage([summary.leakage for summary in summaries if summary.leakage])
        if leakage and (key not in listed or column is None):
            warnings.append(_left_out(name, f"it may give the outcome away, since {leakage}"))
        elif column is None:
            warnings.append(_left_out(name, "too few patients share a value in it"))
        elif may_be_follow_up(name, study.label_column) and key not in listed:
            raise InputError(
                f'Column "{name}" may be the length of follow-up, which is part of the outcome '
                f'"{study.label_column}" and is not known when a prediction is made. If so, list '
                'it in "exclude_columns". If it is known beforehand, list it in "predictors".'
            )
        elif key in _SITE_NAMES and key not in listed:
            warnings.append(
                _left_out(name, "it seems to name the site, and a new site has another")
            )
        else:
            columns.append(column)
            warnings += _category_warning(column, summaries)
            if leakage:
                text = f'The predictor "{name}" may give the outcome away: {leakage}.'
                warnings.append(Message("outcome_leakage", text))
    if refused:
        raise InputError(
            f"These columns cannot be predictors: {'; '.join(refused)}. They would not carry over "
            'to another site. List them in "exclude_columns", name the patient\'s id in '
            '"id_column", or list the real predictors in "predictors". If one holds codes that '
            'many patients share, list it in "categorical_columns".'
        )
    if not (columns or may_be_empty):
        problem = "The table has no usable predictor besides the site and the outcome."
        raise InputError(" ".join([problem, *(warning.text for warning in warnings)]))
    schema = TableSchema(columns=columns, outcome=Outcome.of(study), id_column=study.id_column)
    return schema, warnings


def _left_out(name: str, why: str) -> Message:
    return Message("column_left_out", f'The column "{name}" is left out: {why}.')


def _total(summaries: Sequence[ColumnSummary], field: str) -> int:
    return sum(getattr(summary, field) for summary in summaries)


def _is_numeric(summaries: Sequence[ColumnSummary]) -> bool:
    """Whether a column is mostly numbers. A few grades such as 1, 2 and 3a are categories."""
    filled, numeric = _total(summaries, "filled"), _total(summaries, "numeric")
    graded = all(summary.distinct <= 12 for summary in summaries)
    return numeric > (0.95 if graded else 0.5) * filled


def _unusable(key: str, summaries: Sequence[ColumnSummary], categorical: bool) -> str | None:
    if any(summary.identifies for summary in summaries):
        return "an identifier or free text"
    filled, distinct = _total(summaries, "filled"), _total(summaries, "distinct")
    if _total(summaries, "dates") > filled / 2:
        return "a date"
    numeric = _is_numeric(summaries) and not categorical
    if _DATE_NAME.fullmatch(key) and not categorical and any(s.distinct > 12 for s in summaries):
        return "a date"
    if filled < 20:
        return None
    if not numeric:
        return (
            "an identifier or free text"
            if distinct > max(filled / 2, 10 * len(summaries))
            else None
        )
    if all(summary.whole or not summary.percentiles for summary in summaries):
        named = _ID_NAME.fullmatch(key) and distinct > 0.2 * filled
        serial = [summary.serial for summary in summaries if summary.percentiles]
        counted = bool(serial) and all(serial) and distinct > 0.9 * filled
        if named or counted or (distinct == filled and filled >= 500):
            return "an identifier"
    return None


def _column(name: str, summaries: Sequence[ColumnSummary], categorical: bool) -> Column | None:
    filled = _total(summaries, "filled")
    missing = 1 - filled / _total(summaries, "n")
    if _is_numeric(summaries) and not categorical:
        known = [summary for summary in summaries if summary.percentiles]
        if not known:
            return None
        each = np.array([summary.percentiles for summary in known])
        pooled = np.average(each[:, 1:4], axis=0, weights=[s.numeric for s in known])
        quartiles = rounded_apart(pooled, pooled[2] - pooled[0])
        return Column(
            name=name,
            kind="number",
            missing=missing,
            low=each[:, 0].min(),
            high=each[:, 4].max(),
            quartiles=quartiles.tolist(),
            yes_share=_yes_share(summaries),
        )
    counts = _shared_counts(summaries)
    if not counts:
        return None
    keys = sorted(sorted(counts, key=lambda key: (-counts[key], key))[:MOST_CATEGORIES])
    shares = [counts[key] / filled for key in keys]
    return Column(name=name, kind="category", missing=missing, categories=keys, shares=shares)


def _yes_share(summaries: Sequence[ColumnSummary]) -> float:
    """The share of ones in a column of zeros and ones, to two decimals, and otherwise NaN."""
    counts = _shared_counts(summaries)
    is_yes_or_no = all(summary.distinct <= 2 for summary in summaries) and set(counts) <= {"0", "1"}
    if not (counts and is_yes_or_no):
        return math.nan
    commoner, count = counts.most_common(1)[0]
    share = count / _total(summaries, "filled")
    return round(share if commoner == "1" else 1 - share, 2)


def _shared_counts(summaries: Sequence[ColumnSummary]) -> Counter[str]:
    """Add up the sites' counts, taking 2.50 and 2.5 as one category unless a site has both."""
    spelt = spellings((summary.counts for summary in summaries), cell_key)
    counts = Counter[str]()
    for summary in summaries:
        counts.update({spelt[key]: count for key, count in summary.counts.items()})
    return counts


def _category_warning(column: Column, summaries: Sequence[ColumnSummary]) -> list[Message]:
    if column.kind == "number":
        return []
    limits.CATEGORIES.check(max(s.distinct for s in summaries), f'Column "{column.name}"')
    if len(_shared_counts(summaries)) <= MOST_CATEGORIES:
        return []
    text = (
        f'"{column.name}" has over {MOST_CATEGORIES} categories. The model knows the commonest '
        f"{MOST_CATEGORIES}, and takes the others as one."
    )
    return [Message("many_categories", text)]
