"""Building a release's card and summary, for a federation and for a table of scores alike.

A federation gathers the aggregates from its sites, and `from_scores.py` computes them from one
table. Both choose their columns with `agree_schema`, and both end here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.site_evidence import FederationMoments
from fedgauge.messages import Message
from fedgauge.metrics.auc import auc_variance
from fedgauge.metrics.minimums import Minimum, stored_minimum
from fedgauge.metrics.sample_sizes import MIN_RELEASE_EVENTS, MIN_RELEASE_PATIENTS
from fedgauge.outcomes.base import OutcomeType
from fedgauge.parameters.study import Study
from fedgauge.records import FloatArray
from fedgauge.release.model_card import ModelCard, ModelKind, SiteRecord

NEARLY_NONE = 0.1
"""A decision is hardly ever made if it is made for under this share of those who need it."""

ERRORS_ABOVE_CHANCE = 1.645
"""A model must beat chance by so many standard errors, which one useless model in twenty does."""

LEAST_SPREAD = 0.1
"""Risks are nearly constant if their log odds have a smaller standard deviation than this.

It is a judgement. Such risks could be right only for a model whose AUC is under 0.53.
"""


@dataclass(frozen=True)
class ValidationData:
    """What the validation patients showed of a risk model.

    Attributes
    ----------
    n, events : int
        The number of patients, and of those who had the outcome.
    auc : float
    flagged : float
        The share of them whom the model flags at its threshold, or NaN if that is not known.
    calibration : Calibration
    centre : float
        The patients' mean calibrated log odds.
    auc_noise : float
        The variance that disclosure control added to `auc`.
    spread : float
        The standard deviation of the patients' log odds, or NaN if that is not known.
    """

    n: int
    events: int
    auc: float
    flagged: float
    calibration: Calibration
    centre: float
    auc_noise: float = 0.0
    spread: float = math.nan

    def objections(self, min_cell: int) -> list[Message]:
        """The reasons why these data cannot support a verdict without labels."""
        prevalence = self.events / max(self.n, 1)
        too_few = too_few_to_release(self.n, self.events, min_cell)
        return [
            *(too_few or self._no_ranking() or self._constant_risks()),
            *one_decision(self.flagged, prevalence, "validation patients"),
        ]

    def _no_ranking(self) -> list[Message]:
        if not self.auc <= 0.5 + ERRORS_ABOVE_CHANCE * self._auc_error(0.5):
            return []
        text = (
            f"On its validation data the model has an AUC of {self.auc:.2f}. With {self.events:,} "
            "events, that is no better than chance."
        )
        return [Message("no_ranking", text)]

    def _constant_risks(self) -> list[Message]:
        if not self.spread < LEAST_SPREAD:
            return []
        text = (
            "The model gives nearly the same risk to all its validation patients: about "
            f"{special.expit(self.centre):.1%}. That needs no model."
        )
        return [Message("no_better_than_constant", text)]

    def _auc_error(self, auc: float) -> float:
        events = min(max(self.events, 1), self.n - 1)
        return math.sqrt(auc_variance(auc, events, self.n - events) + self.auc_noise)

    def with_moments(self, moments: FloatArray) -> FederationMoments:
        """Add the uncertainty of the validation figures to the source's information matrix."""
        calibration = self.calibration
        at_centre = np.array([1, (self.centre - calibration.intercept) / calibration.slope])
        usual_auc = np.clip(np.nan_to_num(self.auc, nan=0.5), 0.5, 0.95)
        return FederationMoments(
            moments=moments,
            centre=self.centre,
            auc_error=self._auc_error(usual_auc),
            level_error=math.sqrt(at_centre @ calibration.covariance @ at_centre),
            slope_error=min(math.sqrt(calibration.covariance[1, 1]) / calibration.slope, 1.0),
        )


def one_decision(flagged: float, prevalence: float, cases: str) -> list[Message]:
    """Say so if the share `flagged` of some `cases`, named in words, is nearly all or none."""
    if flagged < NEARLY_NONE * prevalence:
        who = "almost no one"
    elif 1 - flagged < NEARLY_NONE * (1 - prevalence):
        who = "nearly everyone"
    else:
        return []
    text = f"At its threshold the model flags {who}: {flagged:.1%} of its {cases}."
    return [Message("no_better_than_constant", f"{text} That needs no model.")]


def too_few_to_release(n: int, events: int, min_cell: int) -> list[Message]:
    """Say so if `n` validation patients, with so many `events`, are too few to calibrate on."""
    of_each = max(MIN_RELEASE_EVENTS, min_cell)
    if n >= MIN_RELEASE_PATIENTS and min(events, n - events) >= of_each:
        return []
    text = (
        f"The validation data have too few patients: {n}. A release needs both outcomes: "
        f"{MIN_RELEASE_PATIENTS} patients, with {of_each} of each."
    )
    return [Message("small_validation", text)]


def build_card(
    study: Study,
    model_kind: ModelKind,
    outcome: OutcomeType,
    minimum: Minimum,
    sites: list[SiteRecord],
    objections: Sequence[Message],
    **description: Any,
) -> ModelCard:
    """Make a model card. `description` holds its other fields, such as `task` and `model`."""
    return ModelCard(
        model_kind=model_kind,
        outcome_type=outcome.name,
        seed=study.seed,
        simulated=study.simulated,
        min_cell=study.min_cell,
        purpose=study.purpose,
        minimum=stored_minimum(minimum, outcome.metrics),
        positive_class=outcome.disease,
        sites=sites,
        objections=[(objection.code, objection.text) for objection in objections],
        **description,
    )
