"""`auto` for tables: what the risks lead one to expect, corrected by what other sites taught."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from fedgauge.estimators.audit import audited
from fedgauge.estimators.influence import Reading, auc_reading, mean_reading, recall_reading
from fedgauge.estimators.intervals import four_bounds
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.metrics import METRICS, shares_at_threshold
from fedgauge.estimators.risk.site_evidence import SiteEffects
from fedgauge.records import BoolArray, FloatArray, IntArray

NO_OUTSIDE_SITES = (
    "no labelled outside site to learn from, so intervals are wide and rest on assumptions"
)
_THREE_POINTS = np.array([-1.22, 0, 1.22])  # equally weighted, they have a mean of 0 and an sd of 1
_STATED_ERROR = 0.1  # how far, in log odds, a stated prevalence is taken to be off
_FEW_SITES = 5


@dataclass(frozen=True)
class Patients:
    """One site's unlabelled patients, as the model sees them."""

    log_odds: FloatArray  # calibrated on the federation's validation rows
    missed: FloatArray  # what `SiteEffects.weights` add to them
    flagged: BoolArray

    def rows(self, rows: IntArray) -> "Patients":
        return Patients(self.log_odds[rows], self.missed[rows], self.flagged[rows])


def auto_estimates(
    patients: Patients,
    effects: SiteEffects,
    prevalence: float | None = None,
    audit: IntArray | None = None,
) -> list[Estimate]:
    """AUC, the shares at the threshold, and prevalence.

    `audit` holds the labels of a random sample of the patients, and -1 for the others.
    """
    order = np.argsort(patients.log_odds)
    patients = patients.rows(order)
    risks = _site_risks(patients, effects, prevalence)
    rows = [
        _auc(patients, effects, risks, prevalence),
        *_shares(patients, effects, prevalence, risks),
    ]
    rows = [
        row.noting(
            _caution(effects),
            "at the stated prevalence" if prevalence and row.metric != "auc" else "",
        )
        for row in rows
    ]
    if audit is not None and (audit >= 0).any():
        sample = np.flatnonzero(audit[order] >= 0)
        drawn = patients.rows(sample)
        measured = readings(drawn, audit[order][sample].astype(float))
        on_sample, on_all = readings(drawn, risks[sample]), readings(patients, risks)
        rows = [audited(r, measured[r.metric], on_sample[r.metric], on_all[r.metric]) for r in rows]
    by_metric = {row.metric: row for row in (*rows, _flagged(patients.flagged))}
    return [by_metric[metric] for metric in (*METRICS, "prevalence")]


def readings(patients: Patients, outcomes: FloatArray) -> dict[str, Reading]:
    return {
        "auc": auc_reading(patients.log_odds, outcomes),
        **_share_readings(patients.flagged, outcomes),
    }


def _share_readings(flagged: BoolArray, outcomes: FloatArray) -> dict[str, Reading]:
    return {
        "sensitivity": recall_reading(outcomes, flagged),
        "specificity": recall_reading(1 - outcomes, ~flagged),
        "ppv": mean_reading(outcomes, flagged),
        "npv": mean_reading(1 - outcomes, ~flagged),
        "prevalence": mean_reading(outcomes),
    }


def _caution(effects: SiteEffects) -> str:
    if effects.sites >= _FEW_SITES:
        return ""
    return (
        f"learnt from only {effects.sites} labelled outside sites"
        if effects.sites
        else NO_OUTSIDE_SITES
    )


def _auc(
    patients: Patients, effects: SiteEffects, risks: FloatArray, prevalence: float | None
) -> Estimate:
    """What the model missed enters to first order, as it did in the other sites' residuals."""
    own = special.expit(patients.log_odds)
    expected = auc_reading(patients.log_odds, own)
    if expected.swing is None:
        return Estimate(estimator="auto", metric="auc", note="AUC needs at least two patients")
    tied = patients.log_odds[0] == patients.log_odds[-1]  # then the AUC is one half, come what may
    missed = expected.swing @ (own * (1 - own) * patients.missed)
    value = 0.5 if tied else float(np.clip(expected.value + missed + effects.auc.mean, 0, 1))
    between = 0.0 if tied else effects.auc.variance
    levels = _THREE_POINTS * math.sqrt(0 if prevalence else effects.level.variance)
    shares = special.expit(special.logit(np.clip(risks.mean(), 1e-9, 1 - 1e-9)) + levels)
    assumed = own.mean()  # the noise grows as the rarer outcome, whose share is unsure, gets rarer
    noise = expected.noise * np.mean(assumed * (1 - assumed) / (shares * (1 - shares)))
    bounds = four_bounds(value, between + noise, effects.auc.variance + expected.case_mix)
    return Estimate.model_validate({"estimator": "auto", "metric": "auc", **bounds})


def _site_risks(
    patients: Patients,
    effects: SiteEffects,
    prevalence: float | None,
    level: float = 0,
    slope: float = 0,
) -> FloatArray:
    """The risks to expect at an outside site, moved by so many standard deviations."""
    steeper = effects.slope.mean + slope * math.sqrt(effects.slope.variance)
    log_odds = patients.log_odds + patients.missed + steeper * (patients.log_odds - effects.centre)
    if prevalence is None:
        shift = effects.level.mean + level * math.sqrt(effects.level.variance)
    else:
        wanted = special.expit(special.logit(prevalence) + level * _STATED_ERROR)
        some = log_odds[:: len(log_odds) // 50_000 + 1]  # they are sorted, so these stand for all
        shift = optimize.brentq(lambda a: special.expit(some + a).mean() - wanted, -200, 200)
    return np.asarray(special.expit(log_odds + shift))


def _shares(
    patients: Patients, effects: SiteEffects, prevalence: float | None, risks: FloatArray
) -> list[Estimate]:
    """The error between sites is how far each share moves when the level and the slope do."""

    def moved(**by: float) -> dict[str, float]:
        shifted = _site_risks(patients, effects, prevalence, **by)
        return {"prevalence": shifted.mean(), **shares_at_threshold(patients.flagged, shifted)}

    pairs = [(moved(level=1), moved(level=-1)), (moved(slope=1), moved(slope=-1))]
    rows = []
    for metric, expected in _share_readings(patients.flagged, risks).items():
        between = sum(((up[metric] - down[metric]) / 2) ** 2 for up, down in pairs)
        floor = (0.5 / (expected.size + 1)) ** 2  # a share of 0 or 1 here need not stay so
        bounds = four_bounds(
            expected.value, between + expected.noise, between + expected.case_mix + floor
        )
        note = "it would be a share of no patients" if math.isnan(expected.value) else ""
        rows.append(
            Estimate.model_validate({"estimator": "auto", "metric": metric, "note": note, **bounds})
        )
    return rows


def _flagged(flagged: BoolArray) -> Estimate:
    """This needs no label: on these patients it is known."""
    share, n = float(flagged.mean()), len(flagged)
    bounds = four_bounds(share, 0, share * (1 - share) / n + (0.5 / n) ** 2)
    return Estimate.model_validate({"estimator": "auto", "metric": "flagged", **bounds})
