"""Evaluating a risk model's scores."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.evaluation import FEWEST_CASES, Basis, Requirement
from fedgauge.errors import InputError
from fedgauge.estimators.intervals import Z
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.estimators.risk import baselines, ofa
from fedgauge.estimators.risk.auto import AdjustedScores, auto_estimates, site_risks
from fedgauge.estimators.risk.profile import site_profile
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.messages import Message
from fedgauge.metrics.definitions import AUC, RISK_METRICS
from fedgauge.metrics.forecasts import Forecasts
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import ALL, RiskScores, Rows

_FEWEST_EVENTS = 5
_PRIOR_GAPS = 0.5, 1.2  # in log odds: the least that is remarked on, and one that always is


class RiskEvaluation:
    def __init__(
        self,
        scores: RiskScores,
        summary: RiskSummary,
        prior: FloatArray | None = None,
        site: str | None = None,
        min_cell: int = 1,
        threshold_is_stated: bool = False,
    ) -> None:
        if prior is not None and not 0 < prior[1] < 1:
            raise InputError(
                "The class prior leaves only one outcome, so there is nothing to tell apart."
            )
        self.scores, self.summary, self.site, self.min_cell = scores, summary, site, min_cell
        self.prevalence = None if prior is None else float(prior[1])
        self.metrics, self.decisions = RISK_METRICS, {GLOBAL: scores.decisions()}
        self.threshold_is_stated = threshold_is_stated
        lacking = summary.score_column and np.isnan(scores.covariates.values).all(axis=0).any()
        usable = summary.without_sums_of_predictors() if lacking else summary
        self.effects = effects = usable.effects_for(site)
        self.adjusted = AdjustedScores.of(summary.as_released(scores), effects)
        if (
            local := summary.recalibration
        ):  # its fit is this site's level and slope, as far as known
            level = local.level + local.slope * (effects.centre - local.centre)
            means = {"level": level, "slope": local.slope}
            moved = {
                k: getattr(effects, k).model_copy(update={"mean": v}) for k, v in means.items()
            }
            self.effects, missed = effects.model_copy(update=moved), self.adjusted.missed
            missed = missed - np.average(missed, weights=scores.risk * (1 - scores.risk) + 1e-12)
            self.adjusted = replace(self.adjusted, missed=missed, flagged=scores.flagged)

    def auto(self, rows: Rows, audit: IntArray | None) -> list[Estimate]:
        prevalence = self.prevalence if rows is ALL else None
        return auto_estimates(self.adjusted.cases(rows), self.effects, prevalence, audit)

    def published(self) -> list[Estimate]:
        scores, summary = self.scores, self.summary
        same = scores.threshold == summary.threshold and not summary.recalibration

        def comparable(values: dict[str, float]) -> dict[str, float]:
            return values if same else {"auc": values["auc"]}

        others = [comparable(v) for name, v in summary.measured.items() if name != self.site]
        return [
            *(self._ofa() if summary.encoder else ()),
            *baselines.concordance_estimates(scores),
            *baselines.site_mean_estimates(others),
            *baselines.source_estimates(comparable(summary.validation)),
        ]

    def _ofa(self) -> list[Estimate]:
        scores, summary = self.scores, self.summary
        profile = site_profile(scores.covariates, summary.encoder, min(self.min_cell, scores.n))
        p_pred = float(special.expit(scores.raw.astype(float)).mean())
        prevalence = self.prevalence or scores.risk.mean()
        factors = ofa.Factors.of(profile, summary.profiles, scores.n, prevalence, p_pred)
        eta_from = "the stated prevalence" if self.prevalence else "the model's mean risk"
        points = ofa.without(summary.points, self.site)
        return ofa.ofa_estimates(factors, points, summary.federation_auc, eta_from)

    def too_few(self, basis: Basis) -> Message | None:
        n, prevalence, known = basis.n, basis.best["prevalence"].estimate, basis.known
        if len(known) >= FEWEST_CASES and known.min() == known.max():
            who = "Every one" if known[0] else "None"
            return Message(
                "one_outcome",
                f"{who} of the {len(known):,} labelled patients had the outcome, so nothing shows "
                "whether the model tells patients apart. Check the outcome column. If it is right, "
                "more cases are needed, with both outcomes among them.",
            )
        rarer = max(min(prevalence, 1 - prevalence), 1 / max(n, 1000))
        if n >= (needed := max(FEWEST_CASES, math.ceil(_FEWEST_EVENTS / rarer - 1e-9))):
            return None
        events = f"about {n * prevalence:.0f} are expected to have"
        events = f"{known.sum()} had" if basis.complete else events
        needed = needed if 0 < prevalence < 1 else FEWEST_CASES
        return Message(
            "too_few_cases",
            f"There are too few patients to say anything: {n}, of whom {events} the outcome. "
            f"Collect at least {needed:,}, and ideally several hundred.",
        )

    def rivals(self, basis: Basis, minimum: Mapping[str, float]) -> Iterator[Requirement | Message]:
        yield Requirement(AUC, 0.5, "giving every patient the same risk")
        flagged, threshold = basis.best["flagged"].estimate, self.scores.threshold
        if flagged in (0, 1) and (self.threshold_is_stated or set(minimum) - {"auc"}):
            who = "everyone" if flagged else "no one"
            text = f"At a threshold of {threshold:.1%} the model flags {who}, which needs no model."
            yield Message("no_better_than_constant", text)
        elif self.threshold_is_stated:  # these two are the same as beating either in net benefit
            ppv, npv = (next(m for m in self.metrics if m.name == name) for name in ("ppv", "npv"))
            yield Requirement(ppv, threshold, "treating no one, in net benefit", "no_net_benefit")
            yield Requirement(
                npv, 1 - threshold, "treating everyone, in net benefit", "no_net_benefit"
            )

    def doubt(self, basis: Basis) -> None:
        return None

    def remarks(self, basis: Basis) -> Iterator[Message]:
        if self.threshold_is_stated:
            yield self._net_benefit(basis.best)
        if not (self.effects.sites or basis.complete):
            text = "This release was never tested at an outside site, so its intervals are wide."
            yield Message("no_outside_sites", text)
        if self.prevalence is None and not len(basis.known):
            how = "Stating how common the outcome is here (--prevalence)"
            yield Message("state_prior", f"{how} would narrow the intervals of PPV and NPV.")

    def _net_benefit(self, best: Mapping[str, Estimate]) -> Message:
        """Vickers and Elkin (2006): true positives, less false ones at the threshold's odds."""
        threshold, flagged = self.scores.threshold, best["flagged"].estimate

        def per_thousand(treated: float, precision: float) -> int:
            return (
                round(1000 * treated * (precision - threshold) / (1 - threshold)) if treated else 0
            )

        own = per_thousand(flagged, best["ppv"].estimate)
        everyone = per_thousand(1, best["prevalence"].estimate)
        return Message(
            "net_benefit",
            f"At a threshold of {threshold:.1%}, the net benefit for 1,000 patients is {own:,} "
            f"with the model, {everyone:,} from treating all, and 0 from treating none.",
        )

    def checks(self, auto: Mapping[str, Estimate]) -> Iterator[Check]:
        if self.prevalence is None:
            return
        mean, level = float(self.scores.risk.mean()), self.effects.level
        gap = abs(special.logit(self.prevalence) - special.logit(mean))
        usual = abs(level.mean) + 2 * math.sqrt(level.variance)  # between sites
        if gap > min(max(usual, _PRIOR_GAPS[0]), _PRIOR_GAPS[1]):
            message = (
                f"The stated prevalence of {self.prevalence:.1%} is far from the model's mean risk "
                f"here, {mean:.1%}. Either that figure is wrong, or the risks are miscalibrated at "
                "this site. PPV and NPV rest on the stated figure."
            )
            yield Check(kind="prior", severity="caution", message=message)

    def label_worth(self, metric: str) -> float:
        statistic = next(m.statistic for m in RISK_METRICS if m.name == metric)
        return statistic(self.adjusted.sample(self.scores.risk)).size / self.scores.n

    def risks(self) -> Forecasts:
        return Forecasts(self.scores.log_odds, self.scores.threshold)

    def outcomes(self, labels: IntArray) -> IntArray:
        return labels

    def expected_outcomes(self) -> list[FloatArray]:
        return [site_risks(self.adjusted, self.effects, self.prevalence, z) for z in (0, -Z, Z)]

    def elsewhere(self, metric: str) -> list[float]:
        known = [name for name in self.summary.measured if name != self.site]
        sites = [self.summary.evidence[name] for name in known if name in self.summary.evidence]
        values = [site.calibration[metric] for site in sites if metric in site.calibration]
        return [] if self.summary.recalibration else values

    def probabilities(self) -> FloatArray:
        return np.column_stack([1 - self.scores.risk, self.scores.risk])

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        return self.scores.risk[labels >= 0], labels[labels >= 0]
