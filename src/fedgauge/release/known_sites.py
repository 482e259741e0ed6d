"""A labelled site as a release knows it. `release` and `pool` both add sites in this form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.risk.ofa import Profile
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.metrics.registry import AUC, PREVALENCE
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import Json, Number, Record
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import ModelCard, SiteRecord
from fedgauge.scores import Covariates, RiskScores

WITH_NOISE = (
    "This release holds figures that carry noise, to hide each patient. They can differ by a few "
    "points from those of the exact data, and by more at a site with few events."
)
EXACT = (
    "This release holds exact figures. Someone who knows the other patients could work out one "
    "patient's outcome, so share it only as its hospitals have agreed."
)

MAX_FLATTERY = 0.02
"""How far missing outcomes or scores may plausibly have raised a metric that a release relies on.
It is a judgement."""


@declares("The model's metrics at the site, for a release.", no_small_cell("n", "n_labelled"))
class KnownSite(Record):
    """What one site adds to a release."""

    n: int
    n_labelled: int
    measured: dict[str, Number]
    evidence: SiteEvidence
    profile: Profile
    relations: Relations

    @classmethod
    def of(
        cls, scores: RiskScores, shared: SharedOutcomes, centre: float, min_cell: int
    ) -> Self | None:
        """Summarise a site, or return None if it is too small. `centre` is the release's."""
        known = shared.labels.known
        patients = shared.patients.cases(known)
        labelled = scores.cases(known)
        if patients.count < min_cell:
            return None
        # The noise would swamp a few events. Choosing by the noisy count would bias the release.
        mean_risk = labelled.calibrated_risk.mean()
        if shared.noise and patients.count * min(mean_risk, 1 - mean_risk) < MIN_EVENTS:
            return None

        classes = shared.classes[known]
        evidence = SiteEvidence.of(labelled, classes, patients, centre, min_cell, not shared.noise)
        for_level, for_ranking = map(shared.inflation, (PREVALENCE, AUC))
        changes = {
            "variance": rounded(evidence.variance * for_ranking).item(),
            "sensitivity": rounded(evidence.sensitivity),
            "offset_variances": rounded(evidence.offset_variances * [for_level, for_ranking], 2),
        }
        return cls(
            n=shared.patients.count,
            n_labelled=patients.count,
            measured=shared.values() if np.isfinite(evidence.residual) else {},
            evidence=evidence.model_copy(update=changes),
            profile=coarse_profile(scores.covariates),
            relations=Relations.of(scores.covariates, cases_per_cell(shared.patients, min_cell)),
        )


def with_caution(card: ModelCard, is_exact: bool) -> list[str]:
    """The card's cautions, once figures have been added that are exact, or that carry noise."""
    added = EXACT if is_exact else WITH_NOISE
    return list(dict.fromkeys([*card.cautions, added]))


def coarse_profile(covariates: Covariates) -> Profile:
    """For the data checks: the columns that a site lacks, and its rounded upper quartiles."""
    first_inputs = np.unique(covariates.column, return_index=True)[1]
    is_empty = np.isnan(covariates.values[:, first_inputs]).mean(axis=0) >= 0.9
    upper = pd.DataFrame(covariates.unit_scale(covariates.values)).quantile(0.75)
    return Profile(missing=is_empty, upper_quartiles=rounded(upper, 1), centroid=np.empty(0))


def with_known_sites(contents: ReleaseContents, sites: Mapping[str, KnownSite]) -> ReleaseContents:
    """Add sites to a release. A site that it knows under the same name is replaced."""
    card, summary = contents.card, contents.summary
    assert isinstance(summary, RiskSummary)
    measured = {name: site.measured for name, site in sites.items() if site.measured}
    records = [
        SiteRecord(
            name=name,
            federated=False,
            n=sites[name].n,
            n_measured=sites[name].n_labelled,
            measured=values,
        )
        for name, values in measured.items()
    ]
    changes: Json = {
        "evidence": summary.evidence | {name: site.evidence for name, site in sites.items()},
        "measured": {n: v for n, v in summary.measured.items() if n not in sites} | measured,
    }
    # The data checks learn from the sites too, unless they have a federation's own to go by.
    if card.from_scores and measured:
        relations = [summary.relations, *(sites[name].relations for name in measured)]
        changes["relations"] = Relations.pooled(list(filter(None, relations)))
        changes["profiles"] = [*summary.profiles, *(sites[name].profile for name in measured)]
    kept = [record for record in card.sites if record.federated or record.name not in sites]
    return replace(
        contents,
        card=card.model_copy(update={"sites": [*kept, *records]}),
        summary=summary.model_copy(update=changes),
    )
