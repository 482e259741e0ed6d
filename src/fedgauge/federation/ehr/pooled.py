"""The pooled baseline. It gathers the sites' rows, so it exists only where they share a machine."""

from collections.abc import Mapping

import numpy as np

from fedgauge.estimators.risk.calibration import OutcomeBins
from fedgauge.federation.ehr.steps import own_flags, performance
from fedgauge.federation.roster import Roster
from fedgauge.inputs.splits import Split
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters import Study
from fedgauge.records import Json, derive_seed
from fedgauge.store.sites import SiteStore


def pooled_performance(stores: Mapping[str, SiteStore], roster: Roster, study: Study) -> list[Json]:
    """Train on all training rows at once, and score each site's test rows or outside rows."""
    federation = [stores[site].prepared(roster.key)[0] for site in roster.federation]

    def pooled(name: str, split: Split) -> np.ndarray:
        return np.concatenate([site[name][site["split"] == split] for site in federation])

    settings, seed = study.ehr, derive_seed(study.seed, "pooled")
    features, labels = pooled("features", Split.TRAINING), pooled("labels", Split.TRAINING)
    model = boosting.train_local_only(features, labels, settings, seed)
    margins = forest.margins(model, pooled("features", Split.VALIDATION), settings.missing)
    validation = OutcomeBins.of(margins, pooled("labels", Split.VALIDATION), study.min_cell)
    flag, table = own_flags(validation, settings), []
    for site in roster.everyone:
        arrays = stores[site].prepared(roster.key)[0]
        split = Split.TEST if site in roster.federation else Split.OUTSIDE
        rows = arrays["split"] == split
        margins = forest.margins(model, arrays["features"][rows], settings.missing)
        if measured := performance(margins, flag(margins), arrays["labels"][rows], study.min_cell):
            table.append({"site": site, "rows": split.name.lower(), "model": "pooled", **measured})
    return table
