"""A new release that has a network's hospitals as known sites."""

import logging
from collections.abc import Sequence
from pathlib import Path

from fedgauge.assessment.network.summary import Summary
from fedgauge.assessment.network.terms import model_id
from fedgauge.assessment.sites import site_key
from fedgauge.errors import InputError, listing
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.plans.options import Plan
from fedgauge.records import plain
from fedgauge.release.derived import derived_release
from fedgauge.release.findings import FindingsSchema, NoSummary
from fedgauge.release.folder import SCHEMA, SOURCE, Release, ReleaseContents
from fedgauge.release.known_sites import with_caution, with_known_sites
from fedgauge.release.loading import open_predictor

logger = logging.getLogger(__name__)


def release_with(path: Path, summaries: Sequence[Summary]) -> ReleaseContents:
    """Add the hospitals that made these summaries to the release in the folder `path`."""
    release = Release.open(path)
    knows_sites = release.card.findings or "evidence" in release.document(SOURCE)
    if not knows_sites or release.card.parent:
        kind = (
            "was recalibrated for one site"
            if release.card.parent
            else "is for images, classes or early warning"
        )
        raise InputError(f"{path}: {kind}, so it cannot learn of sites. Leave --release out.")
    if summaries[0].terms["model"] != model_id(release):
        raise InputError(
            f"{path}: the summaries were not made with this release. Have each hospital run "
            f"fedgauge summarise with it, or leave --release out."
        )
    if not any(model.known for each in summaries for model in each.models.values()):
        raise InputError(
            "No hospital has enough sound outcomes to teach a release. Leave --release out."
        )
    if not release.card.findings:
        return _of_one(release, next(iter(summaries[0].models)), summaries)
    findings = [_of_one(each, name, summaries) for name, each in release.findings().items()]
    cautions = dict.fromkeys(text for each in findings for text in each.card.cautions)
    card = release.card.model_copy(update={"cautions": list(cautions)})
    return ReleaseContents(card, release.read(FindingsSchema, SCHEMA), NoSummary(), {}, findings)


def _of_one(release: Release, model: str, summaries: Sequence[Summary]) -> ReleaseContents:
    source = open_predictor(release, None, Plan()).summary
    assert isinstance(source, RiskSummary)
    card = release.card
    trained = {site_key(site.name) for site in card.sites if site.federated}
    # A hospital that the release knows keeps its name there, however it has now called itself.
    names = {site_key(name): name for name in source.evidence}
    by_mix = {
        str(plain(each.case_mix)): name for name, each in source.evidence.items() if each.case_mix
    }
    sites = {}
    left_out = []
    for summary in summaries:
        known = summary.models[model].known
        if known is None or site_key(summary.site) in trained:
            left_out.append(summary.site)
            continue
        name = by_mix.get(str(plain(known.evidence.case_mix)), summary.site)
        sites[names.get(site_key(name), name)] = known
        card = card.model_copy(update={"cautions": with_caution(card, summary.exact)})
    if left_out:
        logger.warning(
            "The new release does not learn %sfrom %s. A known site needs sound data, few missing "
            "outcomes and about five events or more, and must not have trained the model.",
            f"of {model} " if len(summaries[0].models) > 1 else "",
            listing(left_out),
        )
    return with_known_sites(derived_release(release, card, source), sites)
