"""The Out-of-Federation Applicability predictor (Cacciatore, Di Cosmo, Frontoni, Bernardini)."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from fedgauge.estimators.regression import Line, fit_line
from fedgauge.estimators.results import Estimate
from fedgauge.records import Floats, Number, Record

VARIANTS = {
    "ofa": ("d_miss", "d_feat", "d_ae", "p_pred"),
    "ofa_l1": ("d_miss", "d_feat", "p_pred"),
    "ofa_ae": ("d_miss", "d_ae", "p_pred"),
}
LEAST_SITES = 4
LEAST_R2, MOST_P = 0.6, 0.05


class Profile(Record):
    """What a site's predictors look like, on the federation's [0, 1] scale."""

    missing: Floats  # by column
    upper_quartiles: Floats  # by input; NaN where too few values were observed
    centroid: Floats  # in the autoencoder's latent space


class Factors(Record):
    """One site's terms of Eq. 1."""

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
        def distance(field: str) -> float:
            gaps = [getattr(site, field) - getattr(other, field) for other in federation]
            return float(np.nansum(np.abs(gaps), axis=1).mean())

        return cls(
            n=n,
            eta=(1 - prevalence) / prevalence if 0 < prevalence < 1 else math.nan,
            d_miss=distance("missing"),
            d_feat=distance("upper_quartiles"),
            d_ae=distance("centroid"),
            p_pred=p_pred,
        )

    def x(self, terms: Sequence[str]) -> float:
        return self.eta / self.n * math.prod(float(getattr(self, term)) for term in terms)


class Point(Record):
    """A labelled outside site that the line is fitted on."""

    factors: Factors
    auc: float


class OfaLine(Record):
    line: Line
    terms: list[str]
    left_out: list[str]

    def predict(self, factors: Factors) -> float:
        return self.line.slope * factors.x(self.terms) + self.line.bias


def fit_ofa_line(points: Sequence[Point], terms: Sequence[str]) -> OfaLine:
    """Eq. 2. A factor that is zero at every site would make X constant, so it is left out."""
    if len(points) < LEAST_SITES:
        problem = f"it needs {LEAST_SITES} other labelled outside sites that are large enough"
        line = Line(points=len(points), problem=f"{problem}, and has {len(points)}")
        return OfaLine(line=line, terms=list(terms), left_out=[])
    kept = [term for term in terms if any(getattr(point.factors, term) for point in points)]
    line = fit_line(
        np.array([point.factors.x(kept) for point in points]),
        np.array([point.auc for point in points]),
        flat_x="X is the same at every site",
        flat_y="the AUC is the same at every site",
    )
    return OfaLine(line=line, terms=kept, left_out=[term for term in terms if term not in kept])


def oss(r2: float, predicted: float, federation_auc: float) -> float:
    """Eq. 3, as a fraction. It passes sites where the model fails, so no verdict rests on it."""
    return r2 * (1 - abs(predicted - federation_auc))


def ofa_estimates(
    factors: Factors, others: Sequence[Point], federation_auc: float, eta_from: str
) -> list[Estimate]:
    """Estimate one site's AUC with each variant, from a line fitted on other sites.

    Parameters
    ----------
    factors : Factors
        The site's terms of Eq. 1.
    others : sequence of Point
        Labelled outside sites, without this one.
    federation_auc : float
        For OSS (Eq. 3).
    eta_from : str
        Where the site's class ratio came from, for the note.

    References
    ----------
    Cacciatore, Di Cosmo, Frontoni and Bernardini, Eqs. 1 to 3.
    """
    rows = []
    for name, terms in VARIANTS.items():
        row, fit = Estimate(estimator=name, metric="auc"), fit_ofa_line(others, terms)
        if fit.line.problem:
            rows.append(row.noting(no_line=f"no line: {fit.line.problem}"))
        elif math.isnan(factors.eta):
            rows.append(row.noting(one_class="the site has one class, so η is undefined"))
        else:
            rows.append(
                _on_line(row, fit, factors, federation_auc).noting(eta_source=f"η from {eta_from}")
            )
    return rows


def _on_line(row: Estimate, fit: OfaLine, factors: Factors, federation_auc: float) -> Estimate:
    raw, line = fit.predict(factors), fit.line
    predicted = min(max(raw, 0.0), 1.0)
    figures = {"estimate": predicted, "r2": line.r2, "oss": oss(line.r2, predicted, federation_auc)}
    weak = bool(line.r2 < LEAST_R2 or line.p > MOST_P)
    return row.model_copy(update=figures).noting(
        weak_fit=f"the paper would discard this line (r² {line.r2:.2f}, p {line.p:.2g})" * weak,
        clipped=f"the line gives {raw:.2f}, which no AUC can be" * (raw != predicted),
        zero_factor="; ".join(f"{t} is zero at every site and is left out" for t in fit.left_out),
    )


def without(points: Mapping[str, Point], site: str | None) -> list[Point]:
    return [point for name, point in points.items() if name != site]
