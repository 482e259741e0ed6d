"""What a release of format 2 or older holds that must not be copied into a new release."""

import math

from fedgauge.records import Json
from fedgauge.store.migrations.stored import StoredRelease

_DECIMALS = 2
_STEPS_IN_RANGE = 10


def note_redactions(release: StoredRelease) -> None:
    """Register the redactions. The release itself still opens whole."""
    if release.track == "ehr":
        release.redactions += [_drop_sites_with_few_events, _round_extremes]
        if release.card.get("from_scores"):
            release.redactions.append(_prevent_subtraction)


def _drop_sites_with_few_events(documents: Json) -> None:
    """Such a site's offset shows that none, or all, of its patients had the outcome."""
    source = documents["source"]
    evidence = source["evidence"].items()
    source["evidence"] = {site: entry for site, entry in evidence if entry["residual"] is not None}


def _round_extremes(documents: Json) -> None:
    """A column's bounds could be one patient's own values."""
    for column in documents["schema"]["columns"]:
        if column["kind"] == "number" and column["high"] > column["low"]:
            step = 10.0 ** round(math.log10((column["high"] - column["low"]) / _STEPS_IN_RANGE))
            column["low"] = round(math.floor(column["low"] / step) * step, 12)
            column["high"] = round(math.ceil(column["high"] / step) * step, 12)


def _prevent_subtraction(documents: Json) -> None:
    """The total less the listed sites could give the outcome of a patient at no listed site."""
    card, source = documents["card"], documents["source"]
    card["sites"] = [site for site in card["sites"] if site["federated"]]
    totals = [site["measured"] for site in card["sites"]]
    for figures in [*totals, source["validation"], *source["measured"].values()]:
        figures |= {name: round(value, _DECIMALS) for name, value in figures.items() if value}
    source["federation_auc"] = source["validation"]["auc"]
