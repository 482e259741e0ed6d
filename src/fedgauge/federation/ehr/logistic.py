"""Federated logistic regression: the sites' gradients add up to that of their pooled rows."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.federation.ehr.site_scores import schema_of
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models import logistic
from fedgauge.records import FloatArray, Floats, Json, Record


class CoefficientsRequest(Record):
    """Gives the coefficients at which a site is to compute its gradient."""

    coefficients: Floats


@declares(
    "The number of training rows, their loss, and its gradient: for each predictor, the sum of its "
    "values times the model's errors. The sums are exact, so those of a category that few patients "
    "have here can show their outcomes.",
    no_small_cell("rows"),
)
class Gradient(Record):
    """The log loss of a site's training rows, and its gradient. Both are sums over the rows."""

    rows: PositiveInt
    loss: float
    gradient: Floats


@at_site("train")
def logistic_gradient(site: Site, request: CoefficientsRequest) -> Gradient:
    """Compute the gradient on the site's training rows."""
    rows = site.rows(Split.TRAINING)
    site.require_enough(site.patients(rows))
    scaled = schema_of(site).covariates(site.arrays["features"]).scaled(rows)
    labels = site.arrays["labels"][rows]
    loss, gradient = logistic.loss_and_gradient(request.coefficients, scaled, labels)
    return Gradient(rows=len(rows), loss=loss, gradient=gradient)


class _SiteLostError(Exception):
    """A site was lost in mid-search, so the loss that was being minimised has changed."""


def fit_together(
    task: Task, sites: Sequence[str], schema: TableSchema, prevalence: float
) -> tuple[FloatArray, list[Json]]:
    """Return the coefficients for the training rows of these `sites`, and the training curves.

    If `runtime.min_sites` lets the study go on without a site, the search begins again without it.
    """
    curves: list[Json] = []

    def problem(reply: Gradient) -> str | None:
        is_usable = reply.gradient.shape == (1 + len(schema.owner),)
        return None if is_usable and np.isfinite(reply.gradient).all() else "its gradient is faulty"

    def gradient_at(coefficients: FloatArray) -> FloatArray:
        request = CoefficientsRequest(coefficients=coefficients)
        least = task.least_of(sites)
        replies = task.sites.ask(logistic_gradient, sites, request, check=problem, least=least)
        if len(replies) < len(sites):
            raise _SiteLostError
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
        return logistic.fit_from_gradients(gradient_at, schema, n_rows, prevalence, penalty), curves
    except _SiteLostError:
        remaining = [site for site in sites if site not in task.sites.lost]
        return fit_together(task, remaining, schema, prevalence)
