"""Federated logistic regression: the sites' gradients add up to that of their pooled rows."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from fedgauge.disclosure.cells import is_small, patients_in, pooled_cells
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.errors import listing
from fedgauge.federation.ehr.site_scores import schema_of
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import Column, TableSchema
from fedgauge.models import logistic
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, Floats, Json, Record


class CoefficientsRequest(Record):
    """Gives the coefficients at which a site is to compute its gradient."""

    coefficients: Floats


@declares(
    "The number of training rows, their loss, and its gradient: for each predictor, the sum of its "
    "values times the model's errors. A category or a value that fewer than min_cell patients "
    "have is first merged with another, and such columns are named.",
    no_small_cell("rows"),
)
class Gradient(Record):
    """The log loss of a site's training rows, and its gradient. Both are sums over the rows."""

    rows: PositiveInt
    loss: float
    gradient: Floats
    merged: list[str] = []  # the columns in which rare values were merged with others


@at_site("train")
def logistic_gradient(site: Site, request: CoefficientsRequest) -> Gradient:
    """Compute the gradient on the site's training rows."""
    rows = site.rows(Split.TRAINING)
    schema, patients = schema_of(site), site.patients(rows)
    site.require_enough(patients)
    scaled = schema.covariates(site.arrays["features"]).scaled(rows)
    merged = []
    for place, column in enumerate(schema.columns):
        inputs = np.flatnonzero(schema.owner == place)
        merge = _rare_categories_merged if column.categories else _rare_numbers_merged
        safe = merge(column, scaled[:, inputs], patients, site.min_cell)
        if safe is not None:
            scaled[:, inputs] = safe
            merged.append(column.name)
    labels = site.arrays["labels"][rows]
    loss, gradient = logistic.loss_and_gradient(request.coefficients, scaled, labels)
    return Gradient(rows=len(rows), loss=loss, gradient=gradient, merged=merged)


def _rare_numbers_merged(
    column: Column, inputs: FloatArray, patients: Patients, min_cell: int
) -> FloatArray | None:
    """If all but a few patients have one value, give it to those too. Otherwise return None."""
    usual = np.median(inputs)
    is_rare = is_small(patients.count_with(inputs[:, 0] != usual), min_cell)
    return np.full_like(inputs, usual) if is_rare else None


def _rare_categories_merged(
    column: Column, inputs: FloatArray, patients: Patients, min_cell: int
) -> FloatArray | None:
    """Merge any rare categories into a group of `min_cell` patients. Otherwise return None.

    The group's rows get the inputs to expect of them in the federation, as a missing value does.
    """
    # The levels are the categories, any other value, and a missing one.
    levels = np.vstack([np.eye(column.width + 1, column.width), column.shares])
    level = np.where(
        inputs.max(axis=1) == 1, inputs.argmax(axis=1), column.width + inputs.any(axis=1)
    )
    usual = np.array([*column.shares, max(1 - sum(column.shares), 0)]).round(9)
    sizes = patients_in(level, patients, len(levels))
    if sizes[:-1][usual > 0].all():  # then no sum is of the missing values alone
        sizes[-1] = 0
    if not any(is_small(size, min_cell) for size in sizes):
        return None
    present = np.flatnonzero(sizes)
    group = present[pooled_cells(sizes[present], min_cell)]
    weights = np.append(usual * (1 - column.missing), column.missing)[group] + 1e-9
    return np.where(np.isin(level, group)[:, None], np.average(levels[group], 0, weights), inputs)


class _SiteLostError(Exception):
    """A site was lost in mid-search, so the loss that was being minimised has changed."""


def fit_together(
    task: Task, sites: Sequence[str], schema: TableSchema, prevalence: float
) -> tuple[FloatArray, list[Json], list[str]]:
    """Fit the training rows of these `sites`. Return the coefficients, the curves and any warning.

    If `runtime.min_sites` lets the study go on without a site, the search begins again without it.
    """
    curves: list[Json] = []
    merged: set[str] = set()

    def problem(reply: Gradient) -> str | None:
        is_usable = reply.gradient.shape == (1 + len(schema.owner),)
        return None if is_usable and np.isfinite(reply.gradient).all() else "its gradient is faulty"

    def gradient_at(coefficients: FloatArray) -> FloatArray:
        request = CoefficientsRequest(coefficients=coefficients)
        least = task.least_of(sites)
        replies = task.sites.ask(logistic_gradient, sites, request, check=problem, least=least)
        if len(replies) < len(sites):
            raise _SiteLostError
        merged.update(name for reply in replies.values() for name in reply.merged)
        number = 1 + len(curves) // len(sites)
        curves.extend(
            {"round": number, "site": site, "curve": "train_loss", "value": reply.loss / reply.rows}
            for site, reply in replies.items()
        )
        return np.sum([reply.gradient for reply in replies.values()], axis=0)

    n_rows = sum(
        row["training"] for row in task.given["data_prep"]["splits"] if row["site"] in sites
    )
    penalty = task.study.ehr.penalty
    try:
        fitted = logistic.fit_from_gradients(gradient_at, schema, n_rows, prevalence, penalty)
    except _SiteLostError:
        remaining = [site for site in sites if site not in task.sites.lost]
        return fit_together(task, remaining, schema, prevalence)
    warning = (
        f"In {listing(sorted(merged), 5)}, some site has a value that fewer than min_cell of its "
        "training patients share, and merged it with another. The coefficients of such rare values "
        "are less sure than those of the pooled rows, and may be too near zero."
    )
    return fitted, curves, [warning] if merged else []
