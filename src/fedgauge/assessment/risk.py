"""Evaluating a risk model's scores."""

import math

from scipy import special

from fedgauge.assessment.evaluation import FEWEST_CASES
from fedgauge.errors import InputError
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.risk import baselines, ofa
from fedgauge.estimators.risk.auto import AdjustedScores, auto_estimates
from fedgauge.estimators.risk.profile import site_profile
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.metrics.definitions import RISK_METRICS, measure
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ALL, RiskScores, Rows

_FEWEST_EVENTS = 5


class RiskEvaluation:
    def __init__(
        self,
        scores: RiskScores,
        summary: RiskSummary,
        prior: FloatArray | None = None,
        site: str | None = None,
        min_cell: int = 1,
    ) -> None:
        if prior is not None and not 0 < prior[1] < 1:
            raise InputError(
                "The class prior leaves only one outcome, so there is nothing to tell apart."
            )
        self.scores, self.summary, self.site, self.min_cell = scores, summary, site, min_cell
        self.prevalence = None if prior is None else float(prior[1])
        self.effects = summary.effects_for(site)
        self.adjusted = AdjustedScores.of(scores, self.effects)

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        prevalence = self.prevalence if rows is ALL else None
        return auto_estimates(self.adjusted.cases(rows), self.effects, prevalence, audit)

    def published(self) -> list[Estimate]:
        scores, summary = self.scores, self.summary

        def comparable(values: dict[str, float]) -> dict[str, float]:
            return values if scores.threshold == summary.threshold else {"auc": values["auc"]}

        others = [comparable(v) for name, v in summary.measured.items() if name != self.site]
        profile = site_profile(scores.covariates, summary.encoder, min(self.min_cell, scores.n))
        p_pred = float(special.expit(scores.raw.astype(float)).mean())
        prevalence = self.prevalence or scores.risk.mean()
        factors = ofa.Factors.of(profile, summary.profiles, scores.n, prevalence, p_pred)
        eta_from = "the stated prevalence" if self.prevalence else "the model's mean risk"
        points = ofa.without(summary.points, self.site)
        return [
            *ofa.ofa_estimates(factors, points, summary.federation_auc, eta_from),
            *baselines.concordance_estimates(scores),
            *baselines.site_mean_estimates(others),
            *baselines.source_estimates(comparable(summary.validation)),
        ]

    def measure(self, rows: Rows, labels: IntArray) -> dict[str, dict[str, float]]:
        return {GLOBAL: measure(RISK_METRICS, self.scores.decisions().cases(rows), labels)}

    def too_few(self, n: int, auto: dict[str, Estimate]) -> str | None:
        prevalence = auto["prevalence"].estimate
        rarer = max(min(prevalence, 1 - prevalence), 1e-6)
        if n >= (needed := max(FEWEST_CASES, math.ceil(_FEWEST_EVENTS / rarer))):
            return None
        return (
            f"There are too few patients to say anything: {n}, of whom about {n * prevalence:.0f} "
            f"are expected to have the outcome. Collect at least {needed:,}, and ideally several "
            "hundred."
        )

    def label_worth(self, metric: str) -> float:
        statistic = next(m.statistic for m in RISK_METRICS if m.name == metric)
        return statistic(self.adjusted.sample(self.scores.risk)).size / self.scores.n

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        return self.scores.risk[labels >= 0], labels[labels >= 0]

    def prior_advice(self, auto: dict[str, Estimate]) -> str:
        return (
            "Stating how common the outcome is here (--prevalence) would narrow the intervals of "
            "PPV and NPV."
        )
