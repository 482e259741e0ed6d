"""A local run's caches as a predictions file, for benchmarks and tests.

The file holds a value for each case at several sites, so only a local run can make one.
"""

from collections.abc import Mapping

import numpy as np

from fedgauge.federation.images.features import features_at
from fedgauge.federation.images.site_scores import schema_of
from fedgauge.federation.images.training import Trained
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Site
from fedgauge.inputs.splits import Split
from fedgauge.parameters.study import Study
from fedgauge.records import Arrays
from fedgauge.release.second_opinions import SecondOpinion
from fedgauge.store.sites import SiteStore


def predictions_file(
    stores: Mapping[str, SiteStore],
    roster: Roster,
    trained: Trained,
    site: str,
    opinion: SecondOpinion | None = None,
) -> Arrays:
    """Collect every checkpoint's logits on the validation images and on one outside site's.

    Parameters
    ----------
    stores : mapping
        Each site's store, by name.
    roster, trained
        The results of data_prep and of federated_training.
    site : str
        The outside site.
    opinion : SecondOpinion, optional
        If it has a probe, its features and logits are included.

    Returns
    -------
    dict of ndarray
        The arrays of a predictions file, as `fedgauge.estimate` takes them.
    """

    def open_site(name: str) -> Site:
        return Site(stores[name], Study(), min_cell=1, key=roster.key)

    clients = [open_site(name) for name in roster.federation]
    target = open_site(site)
    validation = [_logits_and_labels(trained, client, Split.VALIDATION) for client in clients]
    id_logits, id_labels = zip(*validation, strict=True)
    ood_logits, ood_labels = _logits_and_labels(trained, target, Split.OUTSIDE)
    arrays = {
        "id_logits": np.concatenate(id_logits, axis=1),
        "id_labels": np.concatenate(id_labels),
        "id_client": np.repeat(np.arange(len(clients)), [len(labels) for labels in id_labels]),
        "ood_logits": ood_logits,
        "ood_labels": ood_labels,
        "client": trained.lineage.client,
        "round": trained.lineage.round,
        "class_names": np.array(schema_of(target).class_names),
    }
    if opinion is not None and opinion.probe is not None:
        id_features = [_features(trained, opinion, client, Split.VALIDATION) for client in clients]
        arrays["id_features"] = np.concatenate(id_features)
        arrays["ood_features"] = _features(trained, opinion, target, Split.OUTSIDE)
        arrays["id_auxiliary_logits"] = opinion.probe.logits(arrays["id_features"])
        arrays["ood_auxiliary_logits"] = opinion.probe.logits(arrays["ood_features"])
    return arrays


def _logits_and_labels(trained: Trained, site: Site, split: Split) -> tuple[np.ndarray, np.ndarray]:
    outputs, labels = trained.request.scores_at(site, split)
    logits = [outputs.logits(index) for index in range(len(trained.checkpoints))]
    return np.array(logits, dtype=np.float32), labels


def _features(trained: Trained, opinion: SecondOpinion, site: Site, split: Split) -> np.ndarray:
    return features_at(site, opinion.encoder)[trained.request.rows_at(site, split)]
