"""`make bench-federated`: what logistic regression and differential privacy cost, and the audit.

Each result is kept, so a stopped run resumes. The privacy noise follows no seed, so another run
gives slightly different figures.
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.federated.audit import Audit, without_noise
from benchmarks.federated.studies import codebook, outside_auc, private, public_table, study_of
from benchmarks.places import CACHE
from benchmarks.summaries import show
from fedgauge.errors import InputError
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.table import Table, table_of
from fedgauge.parameters.study import Study
from tools.studies import layout_of

TABLES = ("ist_hospital", "mexico_covid")  # no constant of the training was chosen on these
EPSILONS = (1, 4, 8)
SITE_SIZES = (100, 300, 1000)
_SITES = 5
_MOST_OUTSIDE = 10_000  # patients, for the small sites
_AUDIT_RUNS = 300  # with the planted patient, and as many without
LOGISTIC = {"ehr": {"model": "logistic"}}

rows_of = cache(public_table)
codebook_of = cache(codebook)


@cache
def largest_and_others(table: str) -> tuple[pd.DataFrame, Table]:
    rows = rows_of(table)
    federates = rows.center.isin(rows.center.value_counts().index[:_SITES])
    return rows[federates], table_of(rows[~federates], ["center"])


def from_scikit_learn(study: Study) -> float:
    """The largest difference between a study's coefficients and those of its pooled rows."""
    layout = layout_of(study, "ehr")
    inputs, labels = [], []
    for store in layout.sites.values():
        arrays, about = store.prepared()
        training = arrays["split"] == Split.TRAINING
        inputs.append(
            TableSchema(**about["schema"]).covariates(arrays["features"]).scaled(training)
        )
        labels.append(arrays["labels"][training])
    model = LogisticRegression(solver="newton-cholesky", tol=1e-13)
    model.fit(np.concatenate(inputs), np.concatenate(labels))
    found = layout.checkpoints["round-0001-global"]["coefficients"]
    return float(np.abs(found - np.append(model.intercept_, model.coef_)).max())


def whole_sites(table: str, seed: int, folder: Path) -> dict[str, float]:
    """The five largest sites federate."""
    rows, outside = largest_and_others(table)
    study = partial(study_of, rows, list(rows.center.unique()), folder)
    found = {"FL-XGB": outside_auc(study({"seed": seed}), outside)}
    logistic = study({"seed": seed} | LOGISTIC)
    found["logistic"] = outside_auc(logistic, outside, is_prepared=True)
    exact = study({"seed": seed, "min_cell": 1} | LOGISTIC)  # no rare value is merged
    found["logistic, min_cell 1"] = outside_auc(exact, outside)
    found["difference"] = from_scikit_learn(exact)
    for epsilon in EPSILONS:
        settings = {"seed": seed} | private(codebook_of(table), epsilon)
        found[f"ε = {epsilon}"] = outside_auc(study(settings), outside)
    return found


def small_sites(table: str, size: int, seed: int, folder: Path) -> dict[str, float]:
    """Five sites of random patients federate, and other patients form one outside site."""
    rows = rows_of(table).sample(frac=1, random_state=seed)
    members = rows[: _SITES * size].assign(center=np.arange(_SITES * size) % _SITES)
    outside = table_of(rows[_SITES * size :][:_MOST_OUTSIDE].assign(center="outside"), ["center"])
    settings = {"logistic": LOGISTIC}
    settings |= {f"ε = {e}": private(codebook_of(table), e) for e in EPSILONS}
    found = {}
    for name, parameters in settings.items():
        study = study_of(members, list(range(_SITES)), folder, parameters | {"seed": seed})
        try:
            found[name] = outside_auc(study, outside)
        except InputError:  # too few events
            found[name] = np.nan
    return found


def audit(epsilon: float, has_noise: bool, folder: Path) -> dict[str, float]:
    attack = Audit.of(folder, epsilon)
    if has_noise:
        return attack.measure(_AUDIT_RUNS) | {"runs": _AUDIT_RUNS}
    with without_noise():
        return attack.measure(_AUDIT_RUNS // 10) | {"runs": _AUDIT_RUNS // 10}


def results(measure: Callable[..., dict[str, float]], **settings: object) -> pd.DataFrame:
    """Measure every combination of the `settings` that has not been measured yet."""

    def rows() -> Iterator[dict]:
        for values in product(*settings.values()):
            file = CACHE / "federated" / f"{'-'.join(map(str, [measure.__name__, *values]))}.json"
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory() as folder:
                    file.write_text(json.dumps(measure(*values, Path(folder))))
            yield dict(zip(settings, values, strict=True)) | json.loads(file.read_text())

    return pd.DataFrame(rows()).set_index(list(settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="small sites get at most three")
    seeds = parser.parse_args().seeds
    logging.disable(logging.WARNING)

    whole = results(whole_sites, table=TABLES, seed=range(seeds))
    print(
        f"Largest difference from scikit-learn's coefficients: {whole.pop('difference').max():.1e}"
    )
    by_table = (100 * whole).groupby("table")
    show({"AUC at the outside sites": by_table.mean(), "Its SD over seeds": by_table.std()})
    small = results(small_sites, table=TABLES, size=SITE_SIZES, seed=range(min(seeds, 3)))
    by_size = (100 * small).groupby(["table", "size"])
    show({"Small sites": by_size.mean(), "Their SD": by_size.std(), "Finished": by_size.count()})
    show({"The audit": results(audit, epsilon=(4,), has_noise=(True, False))})


if __name__ == "__main__":
    main()
