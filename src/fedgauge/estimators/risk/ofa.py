"""The Out-of-Federation Applicability predictor (Cacciatore, Di Cosmo, Frontoni, Bernardini).

OFA condenses a site's differences from the federation into one number (Eq. 1):

    X = (η / n) · D_miss · D_feat · D_AE · p_pred

It regresses the AUC on X over labelled outside sites (Eq. 2), and reads a new site's AUC from that
line. docs/methods.md lists where the paper needed interpreting.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.estimators.regression import Line, fit_line
from fedgauge.estimators.results import Estimate
from fedgauge.records import FloatArray, Floats, Number, Record

# The factors that each variant multiplies with η / n.
VARIANTS = {
    "ofa": ("d_miss", "d_feat", "d_ae", "p_pred"),
    "ofa_l1": ("d_miss", "d_feat", "p_pred"),
    "ofa_ae": ("d_miss", "d_ae", "p_pred"),
}
LEAST_SITES = 4  # no line is fitted to fewer labelled outside sites
# The paper discards a line whose r² is below the first, or whose p-value is above the second.
LEAST_R2 = 0.6
MOST_P = 0.05


@declares(
    "Each column's share of missing values and rounded upper quartile, and the mean of the "
    "autoencoder's code."
)
class Profile(Record):
    """A summary of one site's predictors, on the federation's [0, 1] scale.

    Attributes
    ----------
    missing : ndarray of shape (n_columns,)
        The proportion of missing values in each column.
    upper_quartiles : ndarray of shape (n_inputs,)
        Each input's 75th percentile, or NaN if too few of its values were observed.
    centroid : ndarray of shape (n_latent,)
        The patients' mean position in the autoencoder's latent space.
    """

    missing: Floats
    upper_quartiles: Floats
    centroid: Floats


@declares(
    "A site's size, its ratio of non-events to events, and its distances from the federation.",
    no_small_cell("n"),
)
class Factors(Record):
    """One site's factors in Eq. 1.

    Attributes
    ----------
    n : int
        The number of patients.
    eta : float
        The ratio of negative to positive patients, or NaN if the site has only one class.
    d_miss, d_feat, d_ae : float
        The mean L1 distance from the federation's sites, in the three fields of `Profile`.
    p_pred : float
        The mean predicted probability, before calibration.
    """

    n: int
    eta: Number
    d_miss: float
    d_feat: float
    d_ae: float
    p_pred: float

    @classmethod
    def of(
        cls, site: Profile, federation: Sequence[Profile], n: int, prevalence: float, p_pred: float
    ) -> Self:
        """Compare the profile of a `site` of `n` patients with that of each `federation` site."""
        return cls(
            n=n,
            eta=(1 - prevalence) / prevalence if 0 < prevalence < 1 else math.nan,
            d_miss=_mean_distance(site.missing, [p.missing for p in federation]),
            d_feat=_mean_distance(site.upper_quartiles, [p.upper_quartiles for p in federation]),
            d_ae=_mean_distance(site.centroid, [p.centroid for p in federation]),
            p_pred=p_pred,
        )

    def x(self, terms: Sequence[str]) -> float:
        """Return X: η / n times the factors that `terms` names."""
        return self.eta / self.n * math.prod(float(getattr(self, term)) for term in terms)


def _mean_distance(vector: FloatArray, others: Sequence[FloatArray]) -> float:
    """Return the mean L1 distance from `vector` to `others`, skipping coordinates that are NaN."""
    differences = [vector - other for other in others]
    return float(np.nansum(np.abs(differences), axis=1).mean())


@declares("A labelled site's AUC.")
class Point(Record):
    """One observation for the line: a labelled outside site's factors, and its measured AUC."""

    factors: Factors
    auc: float


class OfaLine(Record):
    """The regression of AUC on X, for one variant.

    Attributes
    ----------
    line : Line
    terms : list of str
        The factors in X.
    left_out : list of str
        The variant's other factors, which were zero at every site.
    """

    line: Line
    terms: list[str]
    left_out: list[str]

    def predict(self, factors: Factors) -> float:
        """Return the line's AUC for a site. It is not clipped to [0, 1]."""
        return self.line.slope * factors.x(self.terms) + self.line.bias


def fit_ofa_line(points: Sequence[Point], terms: Sequence[str]) -> OfaLine:
    """Regress the AUC on X over labelled outside sites (Eq. 2).

    `terms` is one of `VARIANTS`' values. A factor that is zero at every site would make X constant,
    so it is left out. If no line can be fitted, the result's `line.problem` says why.
    """
    if len(points) < LEAST_SITES:
        problem = (
            f"it needs {LEAST_SITES} other labelled outside sites that are large enough, "
            f"and has {len(points)}"
        )
        line = Line(points=len(points), problem=problem)
        return OfaLine(line=line, terms=list(terms), left_out=[])
    kept = [term for term in terms if any(getattr(point.factors, term) != 0 for point in points)]
    line = fit_line(
        np.array([point.factors.x(kept) for point in points]),
        np.array([point.auc for point in points]),
        flat_x="X is the same at every site",
        flat_y="the AUC is the same at every site",
    )
    return OfaLine(line=line, terms=kept, left_out=[term for term in terms if term not in kept])


def oss(r2: float, predicted: float, federation_auc: float) -> float:
    """Return the paper's OSS (Eq. 3) as a fraction, from the line's r² and two AUCs.

    The paper calls 0.5 or more safe. Sites where the model fails can pass, so no verdict uses it.
    """
    return r2 * (1 - abs(predicted - federation_auc))


def ofa_estimates(
    factors: Factors, others: Sequence[Point], federation_auc: float, eta_from: str
) -> list[Estimate]:
    """Estimate one site's AUC with each variant, from a line fitted on other sites.

    Parameters
    ----------
    factors : Factors
        The site's factors in Eq. 1.
    others : sequence of Point
        The labelled outside sites, without this one.
    federation_auc : float
        The federation's validation AUC, for OSS (Eq. 3).
    eta_from : str
        The source of the site's prevalence, for the note.

    Returns
    -------
    list of Estimate
        One for each of `VARIANTS`. An undefined estimate is NaN, with a note.

    References
    ----------
    Cacciatore, Di Cosmo, Frontoni and Bernardini, Eqs. 1 to 3.
    """
    rows = []
    for name, terms in VARIANTS.items():
        row = Estimate(estimator=name, metric="auc")
        fit = fit_ofa_line(others, terms)
        if fit.line.problem:
            row = row.noting(no_line=f"no line: {fit.line.problem}")
        elif math.isnan(factors.eta):
            row = row.noting(one_class="the site has one class, so η is undefined")
        else:
            row = _with_prediction(row, fit, factors, federation_auc)
            row = row.noting(eta_source=f"η from {eta_from}")
        rows.append(row)
    return rows


def _with_prediction(
    row: Estimate, fit: OfaLine, factors: Factors, federation_auc: float
) -> Estimate:
    line = fit.line
    unclipped = fit.predict(factors)
    predicted = min(max(unclipped, 0.0), 1.0)
    figures = {"estimate": predicted, "r2": line.r2, "oss": oss(line.r2, predicted, federation_auc)}
    row = row.model_copy(update=figures)
    if line.r2 < LEAST_R2 or line.p > MOST_P:
        quality = f"r² {line.r2:.2f}, p {line.p:.2g}"
        row = row.noting(weak_fit=f"the paper would discard this line ({quality})")
    if unclipped != predicted:
        row = row.noting(clipped=f"the line gives {unclipped:.2f}, which no AUC can be")
    if fit.left_out:
        reasons = [f"{term} is zero at every site and is left out" for term in fit.left_out]
        row = row.noting(zero_factor="; ".join(reasons))
    return row


def without(points: Mapping[str, Point], site: str | None) -> list[Point]:
    """Return the points of every site but the named one, so that no site is in its own line."""
    return [point for name, point in points.items() if name != site]
