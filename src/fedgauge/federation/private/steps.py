"""The four steps of a private study. Each gives the vector that a row adds to a noisy sum."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator
from scipy import special

from fedgauge.federation.private.mechanism import PrivateRequest, Rows, private_step
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models import logistic
from fedgauge.records import FloatArray, Floats, IntArray

INTERCEPT_INPUT = 0.5
"""The constant input of the intercept. A balanced yes-or-no input has this standard deviation."""


def _is_flat(values: FloatArray) -> FloatArray:
    """A matrix would be broadcast across the rows, and fit only a site with so many of them."""
    if values.ndim != 1:
        raise ValueError("it must be a list of numbers")
    return values


Vector = Annotated[Floats, AfterValidator(_is_flat)]


def _one_hot(cells: IntArray, n_cells: int) -> FloatArray:
    return (cells[:, None] == np.arange(n_cells)).astype(np.float64)


@private_step("query")
def count_patients(rows: Rows, request: PrivateRequest) -> FloatArray:
    """Count the patients whose outcome is unknown, those without the outcome, and those with it."""
    return _one_hot(rows.labels + 1, 3)


class ValuesRequest(PrivateRequest):
    """`edges` has, for each column, the increasing ends of a number's bins, or nothing."""

    agreed: TableSchema
    edges: list[Vector]


@private_step("train")
def count_values(rows: Rows, request: ValuesRequest) -> FloatArray:
    """Count the patients in each column's cells, with 1 / √(number of columns) for each patient.

    A number's cells are: at the first edge or below, in each bin, at the last edge or above, and
    missing. The others' cells are: each category, any other, and missing.
    """
    schema, parts = request.agreed, []
    for place, (column, edges) in enumerate(zip(schema.columns, request.edges, strict=True)):
        inputs = rows.features[:, schema.owner == place]
        if column.kind == "number":
            edges = edges.astype(np.float32)  # as the values are
            # Among edges that are out of order, a binary search would depend on the previous row.
            cells = (inputs[:, :1] > edges[:-1]).sum(axis=1) + (inputs[:, 0] >= edges[-1])
            n_cells = len(edges) + 2
        else:
            cells = np.where((inputs == 1).any(axis=1), inputs.argmax(axis=1), column.width)
            n_cells = column.width + 2
        parts.append(_one_hot(np.where(np.isnan(inputs[:, 0]), n_cells - 1, cells), n_cells))
    return np.hstack(parts) / np.sqrt(len(parts))


class ModelRequest(PrivateRequest):
    """Gives a logistic regression, and the schema that says what to put for a missing value."""

    agreed: TableSchema
    coefficients: Vector


class GradientRequest(ModelRequest):
    """Inputs are centred and scaled. A gradient that is longer than `bound` counts as that long."""

    centres: Vector
    scales: Vector
    bound: float


@private_step("train")
def sum_gradients(rows: Rows, request: GradientRequest) -> FloatArray:
    """Add up the gradients of the log loss, in units of the bound."""
    covariates = request.agreed.covariates(rows.features)
    risks = special.expit(logistic.margins(request.coefficients, covariates))
    residuals = np.where(rows.labels < 0, 0, risks - rows.labels)
    standardised = (covariates.scaled() - request.centres) / request.scales
    inputs = np.column_stack([np.full(len(risks), INTERCEPT_INPUT), standardised])
    return residuals[:, None] * inputs / request.bound


class HistogramRequest(ModelRequest):
    """`edges` cut the model's margins into bins. The first and the last bin have no outer end."""

    edges: Vector


@private_step("evaluate")
def count_scores(rows: Rows, request: HistogramRequest) -> FloatArray:
    """Count the patients without the outcome in each bin of the margin, and then those with it."""
    margins = logistic.margins(request.coefficients, request.agreed.covariates(rows.features))
    bins = (margins[:, None] >= request.edges).sum(axis=1)
    n_bins = len(request.edges) + 1
    return _one_hot(np.where(rows.labels < 0, -1, rows.labels * n_bins + bins), 2 * n_bins)
