"""Image estimators and audits on one predictions file."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import fedgauge
from benchmarks.image_sets import ImageSet
from benchmarks.refit import Constants, classes_only
from fedgauge.api.estimation import ensemble_of
from fedgauge.estimators.classifier import constants
from fedgauge.estimators.classifier.auto import auto_estimates
from fedgauge.inputs.predictions import read_predictions
from fedgauge.records import derive_seed

_AUDIT, _DRAWS = 100, 12


@contextmanager
def _using(fitted: Constants | None) -> Iterator[None]:
    shipped = constants.GATE, constants.WIDTHS
    constants.GATE, constants.WIDTHS = fitted or shipped  # type: ignore[assignment]
    try:
        yield
    finally:
        constants.GATE, constants.WIDTHS = shipped


def measure_set(found: ImageSet, fitted: Constants | None) -> list[dict]:
    """`fitted` are constants that never saw this set's run; None means the shipped ones."""
    arrays, given = dict(np.load(found.path)), read_predictions(found.path)
    ensemble, evaluated, labels = ensemble_of(given), given.lineage.evaluated(), given.ood_labels
    target, names = given.ood_outputs, given.class_names
    with _using(fitted):
        results = fedgauge.estimate(arrays)
        truth = results.groupby(["model", "metric"]).truth.first()
        rows = results.assign(kind="estimate", prior="none").to_dict("records")
        votes = fedgauge.estimate(classes_only(arrays)).query("estimator == 'auto'")
        rows += votes.assign(kind="votes", prior="none").to_dict("records")
        for prior, shares in list(found.priors(labels, len(names)).items())[1:]:
            for row in auto_estimates(ensemble, target, evaluated, names, shares)[0]:
                rows.append(
                    row.row()
                    | {"kind": "estimate", "prior": prior, "truth": truth[row.model, row.metric]}
                )
        rng = np.random.default_rng(derive_seed("audit", found.name))
        for _ in range(_DRAWS * (target.n > _AUDIT)):
            sample, audit = rng.choice(target.n, _AUDIT, replace=False), np.full(target.n, -1)
            audit[sample] = labels[sample]
            for row in auto_estimates(ensemble, target, evaluated, names, audit=audit)[0]:
                if row.metric == "accuracy":
                    alone = (target.preds[evaluated[row.model]][sample] == labels[sample]).mean()
                    rows.append(
                        row.row()
                        | {"kind": "audit", "alone": alone, "truth": truth[row.model, row.metric]}
                    )
    return [
        row | {"group": found.group, "set": found.name, "unshifted": found.unshifted}
        for row in rows
    ]
